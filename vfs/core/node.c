/* The life of a node, and its attributes as stat shows them. */
#include "dentry.h"
#include "kernel/report.h"

#include <stdlib.h>
#include <sys/sysmacros.h>

#define SECONDS_PER_DAY 86400

static struct object_count node_count = {.name = "nodes"};

uint64_t vfs_changes, vfs_content_changes, vfs_unrepeatable;

uint64_t file_next_inode_number(void)
{
    static uint64_t last = 1;
    return ++last;
}

struct timespec node_now(void)
{
    int64_t now = clock_realtime();
    return (struct timespec){now / NANOSECONDS_PER_SECOND, now % NANOSECONDS_PER_SECOND};
}

struct node *node_create(struct filesystem *filesystem, const struct node_operations *operations,
                         mode_t mode, size_t size)
{
    struct node *node = calloc(1, MAX(size, sizeof(*node)));
    if (!node)
        return NULL;
    struct timespec now = node_now();
    node->references = 1;
    node->operations = operations;
    node->filesystem = filesystem;
    node->attributes = (struct attributes){
        .mode = mode,
        .links = 1,
        .number = file_next_inode_number(),
        .accessed = now,
        .modified = now,
        .changed = now,
        .born = now,
    };
    object_count_add(&node_count, 1);
    return node;
}

struct node *node_get(struct node *node)
{
    node->references++;
    return node;
}

void node_put(struct node *node)
{
    if (!node || --node->references)
        return;
    if (node->operations->release)
        node->operations->release(node);
    extended_replace(node, NULL, 0);
    free(node);
    object_count_add(&node_count, -1);
}

int node_accept_attributes(UNUSED struct dentry *dentry, UNUSED const struct attributes *wanted,
                           UNUSED unsigned changes)
{
    return 0;
}

void node_touch(struct node *node)
{
    node->attributes.modified = node->attributes.changed = node_now();
    vfs_content_changes++;
}

static bool is_after(struct timespec first, struct timespec second)
{
    return first.tv_sec != second.tv_sec ? first.tv_sec > second.tv_sec
                                         : first.tv_nsec > second.tv_nsec;
}

/* As Linux's relatime, which keeps most reads from changing anything. */
void node_note_access(struct node *node, int flags)
{
    struct attributes *attributes = &node->attributes;
    if (flags & O_NOATIME || node->filesystem->read_only)
        return;
    struct timespec now = node_now();
    if (is_after(attributes->accessed, attributes->modified) &&
        is_after(attributes->accessed, attributes->changed) &&
        attributes->accessed.tv_sec > now.tv_sec - SECONDS_PER_DAY)
        return;
    attributes->accessed = now;
    vfs_content_changes++;
}

void node_apply_changes(struct attributes *attributes, const struct attributes *wanted,
                        unsigned changes)
{
    struct timespec now = node_now();
    if (changes & CHANGE_MODE)
        attributes->mode = wanted->mode;
    if (changes & CHANGE_OWNER) {
        attributes->uid = wanted->uid;
        attributes->gid = wanted->gid;
    }
    if (changes & CHANGE_ACCESSED)
        attributes->accessed = wanted->accessed.tv_nsec == UTIME_NOW ? now : wanted->accessed;
    if (changes & CHANGE_MODIFIED)
        attributes->modified = wanted->modified.tv_nsec == UTIME_NOW ? now : wanted->modified;
    attributes->changed = now;
}

static struct statx_timestamp timestamp(struct timespec time)
{
    return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec};
}

void node_fill_status(const struct node *node, struct statx *status)
{
    const struct attributes *attributes = &node->attributes;
    *status = (struct statx){
        .stx_mask = STATX_BASIC_STATS | STATX_MNT_ID | (attributes->born.tv_sec ? STATX_BTIME : 0),
        .stx_blksize = PAGE_BYTES,
        .stx_nlink = attributes->links,
        .stx_uid = attributes->uid,
        .stx_gid = attributes->gid,
        .stx_mode = attributes->mode,
        .stx_ino = attributes->number,
        .stx_size = attributes->size,
        .stx_blocks = attributes->blocks,
        .stx_attributes_mask = STATX_ATTR_MOUNT_ROOT,
        .stx_atime = timestamp(attributes->accessed),
        .stx_btime = timestamp(attributes->born),
        .stx_ctime = timestamp(attributes->changed),
        .stx_mtime = timestamp(attributes->modified),
        .stx_rdev_major = major(attributes->device),
        .stx_rdev_minor = minor(attributes->device),
        .stx_dev_major = major(node->filesystem->device),
        .stx_dev_minor = minor(node->filesystem->device),
        .stx_mnt_id = node->filesystem->id,
    };
}

int dentry_refresh(struct dentry *dentry)
{
    const struct node_operations *operations = dentry->node->operations;
    return operations->refresh ? operations->refresh(dentry) : 0;
}

int dentry_stat(struct dentry *dentry, struct statx *status)
{
    int error = dentry_refresh(dentry);
    if (error)
        return error;
    node_fill_status(dentry->node, status);
    mode_t mode = status->stx_mode;
    vfs_unrepeatable += dentry->node->writers || dentry->node->filesystem->uncached ||
                        !(S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode));
    if (dentry_is_mount(dentry))
        status->stx_attributes |= STATX_ATTR_MOUNT_ROOT;
    if (dentry->origin && dentry->origin->operations->stat)
        dentry->origin->operations->stat(dentry->origin, status);
    return 0;
}
