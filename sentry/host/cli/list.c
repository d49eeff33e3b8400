/* interpose list. One damaged overlay must not keep the others from being listed. */
#include "command.h"
#include "sentry/host/store/moved.h"
#include "sentry/host/store/recovery.h"

#include "sentry/host/review/changes/summary.h"

#define LINE_FORMAT "%-16s %-12s %10s  %-15s %s\n"

static const char *store_state(const struct store *store)
{
    if (store_is_in_use(store))
        return "running";
    if (!path_is_directory(store->workspace))
        return "orphaned";
    struct settings settings = {0};
    settings_add(&settings, OPTION_WORKSPACE, store->workspace,
                 (struct origin){.layer = LAYER_COMMAND_LINE});
    struct workspace workspace = workspace_find(&settings);
    struct review review = review_describe(&workspace, store);
    review_tidy(&review);
    if (review_is_interrupted(&review))
        return "interrupted";
    struct summary summary = {0};
    if (review_summarize(&review, &summary) < 0 || summary.damaged)
        return "damaged";
    return summary_describe(&summary) ? "changed" : "clean";
}

static const char *describe_age(long seconds)
{
    static const struct {
        long seconds;
        const char *name;
    } units[] = {{86400, "day"}, {3600, "hour"}, {60, "minute"}};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (seconds >= units[i].seconds)
            return text_format("%s ago", count_of(seconds / units[i].seconds, units[i].name));
    }
    return "just now";
}

static void print_store(const struct store *store, bool json, bool first)
{
    const char *state = store_state(store);
    time_t last_run = store_last_run(store).tv_sec;
    if (json) {
        printf("%s\n  {\"name\": %s, \"workspace\": %s, \"state\": \"%s\", \"size\": %lu, "
               "\"last_run\": %ld, \"path\": %s, \"undo_size\": %lu}",
               first ? "" : ",", text_json(store->name), text_json(store->workspace), state,
               tree_disk_use(store->layers), last_run, text_json(store->path),
               undo_store_size(store));
        return;
    }
    if (first)
        printf(LINE_FORMAT, "NAME", "STATE", "SIZE", "LAST RUN", "WORKSPACE");
    printf(LINE_FORMAT, text_escape(store->name), state, text_size(tree_disk_use(store->layers)),
           describe_age(time(NULL) - last_run), text_escape(store->workspace));
}

static bool is_asked_for(const struct store *store, const char *workspace, const char *name)
{
    return (!name || text_equal(name, store->name)) &&
           (!workspace || text_equal(workspace, store->workspace));
}

static void print_undo_space(const char *workspace, const char *name)
{
    struct store_list stores = undo_store_list_all();
    size_t shown = 0;
    for (const struct store *store = stores.items; store < stores.items + stores.count; store++) {
        if (!is_asked_for(store, workspace, name))
            continue;
        if (shown++ == 0)
            printf("Kept for undo, for up to %d days (interpose undo --forget frees it):\n",
                   UNDO_DAYS);
        printf("  %-27s %10s  %s\n", text_escape(store->name), text_size(undo_store_size(store)),
               text_escape(store->workspace));
    }
}

int command_list(struct settings *settings)
{
    bool json = settings_has(settings, OPTION_JSON);
    const char *name = settings_text(settings, OPTION_NAME, NULL);
    const char *workspace = settings_text(settings, OPTION_WORKSPACE, NULL);
    if (workspace && path_real(workspace))
        workspace = path_real(workspace);
    moved_follow(workspace ? workspace : path_real("."));
    moved_forget_others();
    store_remove_abandoned(NULL);
    undo_store_expire();
    struct store_list stores = store_list_all();
    size_t shown = 0;
    fputs(json ? "[" : "", stdout);
    for (const struct store *store = stores.items; store < stores.items + stores.count; store++) {
        if (store_exists(store) && is_asked_for(store, workspace, name))
            print_store(store, json, shown++ == 0);
    }
    fputs(json ? "\n]\n" : "", stdout);
    if (!json) {
        print_undo_space(workspace, name);
        fflush(stdout);
        moved_suggest();
    }
    return 0;
}
