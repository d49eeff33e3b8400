/*
 * A copy shows the guest its original's inode number. Once the host has deleted or moved that file,
 * or the guest sees it again, two files could have one number, and find, cp and tar would take them
 * for the same. So between runs such a copy goes over to a number of its own.
 */
#include "changes.h"

#include "records.h"

#include <stdlib.h>

static int compare_numbers(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left;
    uint64_t other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

/* What the scan did not look at is taken to be as it was. */
static bool is_out_of_sight(const struct changes *set, const struct overlay_entry *lower)
{
    const struct change *change = changes_find(set, lower->tail);
    return !change ||
           (change->host.inode == lower->record.inode && (change->upper.mode || !change->mode));
}

int changes_retire_numbers(struct changes *set)
{
    uint64_t *free_to_use = allocate(set->records.count, sizeof *free_to_use);
    size_t count = 0;
    LIST_FOR_EACH(struct overlay_entry, entry, &set->records.entries, link) {
        if (entry->record.kind == OVERLAY_LOWER && is_out_of_sight(set, entry))
            free_to_use[count++] = entry->record.inode;
    }
    qsort(free_to_use, count, sizeof *free_to_use, compare_numbers);
    bool changed = false;
    LIST_FOR_EACH(struct overlay_entry, entry, &set->records.entries, link) {
        struct overlay_record *record = &entry->record;
        if (record->kind != OVERLAY_INODE || !(record->flags & OVERLAY_NUMBER) ||
            bsearch(&record->number, free_to_use, count, sizeof *free_to_use, compare_numbers))
            continue;
        record->flags ^= OVERLAY_NUMBER | OVERLAY_FORMER_NUMBER;
        changed = true;
    }
    if (changed && !set->damaged && records_store(set->layer, &set->records) < 0)
        return error_set_errno("update the overlay in", set->place.directory);
    return 0;
}
