/* The layer's side of an undo: its entries and records come back. See undo.h. */
#include "undo.h"

#include "sentry/host/review/changes/records.h"
#include "sentry/host/review/files/flush.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool is_undoing(const struct step *step)
{
    return (step->record.flags & STEP_UNDOING) && !step->failure;
}

static bool is_hidden(const struct overlay_journal *records, const char *path)
{
    const struct overlay_entry *entry = overlay_journal_find_lower(records, path);
    return entry && (entry->record.flags & OVERLAY_HIDDEN);
}

/* Whether what the guest sees at path is the host's entry. */
static bool shows_host(struct undo *undo, const char *path)
{
    if (tree_type(&undo->upper, path))
        return false;
    for (; *path; path = path_directory(path)) {
        if (is_hidden(&undo->records, path))
            return false;
    }
    return true;
}

static int put_lower(struct undo *undo, const char *path, struct overlay_record record)
{
    record.kind = OVERLAY_LOWER;
    record.tail_length = strlen(path);
    errno = ENOMEM;
    return overlay_journal_put(&undo->records, &record, path) < 0 ? -1 : 0;
}

/* The entry's earlier record holds again if it is the very file. Else it may need one. */
static int put_inode(struct undo *undo, struct entry entry, mode_t mode)
{
    struct statx status;
    if (entry_stat(entry, &status) < 0)
        return -1;
    const struct overlay_entry *earlier = overlay_journal_find_inode(&undo->earlier, &status);
    struct overlay_record record = earlier ? earlier->record : overlay_record_for_inode(&status);
    if (!earlier && (status.stx_mode == mode || !S_ISDIR(mode)))
        return 0;
    if (!earlier) {
        record.flags = OVERLAY_MODE;
        record.mode = mode;
    }
    errno = ENOMEM;
    return overlay_journal_put(&undo->records, &record, earlier ? earlier->tail : "") < 0 ? -1 : 0;
}

static int make_upper_directory(struct undo *undo, const char *path, mode_t mode)
{
    struct entry entry =
        *path ? entry_in(&undo->upper, path) : (struct entry){undo->layer, OVERLAY_UPPER};
    if (mkdirat(entry.directory, entry.name, mode_permissions(mode) | S_IRWXU) < 0)
        return -1;
    flush_later(entry.directory, ".");
    if (!*path)
        undo->upper.root = openat(undo->layer, OVERLAY_UPPER, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return put_inode(undo, entry, mode);
}

/* Copies a directory and those above it up, as the sentry would. */
static int copy_up(struct undo *undo, const char *path)
{
    if (tree_directory(&undo->upper, path) >= 0)
        return 0;
    struct statx host;
    if ((*path && copy_up(undo, path_directory(path)) < 0) ||
        tree_stat(&undo->host, path, &host) < 0)
        return -1;
    mode_t usual = ACCESSPERMS & ~(S_IWGRP | S_IWOTH);
    return make_upper_directory(undo, path,
                                S_ISDIR(host.stx_mode) ? host.stx_mode : S_IFDIR | usual);
}

static int take_from_host(struct undo *undo, const struct step *step, struct entry upper)
{
    struct entry host = entry_in(&undo->host, step->path);
    struct statx status;
    if (entry_stat(host, &status) < 0)
        return -1;
    /* Through a name that stays on the host, a sandbox could write there. */
    if (status.stx_nlink == 1 &&
        linkat(host.directory, host.name, upper.directory, upper.name, 0) == 0)
        return 0;
    /* A copy gets its name only once it is on disk; see name_copies. */
    struct entry copy = undo_kept_entry(undo, KEPT_UPPER, step);
    return entry_copy(host, copy);
}

static bool wants_entry(struct undo *undo, const struct step *step)
{
    if (!is_undoing(step) || !step->record.mode)
        return false;
    return step->record.flags & STEP_DROP ? !tree_type(&undo->upper, step->path)
                                          : shows_host(undo, step->path);
}

static int return_entry(struct undo *undo, const struct step *step)
{
    const struct step_record *record = &step->record;
    if (*step->path && copy_up(undo, path_directory(step->path)) < 0)
        return -1;
    if (S_ISDIR(record->mode))
        return make_upper_directory(undo, step->path, record->mode);
    struct entry kept = undo_kept_entry(undo, KEPT_UPPER, step);
    if (record->flags & STEP_KEEP_UPPER)
        return 0;
    entry_remove(kept); /* a copy that a kill cut short */
    struct entry upper = entry_in(&undo->upper, step->path);
    flush_later(upper.directory, ".");
    return take_from_host(undo, step, upper);
}

/* Moves in what waits in the record: the guest's own files, and the copies of the host's. */
static int name_copies(struct undo *undo, const struct step *step)
{
    if (S_ISDIR(step->record.mode) || !wants_entry(undo, step))
        return 0;
    return entry_move(undo_kept_entry(undo, KEPT_UPPER, step), entry_in(&undo->upper, step->path));
}

static int return_directory_records(struct undo *undo, const char *path)
{
    while (*path && !overlay_journal_find_lower(&undo->records, path = path_directory(path))) {
        const struct overlay_entry *earlier = overlay_journal_find_lower(&undo->earlier, path);
        if (!earlier || !S_ISDIR(earlier->record.mode))
            continue;
        struct overlay_record lower = earlier->record;
        lower.flags &= ~OVERLAY_HIDDEN;
        if (put_lower(undo, path, lower) < 0)
            return -1;
    }
    return 0;
}

/* After a kill the directory is there already, and its record is not. */
static int return_shut_mode(struct undo *undo, const struct step *step)
{
    struct statx status;
    if (!mode_shuts_owner_out(step->record.mode) ||
        tree_stat(&undo->upper, step->path, &status) < 0 ||
        status.stx_mode != (step->record.mode | S_IRWXU) ||
        overlay_journal_find_inode(&undo->records, &status))
        return 0;
    return put_inode(undo, entry_in(&undo->upper, step->path), step->record.mode);
}

/* A renamed entry's record, like an inode's, comes back with the entry. */
static int return_other_records(struct undo *undo, const struct step *step)
{
    if (return_directory_records(undo, step->path) < 0)
        return -1;
    const char *rest;
    const struct overlay_entry *rename =
        overlay_journal_find_rename(&undo->earlier, step->path, &rest);
    if (rename && overlay_journal_put(&undo->records, &rename->record, rename->tail) < 0)
        return -1;
    struct statx status;
    if (!step->record.mode || tree_stat(&undo->upper, step->path, &status) < 0 || !status.stx_mode)
        return 0;
    return overlay_journal_find_inode(&undo->records, &status)
               ? 0
               : put_inode(undo, entry_in(&undo->upper, step->path), status.stx_mode);
}

/* The lower record that the step's path had, hiding whatever is to be out of the guest's view. */
static struct overlay_record lower_for(struct undo *undo, const struct step *step)
{
    const struct step_record *record = &step->record;
    const struct overlay_entry *earlier = overlay_journal_find_lower(&undo->earlier, step->path);
    struct overlay_record lower = earlier ? earlier->record : record->before;
    bool hidden = !record->mode || is_hidden(&undo->records, step->path) ||
                  (record->before.mode && S_ISDIR(record->mode) != S_ISDIR(record->before.mode));
    if (record->flags & STEP_DROP)
        hidden = record->mode ? lower.flags & OVERLAY_HIDDEN : !tree_type(&undo->upper, step->path);
    lower.flags = (lower.flags & ~OVERLAY_HIDDEN) | (hidden ? OVERLAY_HIDDEN : 0);
    if (!earlier && !(hidden && record->before.mode))
        lower.flags = OVERLAY_FORGET;
    return lower;
}

static void return_base(struct undo *undo, const struct overlay_record *lower)
{
    CLEANUP(tree_forget) struct tree layer;
    tree_start(&layer, undo->layer);
    if (!overlay_record_can_have_base(lower) || !tree_type(&undo->kept, base_path(lower)))
        return;
    mkdirat(undo->layer, OVERLAY_BASE, S_IRWXU);
    entry_move(entry_in(&undo->kept, base_path(lower)), entry_in(&layer, base_path(lower)));
}

static int store_records(struct undo *undo)
{
    if (flush_now() < 0 || records_store(undo->layer, &undo->records) < 0)
        return error_set_errno("update the overlay in", undo->place.directory);
    return 0;
}

/* A unit whose files cannot all come back stays on the host. */
static void fail_with_units(struct intent_log *log, struct step *failed)
{
    undo_fail(failed, text_format("cannot put it back in the overlay: %m"));
    for (size_t i = 0; failed->record.unit && i < log->count; i++) {
        if (log->steps[i].record.unit == failed->record.unit && is_undoing(&log->steps[i]))
            log->steps[i].failure = VERDICT_WAITING;
    }
}

int undo_return_to_layer(struct undo *undo)
{
    struct intent_log *log = &undo->log;
    struct step *const end = log->steps + log->count;
    for (struct step *step = log->steps; step < end; step++) {
        if (wants_entry(undo, step) && return_entry(undo, step) < 0)
            fail_with_units(log, step);
    }
    if (flush_now() < 0)
        return error_set_errno("update the overlay in", undo->place.directory);
    for (struct step *step = log->steps; step < end; step++) {
        if (step->record.mode && name_copies(undo, step) < 0)
            fail_with_units(log, step);
    }
    for (const struct step *step = log->steps; step < end; step++) {
        if (return_shut_mode(undo, step) < 0)
            return error_set_errno("update the sandbox's", step->path);
        if (!is_undoing(step))
            continue;
        struct overlay_record lower = lower_for(undo, step);
        if (put_lower(undo, step->path, lower) < 0 || return_other_records(undo, step) < 0)
            return error_set("out of memory while updating %s", undo->place.directory);
        return_base(undo, &lower);
    }
    return store_records(undo);
}

/* The restored file has a new ctime, and perhaps a new number, and is the base all the same. */
static int follow_restored_file(struct undo *undo, const struct step *step)
{
    const struct overlay_entry *entry = overlay_journal_find_lower(&undo->records, step->path);
    struct statx now;
    if (!entry || !same_host_file(&entry->record, &step->record.before, false) ||
        S_ISDIR(entry->record.mode) || !undo_is_restored(undo, step) ||
        tree_stat(&undo->host, step->path, &now) < 0)
        return 0;
    struct overlay_record lower = overlay_record_for_lower(&now, 0);
    lower.flags = entry->record.flags;
    CLEANUP(tree_forget) struct tree layer;
    tree_start(&layer, undo->layer);
    entry_move(entry_in(&layer, base_path(&entry->record)), entry_in(&layer, base_path(&lower)));
    return put_lower(undo, step->path, lower);
}

/* The host keeps its file after all, so the layer must not share it. */
static int let_go(struct undo *undo, const struct step *step)
{
    struct statx host, upper;
    if (tree_stat(&undo->host, step->path, &host) < 0 ||
        tree_stat(&undo->upper, step->path, &upper) < 0 || !S_ISREG(upper.stx_mode) ||
        host.stx_ino != upper.stx_ino || upper.stx_nlink == 1)
        return 0;
    if (entry_remove(entry_in(&undo->upper, step->path)) < 0)
        return -1;
    return put_lower(undo, step->path, (struct overlay_record){.flags = OVERLAY_FORGET});
}

int undo_settle_layer(struct undo *undo)
{
    const struct intent_log *log = &undo->log;
    for (const struct step *step = log->steps; step < log->steps + log->count; step++) {
        if ((step->record.flags & STEP_UNDOING) && (step->record.flags & STEP_PLACED) &&
            (step->failure ? let_go(undo, step) : follow_restored_file(undo, step)) < 0)
            return error_set_errno("update the sandbox's", step->path);
    }
    return store_records(undo);
}
