/*
 * The names of a tmpfs. The dentry cache is its only storage: every entry is pinned there, so a
 * name that is not cached does not exist.
 */
#include "tmpfs.h"

#include "kernel/caller.h"
#include "kernel/report.h"
#include "vfs/core/listing.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define TMPFS_NAMES_MAX (1L << 21)
#define DIRECTORY_ENTRY_BYTES 20 /* what Linux adds to a directory's size for each entry */
#define MEMORY_FILE_PREFIX "memfd:"
#define MEMORY_FILE_NOT_EXECUTABLE 0x8U
#define MEMORY_FILE_EXECUTABLE 0x10U

static const struct node_operations tmpfs_operations;
static long name_count;

static int tmpfs_usage(UNUSED struct filesystem *filesystem, struct statfs *usage)
{
    tmpfs_count_blocks(usage);
    usage->f_files = TMPFS_NAMES_MAX;
    usage->f_ffree = TMPFS_NAMES_MAX - name_count;
    return 0;
}

static struct node *make_node(struct filesystem *filesystem, const struct attributes *attributes,
                              const char *text)
{
    struct node *node =
        node_create(filesystem, &tmpfs_operations, attributes->mode, sizeof(struct tmpfs_node));
    if (!node)
        return NULL;
    tmpfs_node_of(node)->descriptor = -1;
    node->attributes.uid = attributes->uid;
    node->attributes.gid = attributes->gid;
    node->attributes.device = attributes->device;
    if (S_ISDIR(attributes->mode)) {
        node->attributes.links = 2;
        node->attributes.size = 2 * DIRECTORY_ENTRY_BYTES;
    }
    if (text && tmpfs_set_text(tmpfs_node_of(node), text) < 0) {
        node_put(node);
        return NULL;
    }
    return node;
}

/* change is 1 as node enters the directory, and -1 as it leaves. */
static void count_entry(struct dentry *directory, struct node *node, int change)
{
    struct attributes *attributes = &directory->node->attributes;
    attributes->size += change * DIRECTORY_ENTRY_BYTES;
    if (S_ISDIR(node->attributes.mode))
        attributes->links += change;
    name_count += change;
    node_touch(directory->node);
    node->attributes.changed = attributes->changed;
}

static int check_room(void)
{
    if (name_count < TMPFS_NAMES_MAX)
        return 0;
    report_limit("files in memory (%ld)", TMPFS_NAMES_MAX);
    return -ENOSPC;
}

static int tmpfs_create(struct dentry *dentry, const struct attributes *attributes,
                        const char *text)
{
    int error = check_room();
    if (error)
        return error;
    dentry->node = make_node(dentry->parent->node->filesystem, attributes, text);
    if (!dentry->node)
        return -ENOSPC;
    if (dentry->deleted) {
        dentry->node->attributes.links = 0;
    } else {
        count_entry(dentry->parent, dentry->node, 1);
        dentry_pin(dentry);
    }
    return 0;
}

static int tmpfs_imagine(struct dentry *dentry, const struct attributes *attributes)
{
    return tmpfs_create(dentry, attributes, NULL);
}

static int tmpfs_link(struct dentry *from, struct dentry *to)
{
    int error = check_room();
    if (error)
        return error;
    from->node->attributes.links++;
    count_entry(to->parent, from->node, 1);
    dentry_pin(to);
    return 0;
}

static int tmpfs_remove(struct dentry *dentry)
{
    struct attributes *attributes = &dentry->node->attributes;
    if (S_ISDIR(attributes->mode) && attributes->size > 2 * DIRECTORY_ENTRY_BYTES)
        return -ENOTEMPTY;
    attributes->links = S_ISDIR(attributes->mode) ? 0 : attributes->links - 1;
    count_entry(dentry->parent, dentry->node, -1);
    return 0;
}

static void move_entry(struct dentry *from, struct dentry *to)
{
    count_entry(from->parent, from->node, -1);
    count_entry(to->parent, from->node, 1);
}

static int tmpfs_rename(struct dentry *from, struct dentry *to, unsigned flags)
{
    if (flags & RENAME_EXCHANGE) {
        move_entry(to, from);
    } else if (to->node) {
        int error = tmpfs_remove(to);
        if (error)
            return error;
    }
    move_entry(from, to);
    return 0;
}

static int tmpfs_list(struct dentry *directory, struct listing *listing)
{
    LIST_FOR_EACH(struct dentry, child, &directory->children, sibling) {
        if (child->node)
            listing_add_dentry(listing, child->name, child);
    }
    return 0;
}

static ssize_t tmpfs_read_link(struct dentry *dentry, char *buffer)
{
    size_t length = MIN(dentry->node->attributes.size, PATH_MAX);
    node_note_access(dentry->node, 0);
    if (length)
        memcpy(buffer, tmpfs_node_of(dentry->node)->bytes, length);
    return length;
}

static void tmpfs_release(struct node *node)
{
    tmpfs_release_contents(tmpfs_node_of(node));
}

static const struct node_operations tmpfs_operations = {
    .list = tmpfs_list,
    .refresh = tmpfs_refresh,
    .read_link = tmpfs_read_link,
    .open = tmpfs_open,
    .set_attributes = node_accept_attributes,
    .release = tmpfs_release,
    .create = tmpfs_create,
    .imagine = tmpfs_imagine,
    .link = tmpfs_link,
    .remove = tmpfs_remove,
    .rename = tmpfs_rename,
};

static void release_filesystem(struct filesystem *filesystem)
{
    name_count = 0; /* they all go together, at vfs_stop */
    free(filesystem);
}

static int mount_node(struct dentry *point, mode_t mode, const char *text)
{
    struct filesystem *filesystem = malloc(sizeof(*filesystem));
    if (!filesystem)
        return -ENOMEM;
    *filesystem = (struct filesystem){
        .type = "tmpfs",
        .magic = TMPFS_MAGIC,
        .read_only = text != NULL,
        .usage = tmpfs_usage,
        .release = release_filesystem,
    };
    struct node *root = make_node(filesystem, &(struct attributes){.mode = mode}, text);
    if (!root)
        free(filesystem);
    return mount_attach(point, root);
}

int tmpfs_mount(struct dentry *point, mode_t mode)
{
    return mount_node(point, S_IFDIR | (mode & ALLPERMS), NULL);
}

int tmpfs_mount_text(struct dentry *point, mode_t mode, const char *text)
{
    return mount_node(point, mode, text);
}

int tmpfs_add(struct dentry *directory, const char *name, mode_t mode, dev_t device,
              const char *text)
{
    SCOPED_DENTRY *dentry = NULL;
    int error = dentry_lookup(directory, name, strlen(name), &dentry);
    if (error)
        return error;
    struct attributes attributes = {.mode = mode, .device = device};
    return dentry->node ? -EEXIST : tmpfs_create(dentry, &attributes, text);
}

static int open_memory_file(struct dentry *dentry, unsigned flags, struct file **opened)
{
    struct tmpfs_node *node = tmpfs_node_of(dentry->node);
    node->node.attributes.links = 0;
    node->sealable = flags & (MFD_ALLOW_SEALING | MEMORY_FILE_NOT_EXECUTABLE);
    dentry->deleted = true;
    SCOPED_FILE *file = NULL;
    int error = file_create(dentry, dentry->node, O_RDWR | OPEN_LARGE_FILE, &file);
    if (!error)
        error = tmpfs_open(file);
    if (!error)
        *opened = file_get(file);
    return error;
}

int vfs_create_memory_file(const char *name, unsigned flags, struct file **file)
{
    static struct filesystem unmounted = {
        .type = "tmpfs", .magic = TMPFS_MAGIC, .usage = tmpfs_usage, .device = 1};
    const unsigned execution = MEMORY_FILE_NOT_EXECUTABLE | MEMORY_FILE_EXECUTABLE;
    char full_name[NAME_MAX + 1];
    size_t length = snprintf(full_name, sizeof(full_name), MEMORY_FILE_PREFIX "%s", name);
    if (flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING | execution) ||
        (flags & execution) == execution || length > NAME_MAX)
        return -EINVAL;
    SCOPED_DENTRY *dentry = dentry_create(NULL, full_name, length);
    if (!dentry)
        return -ENOMEM;
    struct attributes attributes = {
        .mode = S_IFREG | (flags & MEMORY_FILE_NOT_EXECUTABLE ? DEFFILEMODE : ACCESSPERMS),
        .uid = caller->credentials()->fsuid,
        .gid = caller->credentials()->fsgid,
    };
    dentry->node = make_node(&unmounted, &attributes, NULL);
    return dentry->node ? open_memory_file(dentry, flags, file) : -ENOMEM;
}
