/*
 * Swapping the staged entries in. This needs only the log, so it can be done again after a kill.
 *
 * The host is looked at before each swap, and what was displaced is looked at after it: a save that
 * came between the two is swapped back, and is a conflict.
 */
#include "apply.h"

#include <errno.h>
#include <string.h>

#define HOST_HAS_CHANGED "the host has changed it since"

struct commit {
    struct tree *host;
    struct intent_log *log;
    bool *failed_units;
    bool has_failures;
};

/* The step after the last one that moves with this top. */
static struct step *end_of(const struct intent_log *log, struct step *top)
{
    struct step *end = top + 1;
    while (step_swaps(top) && end < log->steps + log->count && path_below(end->path, top->path))
        end++;
    return end;
}

static bool is_top(const struct intent_log *log, const struct step *step)
{
    return (step->record.flags & STEP_APPLY) && step->record.top == step - log->steps;
}

static int swap(struct commit *commit, const struct step *top, bool inward)
{
    const struct step_record *record = &top->record;
    struct entry named = entry_in(commit->host, top->path);
    struct entry slot = {named.directory, step_temporary(commit->log, top)};
    int result = -1;
    if (!step_swaps(top))
        result = tree_set_directory_mode(
            commit->host, top->path, 0,
            mode_permissions(inward ? record->mode : record->before.mode) | S_IRWXU);
    else if (named.directory >= 0 && record->mode && record->before.mode)
        result = entry_swap(slot, named.name);
    else if (named.directory >= 0)
        result = inward == (record->mode != 0) ? entry_move(slot, named) : entry_move(named, slot);
    if (S_ISDIR(record->mode) || S_ISDIR(record->before.mode))
        tree_forget(commit->host);
    return result;
}

static void mark_placed(struct commit *commit, struct step *top, bool placed)
{
    for (struct step *step = top, *end = end_of(commit->log, top); step < end; step++) {
        step->record.flags &= ~STEP_PLACED;
        if (placed && (step->record.flags & STEP_APPLY))
            step->record.flags |= STEP_PLACED;
    }
}

static void fail_top(struct commit *commit, struct step *top, enum verdict failure,
                     const char *reason)
{
    commit->has_failures = true;
    /* If it cannot be taken back it is in, and what it displaced is kept like any other. */
    if (top->record.flags & STEP_PLACED) {
        if (swap(commit, top, false) < 0)
            return;
        top->record.flags |= STEP_TAKEN_BACK;
    }
    mark_placed(commit, top, false);
    for (struct step *step = top, *end = end_of(commit->log, top); step < end; step++) {
        step->failure = failure;
        step->reason = reason;
        commit->failed_units[step->record.unit] = step->record.unit;
    }
}

static void fail_with_errno(struct commit *commit, struct step *top)
{
    if (errno == EEXIST)
        fail_top(commit, top, VERDICT_CONFLICT, "the host has created it too");
    else
        fail_top(commit, top, VERDICT_FAILED, strerror(errno));
}

/* How the entry at path is not the one that the step was to displace, or NULL. */
static const char *host_objection(struct commit *commit, const struct step *step, const char *path,
                                  bool was_renamed)
{
    const struct step_record *record = &step->record;
    if (!host_still_has(commit->host, path, &record->before,
                        was_renamed || (record->flags & STEP_LINKED)))
        return HOST_HAS_CHANGED;
    if (S_ISREG(record->before.mode) && !(record->flags & STEP_FORCED) &&
        file_is_locked(commit->host, path))
        return "a program on the host has it locked";
    return NULL;
}

static const char *check_displaced(struct commit *commit, struct step *top)
{
    size_t expected = 0;
    struct tree_listing found = {0};
    for (struct step *step = top, *end = end_of(commit->log, top); step < end; step++) {
        if (!step->record.before.mode)
            continue;
        const char *slot = step_slot(commit->log, step);
        /* Nobody can open it any more, but a save may have begun. */
        if (S_ISREG(step->record.before.mode))
            file_await_writers(commit->host, slot);
        const char *objection = host_objection(commit, step, slot, step == top);
        if (objection)
            return objection;
        expected += step != top;
        if (S_ISDIR(step->record.before.mode) && tree_list(commit->host, slot, &found) < 0)
            return HOST_HAS_CHANGED;
    }
    return found.count == expected ? NULL : "the host has added to the directory since";
}

static void settle_swapped(struct commit *commit, struct step *top)
{
    mark_placed(commit, top, true);
    const char *objection = step_swaps(top) ? check_displaced(commit, top) : NULL;
    if (objection)
        fail_top(commit, top, VERDICT_CONFLICT, objection);
}

static void put_in(struct commit *commit, struct step *top)
{
    const char *objection =
        top->record.before.mode ? host_objection(commit, top, top->path, false) : NULL;
    if (objection)
        fail_top(commit, top, VERDICT_CONFLICT, objection);
    else if (swap(commit, top, true) < 0)
        fail_with_errno(commit, top);
    else
        settle_swapped(commit, top);
}

/* A directory can hold members of several units, so one failure can lead to the next. */
static void fail_whole_units(struct commit *commit)
{
    const struct intent_log *log = commit->log;
    for (bool spreads = commit->has_failures; spreads;) {
        spreads = false;
        for (size_t i = log->count; i-- > 0;) {
            const struct step *step = &log->steps[i];
            struct step *top = &log->steps[step->record.top];
            if (!(step->record.flags & STEP_APPLY) || step->failure ||
                !commit->failed_units[step->record.unit])
                continue;
            fail_top(commit, top, VERDICT_WAITING, "a change that goes with it did not go in");
            spreads |= top->failure != 0;
        }
    }
}

/* A new name comes before the old one goes. */
static int pass_of(const struct step *step)
{
    return step->record.mode ? 0 : 1;
}

static void commit_the_rest(struct commit *commit)
{
    const struct intent_log *log = commit->log;
    for (int pass = 0; pass <= 1; pass++) {
        fail_whole_units(commit);
        for (struct step *step = log->steps; step < log->steps + log->count; step++) {
            if (is_top(log, step) && pass_of(step) == pass && !step->failure &&
                !(step->record.flags & STEP_PLACED) && !commit->failed_units[step->record.unit])
                put_in(commit, step);
        }
    }
    fail_whole_units(commit);
}

void apply_commit(struct tree *host, struct intent_log *log)
{
    commit_the_rest(&(struct commit){host, log, allocate(log->count + 1, sizeof(bool)), false});
}

/* The slot holds the staged entry before the swap, and what was displaced after it. */
static void find_progress(struct commit *commit, struct step *top)
{
    const struct step_record *record = &top->record;
    struct entry named = entry_in(commit->host, top->path);
    struct entry slot = {named.directory, step_temporary(commit->log, top)};
    entry_recover_swap(slot, named.name);
    struct statx in_slot, in_place;
    if (entry_stat(slot, &in_slot) < 0 || entry_stat(named, &in_place) < 0) {
        fail_with_errno(commit, top);
    } else if (in_slot.stx_mode) {
        if (!record->mode || in_slot.stx_ino != record->after.inode)
            settle_swapped(commit, top);
    } else if (record->mode && in_place.stx_mode && in_place.stx_ino == record->after.inode) {
        mark_placed(commit, top, true);
    } else if (record->mode) {
        fail_top(commit, top, VERDICT_CONFLICT, HOST_HAS_CHANGED);
    }
}

void apply_recommit(struct tree *host, struct intent_log *log, bool take_back)
{
    struct commit commit = {host, log, allocate(log->count + 1, sizeof(bool)), false};
    for (struct step *step = log->steps; step < log->steps + log->count; step++) {
        if (!is_top(log, step))
            continue;
        mark_placed(&commit, step, false);
        if (step_swaps(step))
            find_progress(&commit, step);
        if (take_back && !step->failure)
            fail_top(&commit, step, VERDICT_WAITING, "the apply was abandoned");
    }
    commit_the_rest(&commit);
}
