/* See apply.h. This file has the order of the stages, and where each is synced. */
#include "apply.h"

#include "intent_log_1.h"
#include "plan.h"
#include "sentry/host/review/files/flush.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static void merge_keys(struct change *change)
{
    const struct key_changes *keys = change->keys;
    struct strings taken = plan_keys(keys);
    BUFFER(merged);
    if (git_settings_merge(&keys->host, &keys->guest, &taken, &merged) < 0) {
        change->verdict = VERDICT_FAILED;
        change->reason = error_message();
        return;
    }
    change->content = buffer_keep(&merged);
    change->mode = change->host.mode ? change->host.mode : change->mode;
    change->partial = plan_remaining_keys(keys) != VERDICT_DONE;
    change->host_is_base = !keys->host_changed;
}

/* On a full disk there is less to undo from, which undo finds out for itself. */
static void prepare_kept(const struct changes *set)
{
    const char *kept = set->place.kept;
    if (directory_create(path_join(kept, KEPT_HOST)) < 0 ||
        directory_create(path_join(kept, KEPT_UPPER)) < 0)
        return;
    CLOSED int directory = open(kept, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (linkat(set->layer, OVERLAY_JOURNAL, directory, OVERLAY_JOURNAL, 0) < 0)
        entry_copy((struct entry){set->layer, OVERLAY_JOURNAL},
                   (struct entry){directory, OVERLAY_JOURNAL});
    flush_later(directory, ".");
    flush_later(directory, "..");
}

int apply_begin(struct changes *set, struct intent_log *log, enum intent_phase phase)
{
    CHANGES_FOR_EACH(change, set) {
        if (change->keys && change->verdict == VERDICT_APPROVED)
            merge_keys(change);
    }
    *log = intent_log_from_plan(set, phase);
    if (!log->count)
        return 0;
    prepare_kept(set);
    return intent_log_create(log, &set->place);
}

/* What a directory's mode is to be in the end, or 0 if the host's entry is not ours to change. */
static mode_t final_mode(const struct step *step)
{
    mode_t mode = step->record.flags & STEP_PLACED ? step->record.mode : step->record.before.mode;
    return (step->record.flags & STEP_SET_MODE) && S_ISDIR(mode) ? mode : 0;
}

/* A directory that cannot be opened up shows itself in the steps that then fail. */
static void open_directories(struct tree *host, const struct intent_log *log)
{
    for (const struct step *step = log->steps; step < log->steps + log->count; step++) {
        if (final_mode(step))
            tree_set_directory_mode(host, step->path, ALLPERMS, S_IRWXU);
    }
}

static void close_directories(struct tree *host, const struct intent_log *log)
{
    for (size_t i = log->count; i-- > 0;) {
        const struct step *step = &log->steps[i];
        if (final_mode(step))
            tree_set_directory_mode(host, step->path, 0, mode_permissions(final_mode(step)));
    }
}

/* Whether apply itself is all that has altered the host's entry, for a change that stays. */
static bool excuses(struct changes *set, const struct step *step, const struct change *change)
{
    struct statx now;
    if (step->record.flags & STEP_PLACED)
        return (step->record.flags & STEP_REBASES) &&
               tree_stat(&set->host, step->path, &now) == 0 && step_left(step, &now);
    return (step->record.flags & STEP_TAKEN_BACK) && change->base &&
           same_host_file(change->base, &step->record.before, false) &&
           host_still_has(&set->host, step->path, change->base, true);
}

static void conclude(struct changes *set, const struct step *step, struct change *change)
{
    uint32_t flags = step->record.flags;
    change->base_is_stale = excuses(set, step, change);
    if (step->failure) {
        change->verdict = step->failure;
        *(step->failure == VERDICT_CONFLICT ? &change->conflict : &change->reason) = step->reason;
    } else if ((flags & STEP_PLACED) && (flags & STEP_PARTIAL)) {
        change->verdict = change->keys ? plan_remaining_keys(change->keys) : VERDICT_UNSELECTED;
    } else if (flags & (STEP_PLACED | STEP_DROP)) {
        change->verdict = VERDICT_DONE;
    }
}

/* Removing one name of a host file moves the ctime of its others, which is no edit. */
static void excuse_linked_files(struct changes *set)
{
    CHANGES_FOR_EACH(change, set) {
        if (change->verdict != VERDICT_DONE && change->base && change->host_links > 1 &&
            !S_ISDIR(change->host.mode) && same_host_file(change->base, &change->host, false))
            change->base_is_stale |= host_still_has(&set->host, change->path, &change->host, true);
    }
}

static void keep_upper_files(struct changes *set, const struct intent_log *log)
{
    CLOSED int kept = open(path_join(set->place.kept, KEPT_UPPER), O_PATH | O_CLOEXEC);
    for (const struct step *step = log->steps; step < log->steps + log->count; step++) {
        const struct step_record *record = &step->record;
        if ((record->flags & STEP_KEEP_UPPER) && (record->flags & (STEP_PLACED | STEP_DROP)) &&
            record->mode && !S_ISDIR(record->mode))
            entry_move(entry_in(&set->upper, step->path),
                       (struct entry){kept, step_number(log, step)});
    }
}

/* The host's half of tidying up. Returns as apply_clear_slots. */
static int leave_host(struct tree *host, const struct intent_log *log, const char *kept)
{
    int result = apply_clear_slots(host, log, kept);
    close_directories(host, log);
    return result;
}

/* The layer's half. The log goes last: until upper/ has let go, the host shares files with it. */
static int leave_layer(struct changes *set, const struct intent_log *log, bool can_undo)
{
    bool did_something = false;
    for (const struct step *step = log->steps; step < log->steps + log->count; step++) {
        struct change *change = changes_find(set, step->path);
        if (change)
            conclude(set, step, change);
        did_something |= (step->record.flags & (STEP_PLACED | STEP_DROP)) != 0;
    }
    excuse_linked_files(set);
    keep_upper_files(set, log);
    int overwritten = changes_prune(set);
    if (overwritten < 0)
        return -1;
    if (!can_undo)
        notice("%s could not take all of the host's earlier files, so undo cannot bring them "
               "back; is its disk full?",
               set->place.kept);
    return log->count ? intent_log_retire(&set->place, did_something && !overwritten) : 0;
}

int apply_finish(struct changes *set, struct intent_log *log, apply_progress *progress)
{
    if (log->count && log->header.phase == PHASE_STAGING) {
        open_directories(&set->host, log);
        mode_t previous = umask(0);
        apply_stage(set, log, progress);
        umask(previous);
        if (intent_log_advance(log, PHASE_COMMITTING) < 0)
            return -1;
        apply_commit(&set->host, log);
        if (intent_log_advance(log, PHASE_PLACED) < 0)
            return -1;
    }
    int incomplete = leave_host(&set->host, log, set->place.kept);
    return incomplete < 0 ? -1 : leave_layer(set, log, !incomplete);
}

static int drop_staged(struct tree *host, const struct intent_log *log,
                       const struct layer_place *place)
{
    for (const struct step *step = log->steps; step < log->steps + log->count; step++) {
        int parent = tree_parent(host, step->path);
        if (parent >= 0 && tree_remove(parent, step_temporary(log, step)) < 0)
            return -1;
        flush_later(parent, ".");
    }
    close_directories(host, log);
    if (flush_now() < 0)
        return error_set_errno("write out", place->host);
    return intent_log_retire(place, false);
}

static int recover(const struct layer_place *place, bool take_back)
{
    CLEANUP(intent_log_close) struct intent_log log;
    if (intent_log_open(&log, place->intent_log) < 0)
        return -1;
    CLEANUP(tree_close) struct tree host;
    tree_start(&host, open(place->host, O_PATH | O_DIRECTORY | O_CLOEXEC));
    open_directories(&host, &log);
    if (log.header.phase == PHASE_STAGING)
        return drop_staged(&host, &log, place);
    if (log.header.phase == PHASE_COMMITTING) {
        apply_recommit(&host, &log, take_back);
        if (intent_log_advance(&log, PHASE_PLACED) < 0)
            return -1;
    }
    int incomplete = leave_host(&host, &log, place->kept);
    if (incomplete < 0)
        return -1;
    CLEANUP(changes_close) struct changes set;
    return changes_open(&set, place, SCAN_WHOLE) < 0 ? -1 : leave_layer(&set, &log, !incomplete);
}

static int apply_anew(const struct intent_log_1 *old, const struct layer_place *place,
                      apply_progress *progress)
{
    CLEANUP(changes_close) struct changes set;
    if (changes_open(&set, place, SCAN_WHOLE) < 0)
        return -1;
    intent_log_1_to_plan(old, &set);
    /* What the old apply placed must leave the layer while a log still keeps sandboxes out. */
    CLEANUP(intent_log_close) struct intent_log log = {.file = -1};
    if (changes_prune(&set) < 0 || intent_log_retire(place, false) < 0)
        return -1;
    changes_close(&set);
    if (changes_open(&set, place, SCAN_WHOLE) < 0)
        return -1;
    intent_log_1_to_plan(old, &set);
    plan_settle(&set);
    return apply_begin(&set, &log, PHASE_STAGING) < 0 ? -1 : apply_finish(&set, &log, progress);
}

int apply_resume(const struct layer_place *place, apply_progress *progress)
{
    struct intent_log_1 old;
    int is_old = intent_log_1_recover(&old, place);
    if (is_old)
        return is_old < 0 ? -1 : apply_anew(&old, place, progress);
    return recover(place, false);
}

int apply_abandon(const struct layer_place *place)
{
    struct intent_log_1 old;
    int is_old = intent_log_1_recover(&old, place);
    return is_old ? MIN(is_old, 0) : recover(place, true);
}
