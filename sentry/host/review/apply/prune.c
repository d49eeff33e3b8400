/*
 * Dropping changes from a layer. The journal is replaced first and upper entries go afterwards:
 * in between, each is a file that equals the host's, or at worst a conflict.
 *
 * The new journal hides exactly the paths that stay deleted. An opaque directory thereby becomes a
 * merged one with a whiteout for each host entry, and so what was applied in it shows through.
 */
#include "sentry/host/review/changes/changes.h"

#include "sentry/host/review/changes/records.h"
#include "sentry/host/review/files/entry.h"
#include "sentry/host/review/files/flush.h"

#include <errno.h>
#include <fcntl.h>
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
        change->stays = change->verdict != VERDICT_DONE || change->holds_git_state;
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
    if (change->holds_git_state)
        return record;
    record.flags &= ~OVERLAY_HIDDEN;
    if (record.kind && !change->mode)
        record.flags |= OVERLAY_HIDDEN;
    return record;
}

/* What lies in a directory that could not be listed has no nodes, and keeps its records. */
static int put_unread_records(struct changes *set, struct overlay_journal *journal,
                              const char *directory)
{
    LIST_FOR_EACH(struct overlay_entry, entry, &set->records.entries, link) {
        if ((entry->record.kind == OVERLAY_INODE || path_below(entry->tail, directory)) &&
            overlay_journal_put(journal, &entry->record, entry->tail) < 0)
            return -1;
    }
    return 0;
}

/* Adds the names of the bases that the records need. */
static int put_records(struct changes *set, struct overlay_journal *journal, struct strings *bases)
{
    LIST_FOR_EACH(struct overlay_entry, entry, &set->records.entries, link) {
        if (entry->record.kind == OVERLAY_LOWER && changes_leave_to_git(set, entry->tail) &&
            overlay_journal_put(journal, &entry->record, entry->tail) < 0)
            return -1;
    }
    CHANGES_FOR_EACH(change, set) {
        if (!change->stays)
            continue;
        struct overlay_record record = record_for(set, change);
        const struct overlay_entry *inode = change->upper.entry;
        if ((record.kind && overlay_journal_put(journal, &record, change->path) < 0) ||
            (inode && overlay_journal_put(journal, &inode->record, inode->tail) < 0) ||
            (change->unreadable && put_unread_records(set, journal, change->path) < 0))
            return -1;
        if (overlay_record_can_have_base(&record))
            strings_add(bases, path_name(base_path(&record)));
        if (change->base_is_stale && S_ISREG(change->mode) && !change->masked && !change->keys)
            base_keep(set->layer, &record, &set->host, change->path);
    }
    LIST_FOR_EACH(struct overlay_entry, rename, &set->records.renames, link) {
        const struct change *change = changes_find(set, rename->tail);
        if (change && change->stays &&
            overlay_journal_put(journal, &rename->record, rename->tail) < 0)
            return -1;
    }
    return 0;
}

/* They go where undo finds them, if this is something that it can undo. */
static void drop_other_bases(struct changes *set, struct strings *needed)
{
    CLEANUP(tree_forget) struct tree layer;
    tree_start(&layer, set->layer);
    struct tree_listing listing = {0};
    if (tree_list(&layer, OVERLAY_BASE, &listing) < 0 || !listing.count)
        return;
    const char *kept_path = path_join(set->place.kept, OVERLAY_BASE);
    mkdir(kept_path, S_IRWXU);
    CLOSED int kept = open(kept_path, O_PATH | O_CLOEXEC);
    paths_sort(needed);
    for (size_t i = 0; i < listing.count; i++) {
        struct entry base = {tree_directory(&layer, OVERLAY_BASE), listing.items[i].name};
        if (!paths_contain(needed, base.name) &&
            entry_move(base, (struct entry){kept, base.name}) < 0)
            entry_remove(base);
    }
}

static int remove_upper_entries(struct changes *set)
{
    flush_later(set->layer, ".");
    if (!set->items[0]->stays)
        return tree_remove(set->layer, OVERLAY_UPPER);
    CHANGES_FOR_EACH(change, set) {
        if (change->stays || !change->upper.mode || !change->parent || !change->parent->stays)
            continue;
        int parent = tree_parent(&set->upper, change->path);
        if (parent < 0 || tree_remove(parent, path_name(change->path)) < 0)
            return error_set_errno("remove the sandbox's", change->path);
        flush_later(parent, ".");
    }
    return 0;
}

int changes_prune(struct changes *set)
{
    if (set->layer < 0)
        return 0;
    mark_staying(set);
    CLEANUP(overlay_journal_release) struct overlay_journal journal = {0};
    struct strings bases = {0};
    /* What the host was given must be on disk before the layer lets go of it. */
    int result = put_records(set, &journal, &bases) < 0 || flush_now() < 0
                     ? -1
                     : records_store(set->layer, &journal);
    if (result < 0)
        return error_set_errno("update the overlay in", set->place.directory);
    drop_other_bases(set, &bases);
    if (remove_upper_entries(set) < 0)
        return -1;
    return flush_now() < 0 ? error_set_errno("update the overlay in", set->place.directory)
                           : result;
}
