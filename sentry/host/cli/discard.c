/* interpose discard. Dropping a whole overlay is one rename, so it works on a damaged one. */
#include "command.h"
#include "sentry/host/git/overlay/drop.h"
#include "sentry/host/store/recovery.h"
#include "sentry/host/store/review_git.h"

#include "sentry/host/review/apply/plan.h"

/* An overlay outlives its workspace, and must still be possible to drop. */
static bool discard_orphan(const struct settings *settings)
{
    const char *workspace = settings_text(settings, OPTION_WORKSPACE, NULL);
    if (!workspace || path_real(workspace))
        return false;
    struct store_list stores = store_list_all();
    for (struct store *store = stores.items; store < stores.items + stores.count; store++) {
        if (text_equal(store->workspace, workspace) &&
            text_equal(store->name, settings_text(settings, OPTION_NAME, "default"))) {
            store_lock(store);
            undo_store_forget(store);
            store_drop(store);
            notice("dropped the overlay %s of %s, which is gone", store->name, workspace);
            return true;
        }
    }
    return false;
}

static void say_dropped(const struct review *review, const char *what, bool is_kept)
{
    notice("dropped %s; %s", what,
           is_kept ? text_format("%s brings that back", review_command(review, "undo"))
                   : "the disk is too full to keep that for undo");
}

static void discard_overlay(struct review *review, struct summary *summary)
{
    if (undo_store_marked(&review->store).path)
        review_finish_interrupted(review, NULL);
    for (size_t i = 0; i < review->count; i++) {
        if (intent_log_exists(&review->places[i]) && apply_abandon(&review->places[i]) < 0)
            notice("%s", error_message());
    }
    undo_store_commit(&review->store);
    const char *changes = review_name_changes(review, summary);
    review_git_warn_of_drop(review);
    const char *what = text_format("the overlay and its private home%s%s", changes ? ": " : "",
                                   changes ? changes : "");
    say_dropped(review, what, undo_store_take_overlay(&review->store));
}

static void plan_paths(struct review *review, const struct strings *paths, struct summary *summary)
{
    review_refuse_if_interrupted(review);
    review_open(review, SCAN_WHOLE);
    const char *unmatched = review_first_unmatched(review, paths);
    if (unmatched)
        fail("the overlay has no change at %s; nothing was discarded", unmatched);
    for (size_t i = 0; i < review->count; i++) {
        struct strings selection = review_paths(review, i, paths);
        if (plan_discard(&review->sets[i], &selection) < 0)
            fail("%s", error_message());
        CHANGES_FOR_EACH(change, &review->sets[i]) {
            if (change->verdict == VERDICT_DONE)
                summary_add_change(summary, &review->sets[i], change);
        }
    }
}

static void discard_git(const struct review *review, struct summary *summary)
{
    if (review_git_has_moved(review))
        summary->git = "changes to git's history";
    review_git_warn_of_drop(review);
    if (git_unit_drop(review->git, review_git_kept(undo_store_pending(&review->store))) < 0)
        fail("%s; the next command goes on from here", error_message());
}

static void discard_paths(struct review *review, const struct strings *paths,
                          struct summary *summary)
{
    plan_paths(review, paths, summary);
    if (!store_exists(&review->store))
        return;
    undo_store_commit(&review->store);
    undo_store_begin(&review->store, ACTION_DISCARD);
    struct intent_log logs[REVIEW_LAYERS_MAX];
    for (size_t i = 0; i < review->count; i++) {
        if (apply_begin(&review->sets[i], &logs[i], PHASE_DISCARDING) < 0)
            fail("%s", error_message());
    }
    for (size_t i = 0; i < review->count; i++) {
        if (apply_finish(&review->sets[i], &logs[i], NULL) < 0)
            fail("%s; the next command goes on from here", error_message());
        intent_log_close(&logs[i]);
    }
    if (review_names_git(review, paths))
        discard_git(review, summary);
    bool is_kept = undo_store_commit(&review->store);
    const char *changes = summary_describe_with_names(summary);
    if (changes)
        say_dropped(review, changes, is_kept);
    else
        notice("dropped no change; the sandbox sees the host's files there");
}

static void print_json(const struct summary *summary)
{
    struct strings paths = {0};
    for (size_t i = 0; i < summary->files.count; i++)
        strings_add(&paths, text_json(summary->files.items[i]));
    for (size_t i = 0; i < summary->trees.count; i++)
        strings_add(&paths, text_json(summary->trees.items[i]));
    printf("{\"dropped\": [%s]}\n", strings_join(&paths, ", "));
}

static void discard(const struct settings *settings, struct summary *summary)
{
    CLEANUP(review_close) struct review review = review_find(settings);
    if (store_exists(&review.store))
        review_lock(&review);
    if (settings->operands.count)
        discard_paths(&review, &settings->operands, summary);
    else if (store_exists(&review.store))
        discard_overlay(&review, summary);
    else
        notice("%s has no overlay, so there is nothing to discard", review.workspace.path);
}

int command_discard(struct settings *settings)
{
    struct summary summary = {0};
    if (settings->operands.count || !discard_orphan(settings))
        discard(settings, &summary);
    undo_store_expire();
    if (settings_has(settings, OPTION_JSON))
        print_json(&summary);
    return 0;
}
