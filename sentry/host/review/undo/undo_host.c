/*
 * The host's side of an undo. As in apply, an entry is staged, synced and swapped in, and what that
 * displaced is checked before it is removed.
 */
#include "undo.h"

#include "sentry/host/review/files/flush.h"

#include <errno.h>
#include <string.h>

#define HOST_HAS_CHANGED "the host has changed it since"

static bool is_reversing(const struct step *step)
{
    uint32_t flags = step->record.flags;
    return (flags & STEP_UNDOING) && (flags & STEP_PLACED) && !step->failure;
}

static bool is_applied(const struct step *step, struct entry entry)
{
    struct statx now;
    return entry_stat(entry, &now) == 0 && now.stx_mode &&
           now.stx_ino == step->record.after.inode && step_left(step, &now);
}

bool undo_is_restored(struct undo *undo, const struct step *step)
{
    struct statx status;
    if (tree_stat(&undo->host, step->path, &status) < 0 ||
        is_applied(step, entry_in(&undo->host, step->path)))
        return false;
    struct overlay_record now = overlay_record_for_lower(&status, 0);
    now.inode = step->record.before.inode;
    return same_host_file(&step->record.before, &now, true);
}

static struct entry slot_of(struct undo *undo, const struct step *step)
{
    return (struct entry){tree_parent(&undo->host, step->path), step_temporary(&undo->log, step)};
}

/* Whether the applied entry must go first, because none, or one of another kind, comes back. */
static bool is_removed_first(const struct step *step)
{
    const struct step_record *record = &step->record;
    return record->mode && step_swaps(step) &&
           (!record->before.mode || S_ISDIR(record->mode) || S_ISDIR(record->before.mode));
}

static void remove_applied(struct undo *undo, struct step *step)
{
    struct entry named = entry_in(&undo->host, step->path);
    struct entry slot = slot_of(undo, step);
    if (S_ISDIR(step->record.mode)) {
        /* A new directory stays if the host has put files of its own in it. */
        if (is_applied(step, named) && entry_remove(named) < 0 && step->record.before.mode)
            undo_fail(step, strerror(errno));
        tree_forget(&undo->host);
    } else if (is_applied(step, named) && entry_move(named, slot) < 0) {
        undo_fail(step, strerror(errno));
    } else if (is_applied(step, slot)) {
        entry_remove(slot);
    } else if (!step->record.before.mode
                   ? entry_exists(named) || entry_move(slot, named) == 0
                   : S_ISDIR(step->record.before.mode) && entry_move(slot, named) == 0) {
        undo_fail(step, HOST_HAS_CHANGED);
    }
}

static int stage_earlier(struct undo *undo, const struct step *step)
{
    struct entry named = entry_in(&undo->host, step->path);
    struct entry slot = slot_of(undo, step);
    struct entry kept = undo_kept_entry(undo, KEPT_HOST, step);
    if (named.directory < 0)
        return -1;
    entry_recover_swap(slot, named.name);
    if (entry_exists(slot))
        entry_remove(slot);
    if (undo_is_restored(undo, step))
        return 0;
    if (!S_ISDIR(step->record.before.mode))
        return entry_link_or_copy(kept, slot);
    flush_later(named.directory, ".");
    return entry_exists(kept) ? entry_copy(kept, named)
                              : mkdirat(named.directory, named.name, S_IRWXU);
}

static void swap_earlier_in(struct undo *undo, struct step *step)
{
    struct entry named = entry_in(&undo->host, step->path);
    struct entry slot = slot_of(undo, step);
    if (!entry_exists(slot))
        return;
    if (!step->record.mode || is_removed_first(step)) {
        if (entry_move(slot, named) < 0)
            undo_fail(step, errno == EEXIST ? HOST_HAS_CHANGED : strerror(errno));
    } else if (!is_applied(step, named)) {
        undo_fail(step, HOST_HAS_CHANGED);
    } else if (entry_swap(slot, named.name) < 0) {
        undo_fail(step, strerror(errno));
    } else if (!is_applied(step, slot)) {
        undo_fail(step, HOST_HAS_CHANGED);
        if (entry_swap(slot, named.name) < 0)
            return;
    }
    if (entry_exists(slot))
        entry_remove(slot);
}

static void set_final_mode(struct undo *undo, const struct step *step)
{
    const struct step_record *record = &step->record;
    bool applied = undo_is_open(step) && (record->flags & STEP_PLACED) && !is_reversing(step);
    mode_t mode = applied ? record->mode : record->before.mode;
    if (S_ISDIR(mode) && (is_reversing(step) || (record->flags & STEP_SET_MODE)))
        tree_set_directory_mode(&undo->host, step->path, 0, mode_permissions(mode));
}

int undo_restore_host(struct undo *undo)
{
    struct step *const first = undo->log.steps;
    struct step *const end = first + undo->log.count;
    for (const struct step *step = first; step < end; step++) {
        if (step->record.flags & STEP_SET_MODE)
            tree_set_directory_mode(&undo->host, step->path, ALLPERMS, S_IRWXU);
    }
    for (struct step *step = end; step-- > first;) {
        if (is_reversing(step) && is_removed_first(step))
            remove_applied(undo, step);
    }
    for (struct step *step = first; step < end; step++) {
        if (is_reversing(step) && step_swaps(step) && step->record.before.mode &&
            stage_earlier(undo, step) < 0)
            undo_fail(step, strerror(errno));
    }
    if (flush_now() < 0)
        return error_set_errno("write out", undo->place.host);
    for (struct step *step = end; step-- > first;) {
        if (is_reversing(step) && step->record.before.mode && !S_ISDIR(step->record.before.mode))
            swap_earlier_in(undo, step);
        set_final_mode(undo, step);
    }
    if (flush_now() < 0)
        return error_set_errno("write out", undo->place.host);
    /* Now, because dropping a link moves the ctime that the layer is about to record. */
    for (const struct step *step = first; step < end; step++) {
        if (is_reversing(step) && step->record.before.mode)
            entry_remove(undo_kept_entry(undo, KEPT_HOST, step));
    }
    return 0;
}
