/*
 * Pairing each renamed entry with the lower path that it came from.
 *
 * The journal's rename records say so. Where there is none, because the sentry was killed before it
 * wrote one or is older than they are, a copy still has the inode number of its original.
 */
#include "changes.h"

#include <stdlib.h>

struct originals {
    struct change **items; /* the hidden nodes, by their base's inode number */
    size_t count;
};

static int compare_with_number(const void *number, const void *item)
{
    uint64_t one = *(const uint64_t *)number;
    uint64_t other = (*(struct change *const *)item)->base->inode;
    return (one > other) - (one < other);
}

static int compare_originals(const void *left, const void *right)
{
    return compare_with_number(&(*(struct change *const *)left)->base->inode, right);
}

static struct originals list_originals(const struct changes *set)
{
    struct originals originals = {0};
    CHANGES_FOR_EACH(change, set) {
        if (!change->base || (change->mode && !(change->base->flags & OVERLAY_HIDDEN)))
            continue;
        originals.items = grow(originals.items, originals.count, sizeof *originals.items);
        originals.items[originals.count++] = change;
    }
    if (originals.count)
        qsort(originals.items, originals.count, sizeof *originals.items, compare_originals);
    return originals;
}

static struct change *find_origin(const struct changes *set, const struct originals *originals,
                                  const struct change *change)
{
    const char *rest;
    const struct overlay_entry *entry =
        overlay_journal_find_rename(&set->records, change->path, &rest);
    struct change *origin =
        entry ? changes_find(set, text_format("%s%s", overlay_rename_origin(entry), rest)) : NULL;
    if (origin && origin->base)
        return origin;
    entry = change->upper.entry;
    if (!entry || !(entry->record.flags & (OVERLAY_NUMBER | OVERLAY_FORMER_NUMBER)) ||
        !originals->count || (change->base && change->base->inode == entry->record.number))
        return NULL;
    struct change **found = bsearch(&entry->record.number, originals->items, originals->count,
                                    sizeof *originals->items, compare_with_number);
    return found ? *found : NULL;
}

/* What was deleted below the old name belongs to the rename, paired or not. */
static void join_directory(struct changes *set, struct change *change, struct change *origin)
{
    bool within_rename = origin->parent && change->parent->origin == origin->parent;
    if (within_rename)
        change_join(change->parent, change);
    if (within_rename || origin->renamed_to || !S_ISDIR(change->mode))
        return;
    CHANGES_FOR_RANGE(below, set, origin->index + 1, origin->end) {
        if (below->kind == CHANGE_DELETED)
            change_join(change, below);
    }
}

void changes_find_renames(struct changes *set)
{
    struct originals originals = list_originals(set);
    if (!originals.count && !set->records.renames.first)
        return;
    CHANGES_FOR_RANGE(change, set, 1, set->count) {
        struct change *origin = change->upper.mode && change->mode && !change->git_directory
                                    ? find_origin(set, &originals, change)
                                    : NULL;
        if (!origin || origin == change || ((origin->base->mode ^ change->mode) & S_IFMT) ||
            (origin->kind == CHANGE_NONE && !origin->changed_below))
            continue;
        change->origin = origin;
        change_join(change, origin);
        join_directory(set, change, origin);
        if (!origin->renamed_to)
            origin->renamed_to = change;
    }
}

struct change *change_renamed_from(const struct change *change)
{
    struct change *origin = change->origin;
    bool moved = origin && origin->renamed_to == change && origin->kind == CHANGE_DELETED;
    return moved && change->kind != CHANGE_NONE ? origin : NULL;
}
