/*
 * interpose apply. It holds the overlay's lock from before the first look to after the last step,
 * so no sandbox can change what was shown or judged.
 */
#include "command.h"
#include "sentry/host/git/out/deliver.h"
#include "sentry/host/git/out/report.h"
#include "sentry/host/store/recovery.h"
#include "sentry/host/store/review_git.h"

#include "ask.h"
#include "sentry/host/review/apply/plan.h"
#include "sentry/host/review/merge/merge.h"
#include "sentry/host/review/refine.h"

#include <signal.h>
#include <unistd.h>

#define PROGRESS_INTERVAL_MILLISECONDS 250
#define PROGRESS_STEPS 64 /* between looks at the clock */

static bool progress_is_shown;

static void show_progress(size_t done, size_t total)
{
    static long next;
    if (done % PROGRESS_STEPS != 1)
        return;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (milliseconds < next)
        return;
    if (next && isatty(STDERR_FILENO)) {
        fprintf(stderr, "\rinterpose: applying %zu of %zu", done, total);
        progress_is_shown = true;
    }
    next = milliseconds + PROGRESS_INTERVAL_MILLISECONDS;
}

static void end_progress(int result)
{
    if (progress_is_shown)
        fputs("\r\033[K", stderr);
    progress_is_shown = false;
    if (result < 0)
        fail("%s; nothing is lost, and the next apply goes on from here", error_message());
}

static void finish_interrupted(struct review *review)
{
    bool was_applying = review_is_interrupted(review) && !undo_store_marked(&review->store).path;
    bool has_applied = review_finish_interrupted(review, show_progress);
    end_progress(0);
    if (was_applying && has_applied)
        notice("finished an apply that was interrupted");
}

static void resolve(struct changes *set, const struct strings *paths,
                    int (*resolver)(struct changes *set, struct change *change))
{
    CHANGES_FOR_EACH(change, set) {
        if (change->verdict != VERDICT_CONFLICT || !selection_covers(paths, change->path))
            continue;
        if (resolver(set, change) < 0) {
            notice("%s", error_message());
            continue;
        }
        change->verdict = VERDICT_APPROVED;
        if (resolver == merge_with_markers)
            notice("%s gets conflict markers; edit it to resolve them", change->path);
    }
}

static struct strings paths_of(const struct review *review, size_t layer,
                               const struct settings *settings, enum option_id option)
{
    struct strings given = settings_texts(settings, option);
    return review_paths(review, layer, &given);
}

static void decide_layer(struct review *review, size_t layer, const struct settings *settings)
{
    struct changes *set = &review->sets[layer];
    struct choices choices = {review_selection(review, layer, &settings->operands),
                              paths_of(review, layer, settings, OPTION_ALLOW_RISKY),
                              paths_of(review, layer, settings, OPTION_OVERWRITE)};
    struct strings marked = paths_of(review, layer, settings, OPTION_MARKERS);
    struct strings for_tool = paths_of(review, layer, settings, OPTION_MERGE_TOOL);
    for (size_t i = 0; i < marked.count + for_tool.count; i++)
        strings_add(&choices.selected,
                    i < marked.count ? marked.items[i] : for_tool.items[i - marked.count]);
    changes_merge(set, &choices.overwrite);
    changes_refine(set);
    plan_decide(set, &choices);
}

static void resolve_layer(struct review *review, size_t layer, const struct settings *settings)
{
    struct strings marked = paths_of(review, layer, settings, OPTION_MARKERS);
    struct strings for_tool = paths_of(review, layer, settings, OPTION_MERGE_TOOL);
    resolve(&review->sets[layer], &for_tool, merge_with_tool);
    resolve(&review->sets[layer], &marked, merge_with_markers);
}

static struct incoming *decide(struct review *review, const struct settings *settings, bool resumed)
{
    struct strings risky = settings_texts(settings, OPTION_ALLOW_RISKY);
    const char *unmatched = review_first_unmatched(review, &settings->operands);
    if (unmatched && !resumed)
        fail("the overlay has no change at %s; %s --stat lists them", unmatched,
             review_command(review, "diff"));
    unmatched = review_first_unmatched(review, &risky);
    if (unmatched && !resumed && !review_git_has_moved(review))
        notice("--allow-risky %s matches no change", unmatched);
    for (size_t i = 0; i < review->count; i++)
        decide_layer(review, i, settings);
    struct git_choices choices = review_git_choices(review, settings);
    choices.rebase = merge_from_base;
    struct incoming *incoming = incoming_review(review->git, &review->sets[0], &choices);
    for (size_t i = 0; i < review->count; i++)
        resolve_layer(review, i, settings);
    return incoming;
}

/* Returns how many changes were turned down. What cannot go in anyway is not asked about. */
static size_t ask_about_all(struct review *review, struct incoming *incoming)
{
    for (size_t i = 0; i < review->count; i++)
        plan_settle(&review->sets[i]);
    struct rows rows = rows_build(review->sets, review->count, true);
    return ask_about_changes(&rows, incoming);
}

static void carry_out(struct review *review, struct incoming *incoming)
{
    struct delivery delivery;
    if (delivery_plan(incoming, &delivery) < 0)
        fail("%s; nothing was applied", error_message());
    struct intent_log logs[REVIEW_LAYERS_MAX];
    bool has_placed = false;
    undo_store_begin(&review->store, ACTION_APPLY);
    for (size_t i = 0; i < review->count; i++) {
        plan_settle(&review->sets[i]);
        if (apply_begin(&review->sets[i], &logs[i], PHASE_STAGING) < 0)
            fail("%s; nothing was applied", error_message());
    }
    for (size_t i = 0; i < review->count; i++) {
        end_progress(apply_finish(&review->sets[i], &logs[i], show_progress));
        for (size_t j = 0; j < logs[i].count; j++)
            has_placed |= (logs[i].steps[j].record.flags & STEP_PLACED) != 0;
        intent_log_close(&logs[i]);
    }
    end_progress(
        delivery_carry_out(&delivery, review_git_kept(undo_store_pending(&review->store))));
    if (!undo_store_commit(&review->store) && has_placed)
        notice("the disk that holds the overlay is too full to keep what undo needs");
    undo_store_expire();
    if (delivery.displaced.count && !incoming->failure)
        notice("both sides staged %s; the version that gave way is in the commit " GIT_KEEPING_REF,
               summary_name_some(&delivery.displaced));
}

static void report(struct review *review, const struct rows *remaining,
                   const struct incoming *incoming, size_t declined, bool resumed)
{
    const struct output output = {stderr, true, colour_wanted(STDERR_FILENO)};
    rows_print(&output, "", remaining, SECTION_TOTAL, false);
    incoming_print(&output, "", incoming, true);
    size_t applied = 0;
    size_t merged = 0;
    size_t left = declined;
    bool history = false;
    ITEMS_FOR_EACH(item, incoming) {
        history |= item->verdict == VERDICT_DONE && !text_equal(item->before, item->after);
        history |= item->verdict == VERDICT_DONE && item->kind == ITEM_INDEX;
        left += item->verdict != VERDICT_DONE && item->verdict != VERDICT_UNSELECTED;
    }
    left += incoming->failure != NULL;
    for (size_t i = 0; i < remaining->count; i++)
        left += remaining->items[i].count;
    for (size_t i = 0; i < review->count; i++) {
        CHANGES_FOR_EACH(change, &review->sets[i]) {
            bool in_part = change->partial && change->verdict == VERDICT_UNSELECTED;
            if ((change->verdict != VERDICT_DONE && !in_part) || !change_is_listed(change))
                continue;
            merged += change->merged;
            bool is_history =
                change->git_directory && change->risk.level == RISK_NONE && !change->keys;
            history |= is_history;
            applied += !is_history && !change_shown_as_rename(change);
        }
    }
    if (!applied && !history && !left)
        notice(resumed ? "nothing more to apply" : "nothing to apply");
    else
        notice("applied %s%s%s%s", count_of(applied, "change"),
               merged ? text_format(", %zu merged with the host's edits", merged) : "",
               history ? ", and those to git" : "",
               left ? text_format("; %zu left in the overlay", left) : "");
    incoming_advise(incoming);
}

int command_apply(struct settings *settings)
{
    bool interactive = settings_has(settings, OPTION_INTERACTIVE);
    if (interactive && (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)))
        fail("apply -i needs a terminal; without one, name the paths to apply");
    signal(SIGXFSZ, SIG_IGN); /* so that a file over the user's limit fails alone */
    CLEANUP(review_close) struct review review = review_find(settings);
    bool exists = store_exists(&review.store);
    if (exists)
        review_lock(&review);
    bool resumed = review_is_interrupted(&review);
    if (exists)
        finish_interrupted(&review);
    review_open(&review, SCAN_THOROUGH);
    struct incoming *incoming = decide(&review, settings, resumed);
    size_t declined = interactive ? ask_about_all(&review, incoming) : 0;
    if (exists)
        carry_out(&review, incoming);

    struct rows remaining = rows_build(review.sets, review.count, true);
    if (settings_has(settings, OPTION_JSON)) {
        struct rows all = rows_build(review.sets, review.count, false);
        struct strings refs = incoming_json(incoming);
        rows_print_json(stdout, &all, &refs);
    } else {
        report(&review, &remaining, incoming, declined, resumed);
    }
    return remaining.count || declined || incoming_has_news(incoming) ? 1 : 0;
}
