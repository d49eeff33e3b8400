/*
 * interpose apply. It holds the overlay's lock from before the first look to after the last step,
 * so no sandbox can change what was shown or judged.
 */
#include "command.h"
#include "sentry/host/store/review.h"

#include "sentry/host/review/apply/apply.h"
#include "sentry/host/review/apply/plan.h"
#include "sentry/host/review/refine.h"
#include "sentry/host/review/report/rows.h"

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

static void finish_interrupted(const struct review *review)
{
    if (!review_is_interrupted(review))
        return;
    for (size_t i = 0; i < review->count; i++) {
        if (intent_log_exists(&review->places[i]))
            end_progress(apply_resume(&review->places[i], show_progress));
    }
    notice("finished an apply that was interrupted");
}

static void decide(struct review *review, const struct settings *settings, bool resumed)
{
    struct strings risky = settings_texts(settings, OPTION_ALLOW_RISKY);
    struct strings overwrite = settings_texts(settings, OPTION_OVERWRITE);
    const char *unmatched = review_first_unmatched(review, &settings->operands);
    if (unmatched && !resumed)
        fail("the overlay has no change at %s; %s --stat lists them", unmatched,
             review_command(review, "diff"));
    unmatched = review_first_unmatched(review, &risky);
    if (unmatched && !resumed)
        notice("--allow-risky %s matches no change", unmatched);
    for (size_t i = 0; i < review->count; i++) {
        struct choices choices = {review_selection(review, i, &settings->operands),
                                  review_paths(review, i, &risky),
                                  review_paths(review, i, &overwrite)};
        changes_refine(&review->sets[i]);
        plan_decide(&review->sets[i], &choices);
    }
}

/* The first letter of the answer. */
static int ask(const char *question)
{
    fputs(question, stdout);
    fflush(stdout);
    int first = getchar();
    for (int next = first; next != '\n'; next = getchar()) {
        if (next == EOF)
            fail("no answer, so nothing was applied");
    }
    return first;
}

static void show_members(const struct output *output, const struct row *row)
{
    for (size_t i = 0; i < row->count; i++) {
        if (patch_print(output, row->set, row->members[i], false) < 0)
            output_line(output, COLOUR_RED, "%s", error_message());
    }
}

static int ask_about(const struct row *row)
{
    const struct output output = {stdout, true, colour_wanted(STDOUT_FILENO)};
    putchar('\n');
    row_print(&output, "", row, false);
    if (!row_is_tree(row))
        show_members(&output, row);
    for (;;) {
        int answer = ask("Apply? [y]es, [n]o, [s]how, [a]ll the rest, [q]uit asking: ");
        if (answer == 's')
            show_members(&output, row);
        if (answer == 'y' || answer == 'n' || answer == 'a' || answer == 'q')
            return answer;
    }
}

/* Returns how many changes were turned down. */
static size_t ask_about_all(struct review *review)
{
    struct rows rows = rows_build(review->sets, review->count, true);
    size_t declined = 0;
    int answer = 'y';
    for (const struct row *row = rows.items; row < rows.items + rows.count; row++) {
        if (row->members[0]->verdict != VERDICT_APPROVED)
            continue;
        if (answer != 'a' && answer != 'q')
            answer = ask_about(row);
        for (size_t i = 0; i < row->count && (answer == 'n' || answer == 'q'); i++, declined++)
            row->members[i]->verdict = VERDICT_UNSELECTED;
    }
    return declined;
}

static void carry_out(struct review *review)
{
    struct intent_log logs[REVIEW_LAYERS_MAX];
    for (size_t i = 0; i < review->count; i++) {
        plan_settle(&review->sets[i]);
        logs[i] = intent_log_from_plan(&review->sets[i]);
        if (intent_log_write(&logs[i], &review->places[i]) < 0)
            fail("%s; nothing was applied", error_message());
    }
    for (size_t i = 0; i < review->count; i++)
        end_progress(apply_intents(&review->sets[i], &logs[i], show_progress));
}

static void report(struct review *review, const struct rows *remaining, size_t declined)
{
    const struct output output = {stderr, true, colour_wanted(STDERR_FILENO)};
    rows_print(&output, "", remaining, SECTION_TOTAL, false);
    size_t applied = 0;
    size_t left = declined;
    bool history = false;
    for (size_t i = 0; i < remaining->count; i++)
        left += remaining->items[i].count;
    for (size_t i = 0; i < review->count; i++) {
        CHANGES_FOR_EACH(change, &review->sets[i]) {
            if (change->verdict != VERDICT_DONE || !change_is_listed(change))
                continue;
            bool is_history =
                change->git_directory && change->risk.level == RISK_NONE && !change->keys;
            history |= is_history;
            applied += !is_history;
        }
    }
    if (!applied && !history && !left)
        notice("nothing to apply");
    else
        notice("applied %s%s%s", count_of(applied, "change"),
               history ? ", and git's own files" : "",
               left ? text_format("; %zu left in the overlay", left) : "");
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
        store_lock(&review.store);
    bool resumed = review_is_interrupted(&review);
    finish_interrupted(&review);
    review_open(&review, SCAN_THOROUGH);
    decide(&review, settings, resumed);
    size_t declined = interactive ? ask_about_all(&review) : 0;
    if (exists)
        carry_out(&review);

    struct rows remaining = rows_build(review.sets, review.count, true);
    if (settings_has(settings, OPTION_JSON)) {
        struct rows all = rows_build(review.sets, review.count, false);
        rows_print_json(stdout, &all);
    } else if (!resumed || remaining.count) {
        report(&review, &remaining, declined);
    }
    return remaining.count || declined ? 1 : 0;
}
