/* Starts a sandbox as planned, sees it to its end, and says what the user should know. */
#include "cgroup.h"
#include "host_limits.h"
#include "join.h"
#include "machine.h"
#include "sentry/host/store/review.h"
#include "sentry/host/trace/trace_output.h"
#include "sentry/host/view/environment.h"
#include "supervisor.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAMES_SHOWN 5

void sandbox_describe_user(struct launch_builder *records)
{
    LAUNCH_ADD(records, "user", text_format("%u", geteuid()), text_format("%u", getegid()));
    int count = getgroups(0, NULL);
    gid_t *groups = allocate(MAX(count, 1), sizeof(*groups));
    count = getgroups(count, groups);
    for (int i = 0; i < count; i++)
        LAUNCH_ADD(records, "group", text_format("%u", groups[i]));
    mode_t mask = umask(0);
    umask(mask);
    LAUNCH_ADD(records, "umask", text_format("%o", mask));
    LAUNCH_ADD(records, "hostname", VIEW_HOSTNAME);
}

void sandbox_describe_options(const struct settings *settings, struct launch_builder *records)
{
    if (settings_has(settings, OPTION_STRICT))
        LAUNCH_ADD(records, "option", "strict");
    if (!settings_has(settings, OPTION_QUIET))
        LAUNCH_ADD(records, "option", "backtraces");
    if (settings_has(settings, OPTION_SINGLE_WALL))
        LAUNCH_ADD(records, "option", "single-wall");
    SETTINGS_FOR_EACH(setting, settings, OPTION_DIAGNOSTIC) {
        LAUNCH_ADD(records, "option", setting->text);
    }
    static const enum option_id limits[] = {OPTION_PIDS, OPTION_MEMORY, OPTION_DISK};
    for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
        const struct setting *limit = settings_last(settings, limits[i]);
        if (limit)
            LAUNCH_ADD(records, "limit", option_rows[limits[i]].name,
                       text_format("%lu", limit->number),
                       limit->origin.layer == LAYER_UNTRUSTED ? "at-most" : "");
    }
}

static void describe_command(const struct plan *plan, const struct network *network,
                             struct launch_builder *records)
{
    const struct strings *words = &plan->settings->operands;
    for (size_t i = 0; i < words->count; i++)
        LAUNCH_ADD(records, "argument", words->items[i]);
    struct strings environment = plan->environment;
    struct strings more = network_variables(network);
    for (size_t i = 0; i < more.count; i++)
        environment_set(&environment, more.items[i]);
    for (size_t i = 0; i < environment.count; i++)
        LAUNCH_ADD(records, "variable", environment.items[i]);
    LAUNCH_ADD(records, "directory", plan->workspace->start);
}

static struct store open_store(const struct plan *plan)
{
    if (settings_has(plan->settings, OPTION_RM)) {
        if (settings_has(plan->settings, OPTION_NAME))
            fail("--rm makes an overlay of its own, so it cannot go with --name");
        return store_create_temporary(plan->workspace);
    }
    struct store store = store_find(plan->workspace, plan->settings);
    store_lock(&store);
    review_before_run(&store, plan->workspace);
    store_mark_run(&store);
    plan_remember_administrator(plan, &store);
    join_remember_settings(plan->settings, store.path);
    return store;
}

static void describe_view(const struct plan *plan, const struct store *store,
                          struct launch_builder *records)
{
    if (!plan->profile || settings_has(plan->settings, OPTION_RM)) {
        view_describe(&plan->view, store, store, records);
        return;
    }
    struct store home = store_find_profile_home(store, plan->profile->name);
    store_lock(&home);
    view_describe(&plan->view, store, &home, records);
}

void sandbox_start(struct supervision *parts, struct launch_builder *records)
{
    parts->signals = supervisor_take_signals(records);

    int descriptors[LAUNCH_FIRST_FREE];
    memset(descriptors, -1, sizeof(descriptors));
    parts->streams = streams_prepare(parts->settings, records, descriptors);
    descriptors[LAUNCH_PROXY] = network_channel(parts->network);
    descriptors[LAUNCH_ANSWERS] = questions_channel(parts->questions);
    descriptors[LAUNCH_RECORDS] = launch_finish(records);
    if (descriptors[LAUNCH_RECORDS] < 0)
        fail("cannot describe the sandbox: %s", strerror(-descriptors[LAUNCH_RECORDS]));
    parts->process = sentry_process_start(descriptors);
    close(descriptors[LAUNCH_RECORDS]);
    streams_started(parts->streams);
    network_sentry_started(parts->network);
}

static void start(const struct plan *plan, const struct store *store,
                  struct launch_builder *records, struct supervision *parts)
{
    parts->network = network_start(plan->settings, plan->workspace->path);
    parts->questions = questions_open(plan, git_place_find(plan->workspace, store));
    describe_command(plan, parts->network, records);
    sandbox_describe_user(records);
    sandbox_describe_options(plan->settings, records);
    machine_describe(records);
    describe_view(plan, store, records);
    masks_describe(&plan->masks, records);
    network_describe(parts->network, records);
    struct strings written = settings_texts(plan->settings, OPTION_RW);
    strings_add(&written, store->path);
    parts->reserve = reserve_create(written);
    parts->cgroup = cgroup_enter(settings_number(plan->settings, OPTION_MEMORY));
    sandbox_start(parts, records);
    cgroup_leave(parts->cgroup);
}

static const char *first_few(const struct strings *notes)
{
    struct strings few = {notes->items, MIN(notes->count, NAMES_SHOWN)};
    const char *text = strings_join(&few, ", ");
    return notes->count > few.count ? text_format("%s and %zu more", text, notes->count - few.count)
                                    : text;
}

/* git and npm read their filtered settings in every run, which is not worth a line. */
static void summarize_masked_reads(const struct plan *plan, const struct strings *paths)
{
    struct strings hidden = {0};
    const char *hint = "";
    bool has_placeholders = false;
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        const struct mask_rule *rule = masks_find(&plan->masks, path);
        if (rule && rule->style == MASK_CREDENTIALS)
            continue;
        const char *inside = text_after(path, path_join(plan->workspace->path, ""));
        strings_add(&hidden, inside ? inside : path);
        has_placeholders |= !rule || (rule->style == MASK_PRIVATE_KEY &&
                                      masks_judge(&plan->masks, path) == MASK_VALUES);
        if (!*hint && (!rule || !rule->reason))
            hint =
                text_format("; to see why: interpose why %s", text_quote(inside ? inside : path));
    }
    if (hidden.count > 0)
        notice("masked, so read %s: %s%s", has_placeholders ? "without their secrets" : "as empty",
               first_few(&hidden), hint);
}

static void explain_missing_program(const struct plan *plan)
{
    const char *name = plan->settings->operands.items[0];
    const char *real = strchr(name, '/') ? path_real(name) : NULL;
    if (real && !view_shows(&plan->view, real))
        notice("%s is outside the sandbox's view; to show it: --ro %s", name, text_quote(real));
}

static void summarize(const struct plan *plan, const struct outcome *outcome)
{
    if (outcome->status == EXIT_NOT_FOUND && !outcome->started)
        explain_missing_program(plan);
    if (outcome->status != 0)
        trace_output_summarize_fault();
    summarize_masked_reads(plan, &outcome->masked_reads);
    if (outcome->limits.count > 0)
        notice("limit reached: %s", first_few(&outcome->limits));
    host_limits_summarize(outcome);
    if (outcome->started && outcome->unsupported.count > 0)
        notice("not supported: %s", first_few(&outcome->unsupported));
}

struct outcome sandbox_run(const struct plan *plan, struct launch_builder *records)
{
    bool temporary = settings_has(plan->settings, OPTION_RM);
    bool quiet = settings_has(plan->settings, OPTION_QUIET);
    struct store store = open_store(plan);
    masks_remember(&plan->masks, &store);

    struct supervision parts = {.settings = plan->settings,
                                .control_socket = temporary ? -1 : control_socket_open(store.path)};
    start(plan, &store, records, &parts);
    struct outcome outcome = supervisor_run(&parts);
    streams_finish(parts.streams);
    network_stop(parts.network);

    for (size_t i = 0; i < outcome.failures.count; i++)
        notice("%s", outcome.failures.items[i]);
    if (!quiet) {
        summarize(plan, &outcome);
        streams_summarize(parts.streams);
        network_summarize(parts.network);
        if (outcome.started)
            (temporary ? review_before_drop : review_after_run)(&store, plan->workspace);
    }
    if (temporary)
        store_drop(&store);
    return outcome;
}
