/*
 * Emptying the slots once every step has its outcome. What apply staged and did not use is removed.
 * Everything else was the host's, and is moved to where undo finds it.
 */
#include "apply.h"

#include "sentry/host/review/files/flush.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

struct clearing {
    struct tree *host;
    const struct intent_log *log;
    const char *kept_path;
    int kept;
    bool incomplete;
    struct overlay_record *copied; /* for each step, what was in its slot when that was copied */
};

static bool is_unused(const struct step *step, const struct statx *status)
{
    return !(step->record.flags & STEP_PLACED) && status->stx_ino == step->record.after.inode &&
           step_left(step, status);
}

/* A copy that is there already may be one that a kill cut short. */
static int copy_out(struct entry slot, struct entry kept)
{
    entry_remove(kept);
    return entry_copy(slot, kept);
}

/* Returns whether the slot's entry may be removed, once the batch is on disk. */
static bool keep(struct clearing *clearing, const struct step *step, struct entry slot, mode_t type)
{
    struct entry kept = {clearing->kept, step_number(clearing->log, step)};
    bool placed = step->record.flags & STEP_PLACED;
    bool moved = !S_ISDIR(type) && entry_move(slot, kept) == 0;
    bool safe = moved || copy_out(slot, kept) == 0;
    clearing->incomplete |= !safe;
    if (!placed)
        notice("the host wrote to %s while apply took it back; that version is in %s", step->path,
               safe ? path_join(clearing->kept_path, kept.name) : step_slot(clearing->log, step));
    return !moved && (safe || placed);
}

static void empty_slot(struct clearing *clearing, const struct step *step)
{
    struct entry slot = entry_in(clearing->host, step_slot(clearing->log, step));
    struct statx status;
    if (entry_stat(slot, &status) < 0 || !status.stx_mode)
        return;
    if (is_unused(step, &status) || keep(clearing, step, slot, status.stx_mode))
        clearing->copied[step - clearing->log->steps] = overlay_record_for_lower(&status, 0);
}

static void remove_from_slot(struct clearing *clearing, const struct step *step,
                             const struct overlay_record *copied)
{
    const char *path = step_slot(clearing->log, step);
    /* A program that has the old file open can still write to it. */
    bool unchanged = host_still_has(clearing->host, path, copied, true);
    if (!unchanged || entry_remove(entry_in(clearing->host, path)) < 0)
        notice("the host's earlier %s is left as %s: %s", step->path, path,
               unchanged ? strerror(errno) : "a program is still writing to it");
}

int apply_clear_slots(struct tree *host, const struct intent_log *log, const char *kept)
{
    const char *path = path_join(kept, KEPT_HOST);
    CLOSED int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct clearing clearing = {host, log, path, directory,
                                .copied = allocate(log->count, sizeof *clearing.copied)};
    for (const struct step *step = log->steps; step < log->steps + log->count; step++) {
        bool slot_is_empty = (step->record.flags & STEP_PLACED) && !step->record.before.mode;
        if (step_swaps(step) && !slot_is_empty)
            empty_slot(&clearing, step);
    }
    if (flush_now() < 0)
        return error_set_errno("write out", path);
    for (size_t i = log->count; i-- > 0;) {
        if (clearing.copied[i].mode)
            remove_from_slot(&clearing, &log->steps[i], &clearing.copied[i]);
    }
    return clearing.incomplete;
}
