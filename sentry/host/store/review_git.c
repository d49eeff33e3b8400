/* See review_git.h. */
#include "review_git.h"

#include "sentry/host/git/in/follow.h"
#include "sentry/host/git/out/deliver.h"
#include "sentry/host/git/overlay/drop.h"
#include "sentry/host/review/apply/plan.h"
#include "sentry/host/review/changes/summary.h"
#include "undo_store.h"

#include <fcntl.h>
#include <limits.h>

bool review_names_git(const struct review *review, const struct strings *given)
{
    if (!review->git)
        return false;
    struct strings paths = review_paths(review, review->count - 1, given);
    return selection_covers(&paths, review->git->within);
}

struct git_choices review_git_choices(const struct review *review, const struct settings *settings)
{
    struct strings risky = settings_texts(settings, OPTION_ALLOW_RISKY);
    struct strings overwrite = settings_texts(settings, OPTION_OVERWRITE);
    struct git_choices choices = {.allows_risk = review_names_git(review, &risky),
                                  .overwrites = review_names_git(review, &overwrite),
                                  .risky = review_paths(review, 0, &risky),
                                  .overwritten = review_paths(review, 0, &overwrite)};
    choices.is_selected = !settings->operands.count || choices.allows_risk || choices.overwrites ||
                          review_names_git(review, &settings->operands);
    return choices;
}

const char *review_git_kept(const char *record)
{
    return path_join(record, "repository");
}

void review_git_recover(const struct review *review)
{
    if (review->git &&
        git_unit_finish_drop(review->git, review_git_kept(undo_store_pending(&review->store))) < 0)
        fail("%s", error_message());
}

static bool has_nothing_of_its_own(struct incoming *incoming)
{
    struct delivery delivery;
    return !incoming->count && !incoming->has_rebased && !incoming_stays(incoming) &&
           delivery_plan(incoming, &delivery) == 0 && !delivery.kept_count;
}

void review_git_release(struct review *review)
{
    if (!review->git || !git_unit_was_left(review->git))
        return;
    CLEANUP(changes_close) struct changes files;
    if (changes_open(&files, &review->places[0], SCAN_WHOLE) < 0)
        return; /* the sandbox may be what can repair it */
    CHANGES_FOR_EACH(change, &files)
        change->verdict = change->same_as_host ? VERDICT_DONE : VERDICT_UNSELECTED;
    struct incoming *incoming =
        incoming_review(review->git, &files, &(struct git_choices){.is_selected = true});
    if (has_nothing_of_its_own(incoming) &&
        (changes_prune(&files) < 0 || git_unit_drop(review->git, NULL) < 0))
        fail("%s", error_message());
}

void review_git_warn_of_drop(const struct review *review)
{
    struct git_unit unit;
    if (!review->git || git_unit_find(review->git, &unit) < 0 || !unit.remote_refs.count)
        return;
    notice("the sandbox had pushed or fetched %s, and the host's record of that is now stale; run "
           "git fetch",
           summary_name_some(&unit.remote_refs));
}

bool review_git_has_moved(const struct review *review)
{
    struct git_unit unit;
    return review->git && git_unit_find(review->git, &unit) == 0 &&
           (unit.has_refs || unit.is_replaced);
}

void review_git_name_worktrees(const struct review *review)
{
    struct git_unit unit;
    if (!review->git || git_unit_find(review->git, &unit) < 0 || !unit.worktrees.count)
        return;
    const struct git_place *place = review->git;
    struct view view = view_build(&(struct settings){0}, &review->workspace);
    CLEANUP(tree_close) struct tree layer;
    tree_start(&layer, open(place->layer, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    for (size_t i = 0; i < MIN(unit.worktrees.count, 10); i++) {
        const char *directory = git_path(place->within, unit.worktrees.items[i]);
        BUFFER(text);
        if (tree_read(&layer, text_format(OVERLAY_UPPER "/%s/gitdir", directory), PATH_MAX, &text) <
            0)
            continue;
        const char *path = path_parent(path_absolute(
            text_trim(buffer_string(&text)), path_join(place->common, unit.worktrees.items[i])));
        const struct mount *mount = view_find(&view, path);
        if (path_is_within(path, review->workspace.path))
            continue;
        notice("the worktree %s is outside the workspace: apply takes its commits, and its other "
               "work %s",
               path,
               mount && mount->kind == MOUNT_PRIVATE ? "stays in the sandbox"
                                                     : "was in memory, and is gone");
    }
}
