/* interpose list. One damaged overlay must not keep the others from being listed. */
#include "command.h"
#include "sentry/host/store/review.h"

#include "sentry/host/review/changes/summary.h"

#include <fcntl.h>

#define LINE_FORMAT "%-16s %-12s %10s  %-15s %s\n"

static uint64_t disk_use(struct tree *tree, const char *path, size_t depth)
{
    struct statx status;
    if (tree_stat(tree, path, &status) < 0)
        return 0;
    uint64_t bytes = status.stx_blocks * S_BLKSIZE;
    if (!S_ISDIR(status.stx_mode))
        return bytes / MAX(status.stx_nlink, 1);
    struct tree_listing listing = {0};
    if (depth < CHANGES_DEPTH_MAX)
        tree_list(tree, path, &listing);
    for (size_t i = 0; i < listing.count; i++)
        bytes += disk_use(tree, path_child(path, listing.items[i].name), depth + 1);
    return bytes;
}

static uint64_t store_size(const struct store *store)
{
    CLEANUP(tree_close) struct tree tree;
    tree_start(&tree, open(store->layers, O_PATH | O_DIRECTORY | O_CLOEXEC));
    return disk_use(&tree, "", 0);
}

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
    if (review_is_interrupted(&review))
        return "interrupted";
    struct summary summary = {0};
    for (size_t i = 0; i < review.count; i++) {
        if (summary_add_changes(&summary, &review.places[i]) < 0)
            return "damaged";
    }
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
    time_t last_run = store_last_run(store).tv_sec;
    if (json) {
        printf("%s\n  {\"name\": %s, \"workspace\": %s, \"state\": \"%s\", \"size\": %lu, "
               "\"last_run\": %ld, \"path\": %s}",
               first ? "" : ",", text_json(store->name), text_json(store->workspace),
               store_state(store), store_size(store), last_run, text_json(store->path));
        return;
    }
    if (first)
        printf(LINE_FORMAT, "NAME", "STATE", "SIZE", "LAST RUN", "WORKSPACE");
    printf(LINE_FORMAT, text_escape(store->name), store_state(store), text_size(store_size(store)),
           describe_age(time(NULL) - last_run), text_escape(store->workspace));
}

int command_list(struct settings *settings)
{
    bool json = settings_has(settings, OPTION_JSON);
    const char *name = settings_text(settings, OPTION_NAME, NULL);
    const char *workspace = settings_text(settings, OPTION_WORKSPACE, NULL);
    if (workspace && path_real(workspace))
        workspace = path_real(workspace);
    struct store_list stores = store_list_all();
    size_t shown = 0;
    fputs(json ? "[" : "", stdout);
    for (const struct store *store = stores.items; store < stores.items + stores.count; store++) {
        if (store_exists(store) && (!name || text_equal(name, store->name)) &&
            (!workspace || text_equal(workspace, store->workspace)))
            print_store(store, json, shown++ == 0);
    }
    fputs(json ? "\n]\n" : "", stdout);
    return 0;
}
