/*
 * Nodes of host files, and how a host file's status becomes the guest's.
 *
 * The names of one upper file share a node, found by the host's inode number. Lower names have a
 * node each, because each is copied up by itself.
 */
#include "disk.h"
#include "kernel/host.h"
#include "wire/launch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#define SHARED_BUCKET_COUNT 32768
#define UNMAPPED_ID 65534
/* Numbers stay below 2^53, since Node keeps them in doubles. */
#define UPPER_NUMBER_BIT (1UL << 48)
#define DEVICE_NUMBER_SHIFT 49
#define DEVICE_NUMBER_VALUES 15

static struct disk_node *shared_buckets[SHARED_BUCKET_COUNT];

struct host_identity disk_identity_of(const struct statx *status)
{
    return (struct host_identity){
        .device = makedev(status->stx_dev_major, status->stx_dev_minor),
        .inode = status->stx_ino,
        .born = overlay_record_for_inode(status).born,
        .type = status->stx_mode & S_IFMT,
    };
}

bool disk_node_is(const struct disk_node *node, enum layer layer, const struct statx *status)
{
    const struct host_identity *own = &node->identity[layer];
    struct host_identity other = disk_identity_of(status);
    return node->in[layer] && own->device == other.device && own->inode == other.inode &&
           own->type == other.type && own->born.seconds == other.born.seconds &&
           own->born.nanoseconds == other.born.nanoseconds;
}

uint64_t disk_guest_number(const struct disk *disk, enum layer layer, uint64_t device,
                           uint64_t inode)
{
    if (layer != disk->outer)
        return inode ^ UPPER_NUMBER_BIT;
    /* A mount is one device to the guest, though the host may have others mounted inside it. */
    if (device != disk->devices[layer])
        return inode ^ (device % DEVICE_NUMBER_VALUES + 1) << DEVICE_NUMBER_SHIFT;
    return inode;
}

/* In a user namespace all other owners read as 65534. Most are root, and some tools insist. */
static uint32_t guest_id(uint32_t id, size_t field)
{
    if (id != UNMAPPED_ID || disk_is_exact())
        return id;
    static const struct launch_record *user;
    if (!user)
        user = launch_next("user", NULL);
    return user && strtoul(user->fields[field], NULL, 10) == UNMAPPED_ID ? id : 0;
}

static struct timespec time_of(struct statx_timestamp time)
{
    return (struct timespec){time.tv_sec, time.tv_nsec};
}

/* A merged directory is the upper one, unless the host has changed the lower one since. */
static void absorb_lower_half(struct attributes *attributes, const struct statx *lower)
{
    struct timespec changed = time_of(lower->stx_ctime);
    if (changed.tv_sec > attributes->changed.tv_sec ||
        (changed.tv_sec == attributes->changed.tv_sec &&
         changed.tv_nsec > attributes->changed.tv_nsec)) {
        attributes->changed = changed;
        attributes->modified = time_of(lower->stx_mtime);
    }
    /* Tells find that the count of subdirectories is unknown. */
    attributes->links = 1;
}

static void absorb_attributes(struct disk_node *node, enum layer layer, const struct statx *status)
{
    struct attributes *attributes = &node->node.attributes;
    if (!(node->recorded & OVERLAY_MODE)) {
        attributes->mode = status->stx_mode;
        attributes->device = makedev(status->stx_rdev_major, status->stx_rdev_minor);
    }
    if (!(node->recorded & OVERLAY_OWNER)) {
        attributes->uid = guest_id(status->stx_uid, 0);
        attributes->gid = guest_id(status->stx_gid, 1);
    }
    if (!(node->recorded & OVERLAY_TIMES)) {
        attributes->accessed = time_of(status->stx_atime);
        attributes->modified = time_of(status->stx_mtime);
    }
    if (!(node->recorded & OVERLAY_NUMBER))
        attributes->number = disk_guest_number(disk_of(&node->node), layer,
                                               node->identity[layer].device, status->stx_ino);
    attributes->links = status->stx_nlink - (node->scratch != 0);
    attributes->size = status->stx_size;
    attributes->blocks = status->stx_blocks;
    attributes->changed = time_of(status->stx_ctime);
    attributes->born =
        time_of(status->stx_mask & STATX_BTIME ? status->stx_btime : (struct statx_timestamp){0});
}

void disk_node_absorb(struct disk_node *node, enum layer layer, const struct statx *status)
{
    struct attributes *attributes = &node->node.attributes;
    struct attributes before = *attributes;
    bool known = node->in[layer];
    node->in[layer] = true;
    node->identity[layer] = disk_identity_of(status);
    if (layer == LOWER && node->in[UPPER]) {
        absorb_lower_half(attributes, status);
        return;
    }
    absorb_attributes(node, layer, status);
    node->epoch = vfs_epoch;
    if (before.size != attributes->size)
        node->end_seen_in = 0;
    if (known && (before.size != attributes->size ||
                  memcmp(&before.changed, &attributes->changed, sizeof(before.changed)) != 0))
        vfs_content_changes++;
}

struct disk_node *disk_node_create(struct disk *disk, mode_t mode)
{
    struct node *node =
        node_create(&disk->filesystem, &disk_operations, mode, sizeof(struct disk_node));
    return node ? CONTAINER_OF(node, struct disk_node, node) : NULL;
}

static struct disk_node **bucket_of(uint64_t inode)
{
    return &shared_buckets[inode % SHARED_BUCKET_COUNT];
}

void disk_node_share(struct disk_node *node)
{
    if (node->shared || S_ISDIR(node->node.attributes.mode))
        return;
    struct disk_node **bucket = bucket_of(node->identity[UPPER].inode);
    node->next_shared = *bucket;
    *bucket = node;
    node->shared = true;
}

void disk_node_unshare(struct disk_node *node)
{
    if (!node->shared)
        return;
    struct disk_node **slot = bucket_of(node->identity[UPPER].inode);
    while (*slot != node)
        slot = &(*slot)->next_shared;
    *slot = node->next_shared;
    node->shared = false;
}

static struct disk_node *find_shared(const struct disk *disk, const struct statx *status)
{
    struct disk_node *node = *bucket_of(status->stx_ino);
    while (node && (disk_of(&node->node) != disk || !disk_node_is(node, UPPER, status)))
        node = node->next_shared;
    return node;
}

struct disk_node *disk_node_for(struct disk *disk, enum layer layer, const struct statx *status)
{
    struct disk_node *node = layer == UPPER ? find_shared(disk, status) : NULL;
    if (node) {
        disk_node_absorb(node, layer, status);
        node_get(&node->node);
        return node;
    }
    node = disk_node_create(disk, status->stx_mode);
    if (!node)
        return NULL;
    disk_node_absorb(node, layer, status);
    node->looked_up_in = vfs_operations;
    if (layer == UPPER) {
        if (journal_restore_inode(node, status) < 0) {
            node_put(&node->node);
            return NULL;
        }
        disk_node_share(node);
    }
    return node;
}

void disk_node_release(struct node *base)
{
    struct disk_node *node = CONTAINER_OF(base, struct disk_node, node);
    struct disk *disk = disk_of(base);
    disk_node_unshare(node);
    handle_close_later(&node->readers[LOWER]);
    handle_close(&node->readers[UPPER]);
    handle_close(&node->writer);
    if (node->scratch) {
        struct place place;
        disk_scratch_place(disk, node->scratch, &place);
        host_unlink(place.directory, place.name, 0);
    }
    if (node->in[UPPER] && !base->attributes.links) {
        int64_t size = S_ISREG(base->attributes.mode) ? base->attributes.size : 0;
        disk_charge(disk, -size - DISK_ENTRY_BYTES);
    }
    free(node->text);
}
