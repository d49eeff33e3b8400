/* interpose diff. It takes no lock, so that it works while the sandbox runs. */
#include "command.h"
#include "sentry/host/git/out/report.h"
#include "sentry/host/store/review_git.h"

#include "sentry/host/review/apply/plan.h"
#include "sentry/host/review/merge/merge.h"
#include "sentry/host/review/refine.h"
#include "sentry/host/review/report/ignored.h"
#include "sentry/host/review/report/rows.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns the pager's pid, or 0 if there is none. Git's pager is not used: a guest can set it. */
static pid_t start_pager(struct output *output)
{
    const char *pager = getenv("INTERPOSE_PAGER");
    pager = pager ? pager : getenv("PAGER");
    pager = pager ? pager : "command -v less >/dev/null && exec less || exec cat";
    int ends[2];
    if (!*pager || pipe2(ends, O_CLOEXEC) < 0)
        return 0;
    setenv("LESS", "FRX", 0);
    const char *arguments[] = {"sh", "-c", pager, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    pid_t pid;
    int error = posix_spawn(&pid, "/bin/sh", &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
    FILE *file = error ? NULL : fdopen(ends[1], "w");
    if (!file) {
        close(ends[1]);
        return 0;
    }
    output->file = file;
    /* The shell must not get the terminal back while the pager has it. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    return pid;
}

static void print_totals(const struct output *output, const struct rows *rows)
{
    size_t total = 0;
    for (size_t i = 0; i < rows->count; i++)
        total += rows->items[i].section == SECTION_GIT ? 0 : rows->items[i].count;
    if (total)
        output_line(output, COLOUR_NONE, "%s changed", count_of(total, "file"));
}

static bool print(const struct rows *rows, const struct incoming *incoming, bool summarised)
{
    struct output output = {stdout, isatty(STDOUT_FILENO), colour_wanted(STDOUT_FILENO)};
    pid_t pager = output.for_person && (rows->count || incoming->count) ? start_pager(&output) : 0;
    bool whole = true;
    if (summarised) {
        rows_print(&output, "", rows, SECTION_TOTAL, true);
        incoming_print(&output, "", incoming, false);
        print_totals(&output, rows);
    } else {
        incoming_print(&output, "# ", incoming, false);
        whole = rows_print_patch(&output, rows) && !incoming->failure;
        ITEMS_FOR_EACH(item, incoming)
            whole &= item_print_files(&output, item) == 0;
    }
    if (pager) {
        fclose(output.file);
        waitpid(pager, NULL, 0);
    }
    return whole;
}

static bool names_only_files(const struct review *review, const struct strings *operands)
{
    struct strings paths = review_paths(review, 0, operands);
    for (size_t i = 0; i < paths.count; i++) {
        const struct change *change = changes_find(&review->sets[0], paths.items[i]);
        if (!change || S_ISDIR(change->mode) || S_ISDIR(change->host.mode))
            return false;
    }
    return paths.count > 0;
}

int command_diff(struct settings *settings)
{
    CLEANUP(review_close) struct review review = review_find(settings);
    review_open(&review, SCAN_WHOLE);
    struct strings selections[REVIEW_LAYERS_MAX];
    for (size_t i = 0; i < review.count; i++) {
        selections[i] = review_selection(&review, i, &settings->operands);
        changes_merge(&review.sets[i], &(struct strings){0});
        changes_refine(&review.sets[i]);
        plan_decide(&review.sets[i], &(struct choices){.selected = selections[i]});
    }
    struct git_choices choices = review_git_choices(&review, settings);
    choices.rebase = merge_from_base;
    const struct incoming *incoming = incoming_review(review.git, &review.sets[0], &choices);
    for (size_t i = 0; i < review.count; i++) {
        plan_settle(&review.sets[i]);
        plan_narrow(&review.sets[i], &selections[i]);
    }
    bool json = settings_has(settings, OPTION_JSON);
    if (review.workspace.git_directory && !json && !settings_has(settings, OPTION_ALL) &&
        !names_only_files(&review, &settings->operands) &&
        changes_find_ignored(&review.sets[0], review.workspace.git_directory) < 0)
        notice("ignored files are shown too: %s", error_message());
    if (review_is_interrupted(&review) && !store_is_in_use(&review.store))
        notice("an apply or an undo was interrupted; %s finishes it",
               review_command(&review, "apply"));
    struct rows rows = rows_build(review.sets, review.count, true);
    if (!json)
        return print(&rows, incoming, settings_has(settings, OPTION_STAT)) ? 0 : 1;
    struct strings refs = incoming_json(incoming);
    rows_print_json(stdout, &rows, &refs);
    return 0;
}
