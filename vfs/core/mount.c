/*
 * Building the tree from the launch records. Mounts are made once, at start, and never move; each
 * is anchored in the dentry cache together with the directories that lead to it.
 */
#include "context.h"
#include "kernel/report.h"
#include "vfs/overlay/disk.h"
#include "vfs/tmpfs/tmpfs.h"
#include "walk.h"

#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#define FIRST_DEVICE_MINOR 256
#define DIRECTORY_MODE 0755
#define DEFAULT_UMASK 022

static struct list kinds;
static struct list mounts;
static struct list covered_mounts; /* out of sight, and kept only to be released */
static struct dentry *root;

void mount_register_kind(struct mount_kind *kind)
{
    if (!list_is_linked(&kind->link))
        list_append(&kinds, &kind->link);
}

const struct list *mount_list(void)
{
    return &mounts;
}

static void anchor(struct dentry *dentry)
{
    for (; dentry->parent && !dentry->anchored; dentry = dentry->parent) {
        if (!dentry->cached)
            dentry_cache(dentry);
        dentry_pin(dentry);
        dentry->anchored = true;
    }
}

static void cover(struct dentry *dentry)
{
    LIST_FOR_EACH_SAFE(struct filesystem, filesystem, &mounts, link) {
        if (dentry_is_within(filesystem->root, dentry)) {
            list_remove(&filesystem->link);
            list_append(&covered_mounts, &filesystem->link);
        }
    }
    dentry_delete(dentry);
}

struct dentry *mount_point(struct dentry *directory, const char *name)
{
    struct dentry *covered = dentry_find(directory, name, strlen(name));
    if (covered)
        cover(covered);
    struct dentry *point = dentry_create(directory, name, strlen(name));
    if (!point)
        report_fatal("out of memory while building the file tree");
    anchor(point);
    dentry_put(point);
    return point;
}

int mount_attach(struct dentry *point, struct node *root_node)
{
    static unsigned last_id;
    if (!root_node)
        return -ENOMEM;
    struct filesystem *filesystem = root_node->filesystem;
    point->node = root_node;
    filesystem->root = point;
    filesystem->id = ++last_id;
    filesystem->device = makedev(0, FIRST_DEVICE_MINOR + filesystem->id);
    list_remove(&filesystem->link);
    list_append(&mounts, &filesystem->link);
    return 0;
}

static mode_t parse_mode(const char *text)
{
    return strtoul(text, NULL, 8) & ALLPERMS;
}

static int mount_tmpfs(struct dentry *point, const struct launch_record *record)
{
    return tmpfs_mount(point, parse_mode(record->fields[2]));
}

static int mount_file(struct dentry *point, const struct launch_record *record)
{
    return tmpfs_mount_text(point, S_IFREG | parse_mode(record->fields[2]), record->fields[3]);
}

static int mount_symlink(struct dentry *point, const struct launch_record *record)
{
    return tmpfs_mount_text(point, S_IFLNK | ACCESSPERMS, record->fields[2]);
}

static int mount_scaffold(struct dentry *point)
{
    int error = tmpfs_mount(point, DIRECTORY_MODE);
    if (!error)
        point->node->filesystem->read_only = true;
    return error;
}

/* The dentry may have no node. */
static int find(const char *path, struct dentry **dentry)
{
    static const struct credentials builder = {.effective = 1 << CAP_DAC_READ_SEARCH};
    SCOPED_WALK walk = {.credentials = &builder, .root = root};
    int error = walk_to_parent(&walk, AT_FDCWD, path);
    return error ? error : walk_finish(&walk, true, dentry);
}

/* Gives the directory at path, and makes it if only its last component is missing. */
static int find_or_imagine(const char *path, struct dentry **found)
{
    SCOPED_DENTRY *dentry = NULL;
    int error = find(path, &dentry);
    if (error)
        return error;
    if (dentry->node) {
        anchor(*found = dentry);
        return dentry_is_directory(dentry) ? 0 : -ENOTDIR;
    }
    const struct node *parent = dentry->parent->node;
    if (!parent->operations->imagine)
        return mount_scaffold(*found = mount_point(dentry->parent, dentry->name));
    struct attributes attributes = parent->attributes;
    attributes.mode = S_IFDIR | DIRECTORY_MODE;
    anchor(*found = dentry);
    return parent->operations->imagine(dentry, &attributes);
}

static int make_point(const char *target, struct dentry **point)
{
    char path[PATH_MAX];
    size_t length = strlen(target);
    if (target[0] != '/' || length >= sizeof(path))
        return -EINVAL;
    if (length == 1) {
        *point = root;
        return root->node ? -EBUSY : 0;
    }
    int error = root->node ? 0 : mount_scaffold(root);
    struct dentry *directory = root;
    memcpy(path, target, length + 1);
    char *name = path + 1;
    for (char *slash; !error && (slash = strchr(name, '/')); name = slash + 1) {
        *slash = '\0';
        error = find_or_imagine(path, &directory);
        *slash = '/';
    }
    if (error || !*name || strlen(name) > NAME_MAX)
        return error ? error : -EINVAL;
    *point = mount_point(directory, name);
    return 0;
}

static int mount_cover(const char *target)
{
    SCOPED_DENTRY *there = NULL;
    int error = find(target, &there);
    if (error || !there->node)
        return error == -ENOENT || error == -ENOTDIR ? 0 : error;
    bool is_directory = dentry_is_directory(there);
    struct dentry *point;
    error = make_point(target, &point);
    if (error)
        return error;
    return is_directory ? mount_scaffold(point) : tmpfs_mount_text(point, S_IFREG | 0444, "");
}

static int mount_record(const struct launch_record *record)
{
    if (strcmp(record->fields[1], "cover") == 0)
        return mount_cover(record->fields[0]);
    LIST_FOR_EACH(struct mount_kind, kind, &kinds, link) {
        if (strcmp(kind->name, record->fields[1]) != 0)
            continue;
        struct dentry *point;
        int error = make_point(record->fields[0], &point);
        return error ? error : kind->mount(point, record);
    }
    return -ENODEV;
}

struct fs_context *vfs_start(void)
{
    static struct mount_kind built_in[] = {
        {.name = "host", .mount = disk_mount_host},
        {.name = "overlay", .mount = disk_mount_overlay},
        {.name = "tmpfs", .mount = mount_tmpfs},
        {.name = "file", .mount = mount_file},
        {.name = "symlink", .mount = mount_symlink},
    };
    for (size_t i = 0; i < ARRAY_SIZE(built_in); i++)
        mount_register_kind(&built_in[i]);
    root = dentry_create(NULL, "", 0);
    if (!root || masks_load() < 0)
        report_fatal("out of memory while building the file tree");
    root->anchored = true;
    disk_redirects_load();
    LAUNCH_FOR_EACH(record, "mount") {
        int error = mount_record(record);
        if (error)
            report_fatal("cannot show %s in the sandbox: %s", record->fields[0],
                         strerrordesc_np(-error));
    }
    const struct launch_record *umask = launch_next("umask", NULL);
    struct fs_context *context = NULL;
    if (root->node || mount_scaffold(root) == 0)
        context =
            fs_context_create(root, root, umask ? parse_mode(umask->fields[0]) : DEFAULT_UMASK);
    if (!context)
        report_fatal("out of memory while building the file tree");
    return context;
}

int vfs_sync(struct filesystem *filesystem)
{
    int result = 0;
    LIST_FOR_EACH(struct filesystem, mounted, &mounts, link) {
        int error =
            mounted->sync && (!filesystem || mounted == filesystem) ? mounted->sync(mounted) : 0;
        result = result ? result : error;
    }
    return result;
}

void vfs_stop(void)
{
    dentry_drop_all();
    dentry_put(root);
    root = NULL;
    for (struct list_link *link;
         (link = list_pop(&mounts)) || (link = list_pop(&covered_mounts));) {
        struct filesystem *filesystem = CONTAINER_OF(link, struct filesystem, link);
        if (filesystem->release)
            filesystem->release(filesystem);
    }
    masks_release();
}
