/* A scan lives until its directory's dentry is freed, or until newer scans push it out. */
#include "kernel/scan.h"

#include "listing.h"
#include "vfs/overlay/disk.h"
#include "walk.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#define SCANS_MAX 32
#define SCAN_BYTES_MAX (2 * MIB)
#define SCAN_NAMES_MIN 2
#define SEARCH_REACH 64 /* from the last name that was asked for, and from either end */

enum {
    SENT_STATUS = 1,
    SENT_OPEN = 2,
};

struct scan {
    struct dentry *directory;
    struct list_link link; /* the least recently used first */
    uint64_t serial;
    uint64_t epoch; /* in which the SENT_* bits were set */
    long count, position;
    char *names;
    struct scan_entry {
        uint32_t name_offset;
        unsigned char type;
        unsigned char sent;
    } entries[];
};

uint64_t scan_lookups;

static struct list scans;
static size_t scan_count;
static bool goes_backward; /* the latest scan, and so probably the next */

void scan_end(struct dentry *directory)
{
    if (!directory->scan)
        return;
    list_remove(&directory->scan->link);
    scan_count--;
    free(directory->scan);
    directory->scan = NULL;
}

void scan_begin(struct dentry *directory, const struct listing *listing)
{
    static uint64_t last_serial;
    const size_t dots = 2;
    size_t count = listing->count - dots;
    size_t size = sizeof(struct scan) + count * sizeof(struct scan_entry) + listing->names_length;
    scan_end(directory);
    if (count < SCAN_NAMES_MIN || size > SCAN_BYTES_MAX || directory->node->filesystem->uncached)
        return;
    if (scan_count == SCANS_MAX)
        scan_end(LIST_ITEM(scans.first, struct scan, link)->directory);
    struct scan *scan = directory->scan = malloc(size);
    if (!scan)
        return;
    *scan = (struct scan){.directory = directory, .serial = ++last_serial, .count = (long)count};
    scan->names = memcpy(scan->entries + count, listing->names, listing->names_length);
    for (size_t i = 0; i < count; i++) {
        const struct listing_entry *entry = &listing->entries[dots + i];
        scan->entries[i] = (struct scan_entry){entry->name_offset, entry->type, 0};
    }
    list_append(&scans, &scan->link);
    scan_count++;
}

uint64_t scan_serial(const struct dentry *dentry)
{
    return dentry && dentry->scan ? dentry->scan->serial : 0;
}

static const char *name_at(const struct scan *scan, long index)
{
    return scan->names + scan->entries[index].name_offset;
}

static long search_around(const struct scan *scan, long middle, const char *name)
{
    long end = MIN(middle + SEARCH_REACH, scan->count);
    for (long index = MAX(middle - SEARCH_REACH, 0); index < end; index++) {
        if (strcmp(name_at(scan, index), name) == 0)
            return index;
    }
    return -1;
}

static long search(const struct scan *scan, const char *name)
{
    long index = search_around(scan, scan->position, name);
    if (index < 0)
        index = search_around(scan, scan->count, name);
    return index < 0 ? search_around(scan, 0, name) : index;
}

/* A walk that looks only at names stats the directories and nothing else. */
static bool is_alike(unsigned char type, unsigned char asked, bool opens)
{
    return type == DT_DIR ? !opens : type != DT_LNK && asked != DT_DIR;
}

/* Notes that the caller has come to this entry, and in which direction. */
static void arrive(struct scan *scan, long index, unsigned char bit)
{
    goes_backward = index < scan->position || index == scan->count - 1;
    scan->position = index;
    scan->entries[index].sent |= bit;
}

/* Picks names in the direction of travel, and then behind it. Returns how many. */
static size_t pick(struct scan *scan, long from, bool opens, struct early_lookup *picks,
                   size_t wanted)
{
    if (scan->epoch != vfs_epoch) {
        scan->epoch = vfs_epoch;
        for (long i = 0; i < scan->count; i++)
            scan->entries[i].sent = 0;
    }
    unsigned char bit = opens ? SENT_OPEN : SENT_STATUS;
    unsigned char asked = from < 0 ? DT_REG : scan->entries[from].type;
    if (from >= 0)
        arrive(scan, from, bit);
    else
        scan->position = from = goes_backward ? scan->count - 1 : 0;
    size_t count = 0;
    for (long turn = 0, step = goes_backward ? -1 : 1; turn < 2; turn++, step = -step) {
        for (long index = from; index >= 0 && index < scan->count && count < wanted &&
                                labs(index - from) <= SEARCH_REACH;
             index += step) {
            struct scan_entry *entry = &scan->entries[index];
            if (entry->sent & bit || !is_alike(entry->type, asked, opens))
                continue;
            entry->sent |= bit;
            const char *name = name_at(scan, index);
            memcpy(picks[count++].name, name, strlen(name) + 1);
        }
    }
    return count;
}

/* Opening a stand-in would be reported as a read of a masked file. */
static bool can_open_quietly(const struct dentry *dentry, size_t size_limit)
{
    const struct node *node = dentry->node;
    return node->operations == &disk_operations && !disk_node_of(dentry)->stand_in &&
           S_ISREG(node->attributes.mode) && (uint64_t)node->attributes.size < size_limit;
}

static bool visit(struct dentry *parent, const struct scan_request *request,
                  struct neighbour *neighbour)
{
    size_t length = strlen(neighbour->name);
    uint64_t unrepeatable = vfs_unrepeatable;
    neighbour->file = NULL;
    struct dentry *dentry;
    if (dentry_lookup(parent, neighbour->name, length, &dentry) < 0)
        return false;
    bool found = dentry->node && !dentry_is_symlink(dentry) &&
                 dentry_stat(dentry, &neighbour->status) == 0 && unrepeatable == vfs_unrepeatable;
    if (found && request->open_flags >= 0)
        found = can_open_quietly(dentry, request->size_limit) && masks_search(dentry) == 0 &&
                !disk_node_of(dentry)->stand_in &&
                vfs_open_hidden(dentry, request->open_flags, &neighbour->file) == 0;
    if (found && neighbour->is_transient && !dentry_is_directory(dentry))
        dentry_put_and_evict(dentry);
    else
        dentry_put(dentry);
    return found;
}

size_t scan_neighbours(struct scan_request *request, struct neighbour *neighbours)
{
    size_t wanted = request->count;
    uint64_t unrepeatable = vfs_unrepeatable;
    request->count = 0;
    SCOPED_WALK walk = {0};
    if (walk_to_parent(&walk, request->directory, request->path) < 0 || !walk.at->scan ||
        walk.trailing_slash || unrepeatable != vfs_unrepeatable)
        return 0;
    struct scan *scan = walk.at->scan;
    long from = walk.last == WALK_NAME ? search(scan, walk.name) : -1;
    if (from < 0 && walk.last != WALK_DOT)
        return 0;
    list_remove(&scan->link);
    list_append(&scans, &scan->link);

    struct early_lookup picks[NEIGHBOURS_MAX];
    bool opens = request->open_flags >= 0;
    request->count = pick(scan, from, opens, picks, wanted);
    bool is_unchanged = early_lookup_run(walk.at, picks, request->count, opens);
    size_t count = 0;
    for (struct early_lookup *early = picks; early < picks + request->count; early++) {
        if (is_unchanged) {
            memcpy(neighbours[count].name, early->name, strlen(early->name) + 1);
            neighbours[count].is_transient = early->found;
            early_lookup_offer(early);
            count += visit(walk.at, request, &neighbours[count]);
        }
        early_lookup_end(early);
    }
    return count;
}

void scan_put_file(struct file *file, bool is_transient)
{
    struct dentry *dentry = dentry_get(file->dentry);
    file_put(file);
    if (is_transient)
        dentry_put_and_evict(dentry);
    else
        dentry_put(dentry);
}
