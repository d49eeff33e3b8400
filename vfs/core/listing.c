/* Building listings, and going over a whole tree. All listings together have a bounded size. */
#include "listing.h"

#include "kernel/report.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LISTING_BYTES_MAX (512 * MIB)
#define FIRST_BYTES 512

static size_t total_bytes;

/* Returns the block, with room for needed bytes; or NULL, and leaves it as it was. */
static void *grow_block(void *block, size_t *capacity, size_t needed)
{
    if (needed <= *capacity)
        return block;
    size_t larger = MAX(2 * *capacity, FIRST_BYTES);
    if (total_bytes + larger - *capacity > LISTING_BYTES_MAX) {
        report_limit("memory for open directories (%lu MiB)", LISTING_BYTES_MAX / MIB);
        return NULL;
    }
    block = realloc(block, larger);
    if (block) {
        total_bytes += larger - *capacity;
        *capacity = larger;
    }
    return block;
}

void listing_add(struct listing *listing, const char *name, uint64_t number, unsigned char type)
{
    size_t length = strlen(name);
    char *names =
        grow_block(listing->names, &listing->name_bytes, listing->names_length + length + 1);
    if (names)
        listing->names = names;
    struct listing_entry *entries = grow_block(listing->entries, &listing->entry_bytes,
                                               (listing->count + 1) * sizeof(*entries));
    if (entries)
        listing->entries = entries;
    if (!names || !entries) {
        listing->error = -ENOMEM;
        return;
    }
    entries[listing->count++] = (struct listing_entry){number, listing->names_length, length, type};
    memcpy(names + listing->names_length, name, length + 1);
    listing->names_length += length + 1;
}

void listing_add_dentry(struct listing *listing, const char *name, const struct dentry *dentry)
{
    const struct attributes *attributes = &dentry->node->attributes;
    listing_add(listing, name, attributes->number, IFTODT(attributes->mode));
}

void listing_release(struct listing *listing)
{
    total_bytes -= listing->entry_bytes + listing->name_bytes;
    free(listing->entries);
    free(listing->names);
    *listing = (struct listing){0};
}

/* By name, and then in the order of adding. */
static int compare_entries(const void *first, const void *second, void *names)
{
    uint32_t left = ((const struct listing_entry *)first)->name_offset;
    uint32_t right = ((const struct listing_entry *)second)->name_offset;
    int order = strcmp((char *)names + left, (char *)names + right);
    return order ? order : (left > right) - (left < right);
}

static void drop_repeats(struct listing *listing, size_t first)
{
    qsort_r(listing->entries + first, listing->count - first, sizeof(*listing->entries),
            compare_entries, listing->names);
    size_t kept = first + 1;
    for (size_t i = kept; i < listing->count; i++) {
        if (strcmp(listing_name(listing, i), listing_name(listing, kept - 1)) != 0)
            listing->entries[kept++] = listing->entries[i];
    }
    listing->count = kept;
}

int listing_read(struct listing *listing, struct dentry *directory)
{
    size_t first = listing->count;
    if (directory->anchored) {
        LIST_FOR_EACH(struct dentry, child, &directory->children, sibling) {
            if (child->anchored) {
                listing_add_dentry(listing, child->name, child);
                listing->may_repeat = true;
            }
        }
    }
    const struct node_operations *operations = directory->node->operations;
    int error = operations->list ? operations->list(directory, listing) : 0;
    if (error || listing->error)
        return error ? error : listing->error;
    if (listing->may_repeat && listing->count > first)
        drop_repeats(listing, first);
    return 0;
}

int directory_check_empty(struct dentry *directory)
{
    struct listing listing = {0};
    int error = listing_read(&listing, directory);
    bool has_entries = listing.count > 0;
    listing_release(&listing);
    return !error && has_entries ? -ENOTEMPTY : error;
}

struct level {
    struct level *above;
    struct dentry *directory;
    struct listing listing;
    size_t next;
};

static void leave_level(struct level **deepest)
{
    struct level *level = *deepest;
    *deepest = level->above;
    listing_release(&level->listing);
    dentry_put(level->directory);
    free(level);
}

static int visit_one(struct level **deepest, struct dentry *dentry, directory_visitor *visit,
                     void *context)
{
    int result = visit(dentry, context);
    if (result <= 0 || !dentry_is_directory(dentry))
        return MIN(result, 0);
    struct level *level = malloc(sizeof(*level));
    if (!level)
        return -ENOMEM;
    *level = (struct level){.above = *deepest, .directory = dentry_get(dentry)};
    *deepest = level;
    return listing_read(&level->listing, dentry);
}

int directory_visit(struct dentry *top, directory_visitor *visit, void *context)
{
    struct level *deepest = NULL;
    int error = visit_one(&deepest, top, visit, context);
    while (deepest) {
        if (error || deepest->next == deepest->listing.count) {
            leave_level(&deepest);
            continue;
        }
        const char *name = listing_name(&deepest->listing, deepest->next++);
        SCOPED_DENTRY *child = NULL;
        error = dentry_lookup(deepest->directory, name, strlen(name), &child);
        if (!error && child->node)
            error = visit_one(&deepest, child, visit, context);
    }
    return error;
}
