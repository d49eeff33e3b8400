/*
 * The dentry cache: names that exist and names that do not, hashed by parent and name.
 *
 * A cached dentry that nobody holds waits on the unused list, and the oldest go when that is full.
 * One that is not cached is freed by its last put. Every child holds its parent, so the tree is
 * freed from the leaves, in a loop.
 */
#include "dentry.h"

#include "kernel/report.h"
#include "kernel/scan.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define UNUSED_DENTRIES_MAX 131072
#define FIRST_BUCKET_COUNT 1024

static struct dentry *first_buckets[FIRST_BUCKET_COUNT];
static struct dentry **buckets = first_buckets;
static size_t bucket_count = FIRST_BUCKET_COUNT;
static size_t cached_count;
static struct list unused;
static size_t unused_count;
static struct object_count dentry_count = {.name = "dentries"};

uint64_t vfs_epoch = 1;
int64_t vfs_epoch_end;
uint64_t vfs_operations;
struct sleep_lock tree_lock;

void vfs_epoch_update(void)
{
    static uint64_t events_seen;
    int64_t now = clock_monotonic();
    vfs_operations++;
    if (now < vfs_epoch_end && events_seen == outside_events)
        return;
    vfs_epoch_end = now + VFS_EPOCH_NANOSECONDS;
    events_seen = outside_events;
    vfs_epoch++;
}

uint64_t vfs_generation(void)
{
    return vfs_changes + vfs_epoch + outside_events;
}

static uint64_t hash_name(const struct dentry *parent, const char *name, size_t length)
{
    return XXH3_64bits_withSeed(name, length, (uintptr_t)parent);
}

static void add_to_bucket(struct dentry *dentry)
{
    struct dentry **bucket = &buckets[dentry->hash & (bucket_count - 1)];
    dentry->next_in_bucket = *bucket;
    *bucket = dentry;
}

/* If memory is short the chains just get longer. */
static void grow_table(void)
{
    struct dentry **old = buckets;
    size_t old_count = bucket_count;
    struct dentry **larger = calloc(4 * old_count, sizeof(*larger));
    if (!larger)
        return;
    buckets = larger;
    bucket_count = 4 * old_count;
    for (size_t i = 0; i < old_count; i++) {
        while (old[i]) {
            struct dentry *dentry = old[i];
            old[i] = dentry->next_in_bucket;
            add_to_bucket(dentry);
        }
    }
    if (old != first_buckets)
        free(old);
}

void dentry_cache(struct dentry *dentry)
{
    if (++cached_count > bucket_count)
        grow_table();
    dentry->hash = hash_name(dentry->parent, dentry->name, dentry->name_length);
    dentry->cached = true;
    add_to_bucket(dentry);
    list_append(&dentry->parent->children, &dentry->sibling);
}

static void uncache(struct dentry *dentry)
{
    if (!dentry->cached)
        return;
    struct dentry **slot = &buckets[dentry->hash & (bucket_count - 1)];
    while (*slot != dentry)
        slot = &(*slot)->next_in_bucket;
    *slot = dentry->next_in_bucket;
    list_remove(&dentry->sibling);
    dentry->cached = false;
    cached_count--;
}

struct dentry *dentry_create(struct dentry *parent, const char *name, size_t length)
{
    struct dentry *dentry = calloc(1, sizeof(*dentry) + length + 1);
    if (!dentry)
        return NULL;
    dentry->references = 1;
    dentry->parent = parent ? dentry_get(parent) : NULL;
    dentry->name = memcpy(dentry->first_name, name, length);
    dentry->name_length = length;
    dentry->epoch = vfs_epoch;
    object_count_add(&dentry_count, 1);
    return dentry;
}

struct dentry *dentry_get(struct dentry *dentry)
{
    if (dentry->references++ == 0) {
        list_remove(&dentry->unused);
        unused_count--;
    }
    return dentry;
}

void dentry_put(struct dentry *dentry)
{
    while (dentry && --dentry->references == 0) {
        if (dentry->cached) {
            list_append(&unused, &dentry->unused);
            unused_count++;
            return;
        }
        struct dentry *parent = dentry->parent;
        scan_end(dentry);
        node_put(dentry->node);
        file_put(dentry->origin);
        if (dentry->name != dentry->first_name)
            free(dentry->name);
        free(dentry);
        object_count_add(&dentry_count, -1);
        dentry = parent;
    }
}

void dentry_put_and_evict(struct dentry *dentry)
{
    if (dentry->references == 1 && dentry->cached) {
        dentry->parent->complete &= !dentry->node;
        uncache(dentry);
    }
    dentry_put(dentry);
}

void dentry_pin(struct dentry *dentry)
{
    if (!dentry->pinned)
        dentry_get(dentry)->pinned = true;
}

void dentry_delete(struct dentry *dentry)
{
    if (!dentry->pinned)
        dentry_get(dentry);
    dentry->pinned = false;
    dentry->deleted = true;
    uncache(dentry);
    LIST_FOR_EACH_SAFE(struct dentry, child, &dentry->children, sibling) {
        if (!child->references)
            dentry_put_and_evict(dentry_get(child));
    }
    vfs_changes++;
    dentry_put(dentry);
}

void dentry_drop_all(void)
{
    for (size_t i = 0; i < bucket_count; i++) {
        while (buckets[i])
            dentry_delete(buckets[i]);
    }
}

struct dentry *dentry_find(struct dentry *parent, const char *name, size_t length)
{
    uint64_t hash = hash_name(parent, name, length);
    struct dentry *dentry = buckets[hash & (bucket_count - 1)];
    while (dentry && (dentry->hash != hash || dentry->parent != parent ||
                      dentry->name_length != length || memcmp(dentry->name, name, length) != 0))
        dentry = dentry->next_in_bucket;
    return dentry;
}

static bool still_holds(struct dentry *dentry)
{
    const struct node_operations *operations = dentry->parent->node->operations;
    if (dentry->epoch == vfs_epoch || !operations->revalidate)
        return true;
    dentry->epoch = vfs_epoch;
    return dentry_is_mount(dentry) || operations->revalidate(dentry) || dentry->anchored;
}

static int lookup_anew(struct dentry *parent, const char *name, size_t length,
                       struct dentry **child)
{
    while (unused_count > UNUSED_DENTRIES_MAX)
        dentry_put_and_evict(dentry_get(LIST_ITEM(unused.first, struct dentry, unused)));
    struct dentry *dentry = dentry_create(parent, name, length);
    if (!dentry)
        return -ENOMEM;
    const struct node_operations *operations = parent->node->operations;
    int error = operations->lookup ? operations->lookup(dentry) : 0;
    if (error) {
        dentry_put(dentry);
        return error;
    }
    if (!parent->node->filesystem->uncached)
        dentry_cache(dentry);
    *child = dentry;
    return 0;
}

int dentry_lookup(struct dentry *parent, const char *name, size_t length, struct dentry **child)
{
    if (length > NAME_MAX)
        return -ENAMETOOLONG;
    if (parent->deleted)
        return -ENOENT;
    vfs_unrepeatable += parent->node->filesystem->uncached;
    struct dentry *dentry = dentry_find(parent, name, length);
    if (!dentry)
        return lookup_anew(parent, name, length, child);
    if (still_holds(dentry_get(dentry))) {
        *child = dentry;
        return 0;
    }
    parent->complete = false;
    dentry_delete(dentry);
    dentry_put(dentry); /* NOLINT(clang-analyzer-unix.Malloc): our reference kept it. */
    return lookup_anew(parent, name, length, child);
}

int dentry_prepare_move(struct dentry *dentry)
{
    if (dentry->name != dentry->first_name)
        return 0;
    char *name = strdup(dentry->name);
    if (!name)
        return -ENOMEM;
    dentry->name = name;
    return 0;
}

void dentry_exchange(struct dentry *first, struct dentry *second)
{
    uncache(first);
    uncache(second);
    struct dentry *parent = first->parent;
    char *name = first->name;
    uint32_t name_length = first->name_length;
    first->parent = second->parent;
    first->name = second->name;
    first->name_length = second->name_length;
    second->parent = parent;
    second->name = name;
    second->name_length = name_length;
    dentry_cache(first);
    dentry_cache(second);
    vfs_changes++;
}

bool dentry_is_within(const struct dentry *dentry, const struct dentry *ancestor)
{
    while (dentry && dentry != ancestor)
        dentry = dentry->parent;
    return dentry != NULL;
}

bool dentry_is_mount(const struct dentry *dentry)
{
    return dentry->node && dentry->node->filesystem->root == dentry;
}

char *dentry_path(const struct dentry *dentry, const struct dentry *top, char *buffer, size_t size)
{
    char *start = buffer + size - 1;
    *start = '\0';
    for (; dentry != top && (dentry->parent || dentry->name_length); dentry = dentry->parent) {
        if ((size_t)(start - buffer) <= dentry->name_length)
            return NULL;
        start -= dentry->name_length + 1;
        *start = '/';
        memcpy(start + 1, dentry->name, dentry->name_length);
        if (!dentry->parent)
            break;
    }
    return start;
}

struct dentry *dentry_for_file(struct file *file)
{
    if (file->dentry)
        return dentry_get(file->dentry);
    struct dentry *dentry = dentry_create(NULL, "", 0);
    if (dentry) {
        dentry->node = node_get(file->node);
        dentry->origin = file_get(file);
    }
    return dentry;
}
