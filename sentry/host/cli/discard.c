/* interpose discard. Dropping a whole overlay reads none of it, so it works on a damaged one. */
#include "command.h"
#include "sentry/host/store/review.h"

#include "sentry/host/review/apply/apply.h"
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
            store_drop(store);
            return true;
        }
    }
    return false;
}

static void discard_overlay(struct review *review)
{
    for (size_t i = 0; i < review->count; i++) {
        if (intent_log_exists(&review->places[i]) && apply_abandon(&review->places[i]) < 0)
            notice("%s", error_message());
    }
    store_drop(&review->store);
}

static void discard_paths(struct review *review, const struct strings *paths)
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
    }
    for (size_t i = 0; i < review->count; i++) {
        if (changes_prune(&review->sets[i]) < 0)
            fail("%s", error_message());
    }
}

int command_discard(struct settings *settings)
{
    const struct strings *paths = &settings->operands;
    if (paths->count == 0 && discard_orphan(settings))
        return 0;
    CLEANUP(review_close) struct review review = review_find(settings);
    if (store_exists(&review.store))
        store_lock(&review.store);
    if (paths->count)
        discard_paths(&review, paths);
    else if (store_exists(&review.store))
        discard_overlay(&review);
    else
        notice("%s has no overlay, so there is nothing to discard", review.workspace.path);
    return 0;
}
