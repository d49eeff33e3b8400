/* See review.h. This is on the path of every run, so it uses only libc. */
#include "review.h"
#include "review_git.h"

#include "moved.h"
#include "recovery.h"

#include "sentry/host/view/masks.h"
#include "sentry/host/view/view.h"

#include "sentry/host/review/apply/intent_log.h"
#include "sentry/host/review/changes/summary.h"

#include <unistd.h>

/* Most runs change no file that the host has, and so never need the history. */
struct lazy_masks {
    struct store store;
    bool loaded;
    struct mask_history history;
};

static const struct mask_history *history_of(struct lazy_masks *masks)
{
    if (!masks->loaded)
        masks->history = mask_history_load(&masks->store);
    masks->loaded = true;
    return &masks->history;
}

static enum mask_style judge_mask(void *context, const char *path)
{
    return mask_history_judge(history_of(context), path);
}

static bool plan_search(void *context, const char *path, struct secret_search *search)
{
    return mask_history_plan_search(history_of(context), path, search);
}

static struct layer_place place_of(const struct store *store, const char *layer, const char *host)
{
    struct lazy_masks *masks = allocate(1, sizeof *masks);
    masks->store = *store;
    return (struct layer_place){
        .judge_mask = judge_mask,
        .plan_search = plan_search,
        .mask_context = masks,
        .host = host,
        .directory = path_join(store->layers, layer),
        .intent_log = text_format("%s/apply-%s", store->path, layer),
        .kept = path_join(undo_store_pending(store), layer),
    };
}

static struct strings git_files(const struct workspace *workspace)
{
    struct strings files = view_git_files();
    if (workspace->git_common) {
        strings_add(&files, path_join(workspace->git_common, "config"));
        strings_add(&files, path_join(workspace->git_directory, "config.worktree"));
    }
    return files;
}

struct review review_describe(const struct workspace *workspace, const struct store *store)
{
    struct review review = {.workspace = *workspace, .store = *store, .count = 1};
    review.places[0] = place_of(store, STORE_LAYER_WORKSPACE, workspace->path);
    review.places[0].git_files = git_files(workspace);
    if (workspace->git_is_outside) {
        review.places[1] = place_of(store, STORE_LAYER_GIT, workspace->git_common);
        review.places[1].is_git = true;
        review.count++;
    }
    review.places[0].git_common = workspace->git_common;
    review.git = git_place_find(workspace, store);
    review.places[review.count - 1].git = review.git ? review.git->within : NULL;
    return review;
}

struct review review_find_discarded(const struct settings *settings)
{
    struct workspace workspace = workspace_find(settings);
    struct store store = store_find(&workspace, settings);
    struct review review = review_describe(&workspace, &store);
    review_tidy(&review);
    return review;
}

struct review review_find(const struct settings *settings)
{
    struct review review = review_find_discarded(settings);
    if (!store_has_record(review.workspace.path))
        moved_suggest();
    if (!text_equal(review.store.name, "default") && !store_exists(&review.store))
        fail("%s has no overlay named %s; interpose list shows them all", review.workspace.path,
             review.store.name);
    return review;
}

bool review_is_interrupted(const struct review *review)
{
    for (size_t i = 0; i < review->count; i++) {
        if (intent_log_exists(&review->places[i]))
            return true;
    }
    return undo_store_marked(&review->store).path;
}

void review_refuse_if_interrupted(const struct review *review)
{
    if (!review_is_interrupted(review))
        return;
    const char *action = undo_store_marked(&review->store).path ? "undo" : "apply";
    fail("an %s of this overlay was interrupted; run %s to finish it", action,
         review_command(review, action));
}

void review_open(struct review *review, enum scan_depth depth)
{
    for (size_t i = 0; i < review->count; i++, review->opened++) {
        if (changes_open(&review->sets[i], &review->places[i], depth) < 0)
            fail("%s", error_message());
        if (review->sets[i].damaged)
            notice(
                "the journal in %s is damaged: the files are there, but deletions may be missing, "
                "and an edit may count as a conflict; %s takes what it can and repairs the journal",
                review->places[i].directory, review_command(review, "apply"));
    }
}

void review_close(struct review *review)
{
    while (review->opened)
        changes_close(&review->sets[--review->opened]);
}

static const char *path_in_layer(const struct layer_place *place, const char *absolute)
{
    const char *within = path_below(absolute, place->host);
    if (within)
        return within;
    /* The user may know the workspace by a path through a symlink. */
    for (const char *top = absolute; !text_equal(top, "/"); top = path_parent(top)) {
        const char *real = path_real(top);
        if (real && text_equal(real, place->host))
            return path_below(absolute, top);
    }
    return NULL;
}

static const char *locate(const struct review *review, size_t layer, const char *given)
{
    if (!*given)
        fail("an empty path names nothing; use . for everything");
    const char *absolute = path_absolute(given, review->workspace.start);
    /* Messages name git's state so, wherever the user stands. */
    if (text_equal(given, ".git") && access(absolute, F_OK) < 0)
        absolute = path_join(review->workspace.path, given);
    for (size_t i = 0; i < review->count; i++) {
        const char *within = path_in_layer(&review->places[i], absolute);
        if (!within)
            continue;
        if (i == layer)
            return within;
        /* A linked worktree's .git stands for the git directory that it points to. */
        if (review->places[layer].is_git)
            return *within ? path_below(within, ".git") : "";
        return NULL;
    }
    fail("%s is outside the workspace %s", given, review->workspace.path);
}

struct strings review_paths(const struct review *review, size_t layer, const struct strings *given)
{
    struct strings paths = {0};
    for (size_t i = 0; i < given->count; i++) {
        const char *path = locate(review, layer, given->items[i]);
        if (path)
            strings_add(&paths, path);
    }
    return paths;
}

struct strings review_selection(const struct review *review, size_t layer,
                                const struct strings *operands)
{
    struct strings paths = review_paths(review, layer, operands);
    if (operands->count == 0)
        strings_add(&paths, "");
    return paths;
}

const char *review_first_unmatched(const struct review *review, const struct strings *given)
{
    for (size_t i = 0; i < given->count; i++) {
        bool found = false;
        for (size_t layer = 0; layer < review->count; layer++) {
            const char *path = locate(review, layer, given->items[i]);
            found |= path && changes_find(&review->sets[layer], path);
        }
        if (!found)
            return given->items[i];
    }
    return NULL;
}

const char *review_command(const struct review *review, const char *name)
{
    const char *command = text_format("interpose %s", name);
    const char *here = path_real(".");
    const char *workspace = review->workspace.path;
    bool found_from_here =
        here && (review->workspace.git_directory ? path_is_within(here, workspace)
                                                 : text_equal(here, workspace));
    if (!found_from_here)
        command = text_format("%s --workspace %s", command, text_quote(workspace));
    if (!text_equal(review->store.name, "default"))
        command = text_format("%s --name %s", command, review->store.name);
    return command;
}

/* The sandbox may be what can repair a damaged overlay; one that cannot start says so itself. */
/* The files of which the overlay hides a newer version on the host. */
static struct strings review_hidden_edits(const struct store *store,
                                          const struct workspace *workspace)
{
    struct review review = review_describe(workspace, store);
    struct strings paths = {0};
    for (size_t i = 0; i < review.count; i++) {
        if (summary_add_hidden_edits(&paths, &review.places[i]) < 0)
            return (struct strings){0};
    }
    return paths;
}

void review_before_run(const struct store *store, const struct workspace *workspace)
{
    struct review review = review_describe(workspace, store);
    review_tidy(&review);
    review_refuse_if_interrupted(&review);
    review_git_recover(&review);
    review_git_release(&review);
    struct strings paths = review_hidden_edits(store, workspace);
    if (paths.count)
        notice("the overlay hides newer host edits to %s; %s PATH shows the host's again",
               summary_name_some(&paths), review_command(&review, "discard"));
}

int review_summarize(const struct review *review, struct summary *summary)
{
    if (review_git_has_moved(review))
        summary->git = "changes to git's history";
    for (size_t i = 0; i < review->count; i++) {
        if (summary_add_changes(summary, &review->places[i]) < 0)
            return -1;
    }
    return 0;
}

const char *review_name_changes(const struct review *review, struct summary *summary)
{
    return review_summarize(review, summary) < 0 ? NULL : summary_describe_with_names(summary);
}

void review_before_drop(const struct store *store, const struct workspace *workspace)
{
    struct review review = review_describe(workspace, store);
    const char *changes = review_name_changes(&review, &(struct summary){0});
    if (changes)
        notice("--rm dropped: %s", changes);
    review_git_warn_of_drop(&review);
}

void review_after_run(const struct store *store, const struct workspace *workspace)
{
    struct review review = review_describe(workspace, store);
    struct summary summary = {0};
    if (review_summarize(&review, &summary) < 0) {
        notice("%s", error_message());
        return;
    }
    const char *changes = summary_describe(&summary);
    if (changes)
        notice("in the overlay: %s; see them with %s, keep them with %s", changes,
               review_command(&review, "diff"), review_command(&review, "apply"));
    review_git_name_worktrees(&review);
    if (summary.held.count)
        notice("can run outside the sandbox, so apply will hold: %s",
               summary_name_some(&summary.held));
}
