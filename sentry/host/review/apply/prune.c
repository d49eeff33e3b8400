/*
 * Dropping changes from a layer. The journal is replaced first and upper entries go afterwards:
 * in between, each is a file that equals the host's, or at worst a conflict.
 *
 * The new journal hides exactly the paths that stay deleted. An opaque directory thereby becomes a
 * merged one with a whiteout for each host entry, and so what was applied in it shows through.
 */
#include "sentry/host/review/changes/changes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Whether the guest is to see the host's entry here again, though it had deleted it. */
static bool comes_back(struct changes *set, const struct change *change)
{
    return !change->mode && !change->stays && change->host.mode &&
           tree_type(&set->host, change->path);
}

static void mark_staying(struct changes *set)
{
    CHANGES_FOR_EACH(change, set)
        change->stays = change->verdict != VERDICT_DONE;
    CHANGES_FOR_EACH_REVERSED(change, set) {
        struct change *parent = change->parent;
        if (!parent)
            continue;
        parent->stays |= change->stays;
        /* To bring back a file is to bring back the directories above it. */
        bool shown = comes_back(set, change) || (change->mode && !change->upper.mode);
        if (!parent->mode && shown)
            parent->mode = parent->host.mode;
    }
}

/* The lower record that a node is to have; its kind is 0 if it needs none. */
static struct overlay_record record_for(struct changes *set, const struct change *change)
{
    struct overlay_record record = change->base ? *change->base : (struct overlay_record){0};
    struct statx now;
    if ((change->base_is_stale || S_ISDIR(change->mode)) &&
        tree_stat(&set->host, change->path, &now) == 0) {
        if (change->base_is_stale && !now.stx_mode)
            return (struct overlay_record){0};
        bool in_step = S_ISDIR(now.stx_mode) &&
                       mode_permissions(now.stx_mode) == mode_permissions(change->mode);
        if (change->base_is_stale || in_step) {
            uint16_t flags = record.flags;
            record = overlay_record_for_lower(&now, strlen(change->path));
            record.flags = flags;
        }
    }
    record.flags &= ~OVERLAY_HIDDEN;
    if (record.kind && !change->mode)
        record.flags |= OVERLAY_HIDDEN;
    return record;
}

static int put_records(struct changes *set, struct overlay_journal *journal)
{
    CHANGES_FOR_EACH(change, set) {
        if (!change->stays)
            continue;
        struct overlay_record record = record_for(set, change);
        const struct overlay_entry *inode = change->upper.entry;
        if ((record.kind && overlay_journal_put(journal, &record, change->path) < 0) ||
            (inode && overlay_journal_put(journal, &inode->record, inode->tail) < 0))
            return -1;
    }
    return 0;
}

static int write_journal(struct changes *set)
{
    CLEANUP(overlay_journal_release) struct overlay_journal journal = {0};
    size_t length;
    void *bytes =
        put_records(set, &journal) < 0 ? NULL : overlay_journal_serialise(&journal, &length);
    errno = ENOMEM;
    int result = bytes ? file_store(set->layer, OVERLAY_JOURNAL, bytes, length) : -1;
    free(bytes);
    return result;
}

int changes_prune(struct changes *set)
{
    if (set->layer < 0)
        return 0;
    mark_staying(set);
    if (write_journal(set) < 0)
        return error_set_errno("update the overlay in", set->place.directory);
    if (!set->items[0]->stays && tree_remove(set->layer, OVERLAY_UPPER) < 0)
        return error_set_errno("empty", set->place.directory);
    CHANGES_FOR_EACH(change, set) {
        if (change->stays || !change->upper.mode || !change->parent || !change->parent->stays)
            continue;
        int parent = tree_parent(&set->upper, change->path);
        if (parent < 0 || tree_remove(parent, path_name(change->path)) < 0)
            return error_set_errno("remove the sandbox's", change->path);
    }
    return 0;
}
