/* interpose undo. */
#include "command.h"
#include "sentry/host/store/recovery.h"
#include "sentry/host/store/review_git.h"

#include "sentry/host/review/changes/summary.h"
#include "sentry/host/review/files/flush.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#define REFUSALS_SHOWN_MAX 20
#define RESTORED_NAMES_MAX 100

struct report {
    const char *action;
    const char *name; /* of the overlay that has the changes now */
    struct strings undone;
    struct strings refused; /* as JSON objects */
};

static bool has_changes(const struct review *review)
{
    struct summary summary = {0};
    return review_summarize(review, &summary) < 0 || summary.damaged || summary_describe(&summary);
}

static const char *restore_beside(const struct store *store, struct entry kept)
{
    for (int number = 1; number <= RESTORED_NAMES_MAX; number++) {
        const char *name = text_format("%.48s-restored%s", store->name,
                                       number > 1 ? text_format("-%d", number) : "");
        if (entry_move(kept, (struct entry){AT_FDCWD, path_join(path_parent(store->path), name)}) ==
            0)
            return name;
        if (errno != EEXIST)
            break;
    }
    fail("cannot bring back %s: %m", kept.name);
}

/* Locking has made an overlay if there was none. One in which a sandbox ran has a home to keep. */
static void restore_in_place(struct store *store, struct entry kept,
                             const struct undo_record *record)
{
    struct entry present = {AT_FDCWD, store->path};
    bool was_used = directory_names(store->layers).count;
    if (!was_used)
        store_drop(store);
    if ((was_used &&
         entry_move(present, (struct entry){AT_FDCWD, path_join(record->path, "replaced")}) < 0) ||
        entry_move(kept, present) < 0)
        fail("cannot bring back %s: %m", kept.name);
}

static void restore_overlay(struct review *review, const struct undo_record *record,
                            struct report *report)
{
    struct entry kept = {AT_FDCWD, path_join(record->path, UNDO_OVERLAY)};
    if (has_changes(review))
        report->name = restore_beside(&review->store, kept);
    else
        restore_in_place(&review->store, kept, record);
    flush_later(AT_FDCWD, path_parent(review->store.path));
    flush_later(AT_FDCWD, record->path);
    if (flush_now() < 0)
        fail("cannot write out %s: %m", review->store.path);
    undo_store_set_aside(record);
    if (text_equal(report->name, review->store.name))
        notice("undid the discard: the overlay is back, with its private home");
    else
        notice(
            "the overlay has newer changes, so the discarded one is back beside it: use --name %s",
            report->name);
}

static void add_refusal(struct report *report, struct undo *undo, const struct step *step,
                        const char *path)
{
    const char *side = step->record.flags & STEP_PLACED ? KEPT_HOST : KEPT_UPPER;
    struct entry kept = undo_kept_entry(undo, side, step);
    const char *copy =
        entry_exists(kept) ? text_format("%s/%s/%s", undo->place.kept, side, kept.name) : NULL;
    const char *reason = step->reason ? step->reason : "it goes together with another that is not";
    if (step->reason && report->refused.count < REFUSALS_SHOWN_MAX)
        notice("not undone: %s (%s)%s", path, reason,
               copy ? text_format("; the earlier version is %s", copy) : "");
    strings_add(&report->refused,
                text_format("{\"path\": %s, \"reason\": %s, \"kept\": %s}", text_json(path),
                            text_json(reason), copy ? text_json(copy) : "null"));
}

static const char *path_of(const struct undo *undo, const struct step *step)
{
    return undo->place.is_git ? path_join(undo->place.host, step->path) : step->path;
}

static void add_outcomes(struct report *report, struct undo *undo)
{
    for (size_t i = 0; i < undo->log.count; i++) {
        const struct step *step = &undo->log.steps[i];
        bool holds_next = i + 1 < undo->log.count && path_below(step[1].path, step->path);
        if (step->failure && (step->reason || !holds_next))
            add_refusal(report, undo, step, path_of(undo, step));
        else if (step->is_due && !step->failure && !holds_next)
            strings_add(&report->undone, path_of(undo, step));
    }
}

static void reverse_steps(struct review *review, struct undo_record record, struct report *report)
{
    CLEANUP(reversal_close) struct reversal reversal;
    reversal_open(&reversal, review, record);
    /* Without the commits, taking their files back would leave them undone in the working tree. */
    if (reversal.git_refusal) {
        notice("nothing was undone: %s", reversal.git_refusal);
        strings_add(&report->refused,
                    text_format("{\"path\": \".git\", \"reason\": %s, \"kept\": null}",
                                text_json(reversal.git_refusal)));
        return;
    }
    if (path_is_directory(review_git_kept(record.path)))
        strings_add(&report->undone, ".git");
    reversal_check(&reversal);
    reversal_perform(&reversal, review);
    for (size_t i = 0; i < reversal.count; i++)
        add_outcomes(report, &reversal.layers[i]);
    const char *left =
        report->refused.count ? text_format("; %zu not undone", report->refused.count) : "";
    if (report->undone.count)
        notice("undid the %s: %s back in the overlay (%s)%s", record.action,
               count_of(report->undone.count, "change"), summary_name_some(&report->undone), left);
}

static bool can_undo_any(struct review *review, struct undo_record record)
{
    CLEANUP(reversal_close) struct reversal reversal;
    reversal_open(&reversal, review, record);
    if (reversal.git_refusal)
        return false;
    reversal_check(&reversal);
    bool any = path_is_directory(review_git_kept(record.path));
    for (size_t i = 0; i < reversal.count; i++) {
        for (size_t j = 0; j < reversal.layers[i].log.count; j++)
            any |= (reversal.layers[i].log.steps[j].record.flags & STEP_UNDOING) != 0;
    }
    return any;
}

/* What has been refused, and would be again, must not keep the user from older work. */
static struct undo_record choose_record(struct review *review)
{
    struct undo_record record = undo_store_last(&review->store);
    while (record.path && undo_store_was_refused(&record)) {
        struct undo_record older = undo_store_before(&review->store, record.path);
        if (!older.path || can_undo_any(review, record))
            break;
        record = older;
    }
    return record;
}

static void print_json(const struct report *report, uint64_t freed)
{
    struct strings undone = {0};
    for (size_t i = 0; i < report->undone.count; i++)
        strings_add(&undone, text_json(report->undone.items[i]));
    printf("{\"action\": %s, \"name\": %s, \"undone\": [%s], \"refused\": [%s], \"freed\": %lu}\n",
           report->action ? text_json(report->action) : "null", text_json(report->name),
           strings_join(&undone, ", "), strings_join(&report->refused, ", "), freed);
}

/* Returns the exit status. */
static int undo_last(struct review *review, struct report *report)
{
    bool was_undoing = undo_store_marked(&review->store).path;
    bool was_interrupted = review_is_interrupted(review);
    bool has_new_record = review_finish_interrupted(review, NULL);
    if (was_interrupted && !was_undoing && !has_new_record)
        notice("the last command was interrupted before it changed anything");
    if (was_interrupted && !has_new_record)
        return 0;
    struct undo_record record = choose_record(review);
    report->action = record.action;
    if (!record.path)
        notice("nothing to undo");
    else if (path_is_directory(path_join(record.path, UNDO_OVERLAY)))
        restore_overlay(review, &record, report);
    else
        reverse_steps(review, record, report);
    if (report->refused.count) {
        undo_store_note_refusal(&record);
        struct undo_record older = undo_store_before(&review->store, record.path);
        if (older.path)
            notice("another undo leaves that, and takes back the %s before it", older.action);
    }
    return !record.path || report->refused.count;
}

int command_undo(struct settings *settings)
{
    signal(SIGXFSZ, SIG_IGN);
    struct review review = review_find_discarded(settings);
    struct report report = {.name = review.store.name};
    bool forgets = settings_has(settings, OPTION_FORGET);
    bool has_work =
        store_exists(&review.store) || (!forgets && undo_store_last(&review.store).path);
    if (has_work)
        review_lock(&review);
    int status = !forgets;
    uint64_t freed = 0;
    if (forgets) {
        if (has_work)
            review_finish_interrupted(&review, NULL);
        freed = undo_store_forget(&review.store);
        notice("freed %s; nothing can be undone now", text_size(freed));
    } else if (has_work) {
        status = undo_last(&review, &report);
    } else {
        notice("nothing to undo");
    }
    undo_store_expire();
    if (settings_has(settings, OPTION_JSON))
        print_json(&report, freed);
    return status;
}
