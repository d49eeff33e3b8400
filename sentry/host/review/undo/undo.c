/* See undo.h. This file has the check, and the order of the stages. */
#include "undo.h"

#include "sentry/host/review/changes/records.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define DIRECTORY_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

int undo_open(struct undo *undo, const struct layer_place *place)
{
    *undo = (struct undo){.place = *place, .log.file = -1};
    tree_start(&undo->host, open(place->host, DIRECTORY_FLAGS));
    tree_start(&undo->kept, open(place->kept, DIRECTORY_FLAGS));
    undo->layer = open(place->directory, DIRECTORY_FLAGS);
    tree_start(&undo->upper, openat(undo->layer, OVERLAY_UPPER, DIRECTORY_FLAGS));
    if (!tree_type(&undo->kept, KEPT_STEPS))
        return 0;
    if (intent_log_open(&undo->log, path_join(place->kept, KEPT_STEPS)) < 0)
        return -1;
    if (undo->host.root < 0 || undo->layer < 0)
        return error_set("cannot open %s and its layer %s", place->host, place->directory);
    if (records_load(undo->layer, &undo->records) < 0 ||
        records_load(undo->kept.root, &undo->earlier) < 0)
        return error_set("the journal in %s is damaged; interpose diff says more",
                         place->directory);
    return 0;
}

void undo_close(struct undo *undo)
{
    intent_log_close(&undo->log);
    tree_close(&undo->host);
    tree_close(&undo->upper);
    tree_close(&undo->kept);
    close_if_open(&undo->layer);
    overlay_journal_release(&undo->records);
    overlay_journal_release(&undo->earlier);
}

bool undo_is_open(const struct step *step)
{
    return (step->record.flags & (STEP_PLACED | STEP_DROP)) && !(step->record.flags & STEP_UNDONE);
}

struct entry undo_kept_entry(struct undo *undo, const char *side, const struct step *step)
{
    return (struct entry){tree_directory(&undo->kept, side), step_number(&undo->log, step)};
}

void undo_fail(struct step *step, const char *reason)
{
    step->failure = VERDICT_CONFLICT;
    step->reason = reason;
}

static bool is_after(struct statx_timestamp time, struct timespec other)
{
    return time.tv_sec != other.tv_sec ? time.tv_sec > other.tv_sec : time.tv_nsec > other.tv_nsec;
}

static const char *check_placed(struct undo *undo, struct step *step, struct timespec settled)
{
    struct step_record *record = &step->record;
    struct statx now;
    if (tree_stat(&undo->host, step->path, &now) < 0 || !step_left(step, &now) ||
        (record->mode && !S_ISDIR(record->mode) && is_after(now.stx_ctime, settled)))
        return "the host has changed it since";
    if (!step_swaps(step) && mode_permissions(now.stx_mode) != mode_permissions(record->mode))
        return "the host has changed its mode since";
    if (S_ISREG(record->mode) && file_is_locked(&undo->host, step->path))
        return "a program on the host has it locked";
    if (step_swaps(step) && record->before.mode && !S_ISDIR(record->before.mode) &&
        !entry_exists(undo_kept_entry(undo, KEPT_HOST, step)))
        return "the host's earlier file could not be kept";
    /* A log that the host has begun since belongs to the applied database. */
    const char *log = text_format("%s-wal", step->path);
    if (S_ISREG(record->mode) && record->before.mode && !record->unit &&
        tree_type(&undo->host, log))
        return "the host has written to the database since";
    record->after.inode = now.stx_ino;
    return NULL;
}

static const char *check_dropped(struct undo *undo, const struct step *step)
{
    const struct step_record *record = &step->record;
    mode_t now = tree_type(&undo->upper, step->path);
    if (now && !(S_ISDIR(now) && S_ISDIR(record->mode ? record->mode : record->before.mode)))
        return "the sandbox has changed it since";
    return NULL;
}

void undo_check(struct undo *undo, struct timespec settled)
{
    struct intent_log *log = &undo->log;
    bool *refused_units = allocate(log->count + 1, sizeof *refused_units);
    for (struct step *step = log->steps; step < log->steps + log->count; step++) {
        struct step_record *record = &step->record;
        struct statx now;
        /* A directory that apply only passed through is to end as it is now. */
        if (!(record->flags & STEP_PLACED) && (record->flags & STEP_SET_MODE) &&
            tree_stat(&undo->host, step->path, &now) == 0)
            record->before.mode = now.stx_mode;
        step->is_due = undo_is_open(step);
        if (!step->is_due)
            continue;
        const char *reason = record->flags & STEP_PLACED ? check_placed(undo, step, settled)
                                                         : check_dropped(undo, step);
        if (reason)
            undo_fail(step, reason);
        refused_units[record->unit] |= reason && record->unit;
    }
    for (struct step *step = log->steps; step < log->steps + log->count; step++) {
        step->record.flags &= ~STEP_UNDOING;
        if (!undo_is_open(step) || step->failure)
            continue;
        if (refused_units[step->record.unit])
            step->failure = VERDICT_WAITING;
        else
            step->record.flags |= STEP_UNDOING;
    }
}

int undo_begin(struct undo *undo)
{
    return undo->log.count ? intent_log_advance(&undo->log, undo->log.header.phase) : 0;
}

int undo_perform(struct undo *undo)
{
    if (!undo->log.count)
        return 0;
    mode_t previous = umask(0);
    bool failed = undo_return_to_layer(undo) < 0 || undo_restore_host(undo) < 0 ||
                  undo_settle_layer(undo) < 0;
    umask(previous);
    if (failed)
        return -1;
    for (struct step *step = undo->log.steps; step < undo->log.steps + undo->log.count; step++) {
        if ((step->record.flags & STEP_UNDOING) && !step->failure)
            step->record.flags |= STEP_UNDONE;
        step->record.flags &= ~STEP_UNDOING;
    }
    return undo_begin(undo);
}
