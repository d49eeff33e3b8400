/* interpose exec. The command gets the running sandbox's policy, user and variables. */
#include "command.h"
#include "sentry/host/run/join.h"
#include "sentry/host/run/plan.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAUSE_MICROSECONDS 10000
#define PAUSES_MAX 500

/* A run locks its overlay a moment before it opens its control socket. */
static int find_control_socket(const struct store *store)
{
    for (int pauses = 0; pauses < PAUSES_MAX && store_is_in_use(store); pauses++) {
        int control_socket = control_socket_connect(store->path);
        if (control_socket >= 0)
            return control_socket;
        usleep(PAUSE_MICROSECONDS);
    }
    fail("no sandbox is running on the overlay %s of %s; start one with interpose run, or see "
         "interpose list",
         store->name, store->workspace);
}

int command_exec(struct settings *settings)
{
    if (settings->operands.count == 0)
        fail("exec needs a command: interpose exec [OPTIONS] -- COMMAND [ARG...]");
    struct workspace workspace = workspace_find(settings);
    struct store store = store_find(&workspace, settings);
    int control_socket = find_control_socket(&store);
    plan_require_same_administrator(&store);

    struct launch_builder records = {0};
    for (size_t i = 0; i < settings->operands.count; i++)
        LAUNCH_ADD(&records, "argument", settings->operands.items[i]);
    LAUNCH_ADD(&records, "directory", workspace.start);
    LAUNCH_ADD(&records, "variable", text_format("PWD=%s", workspace.start));
    if (getenv("TERM"))
        LAUNCH_ADD(&records, "variable", text_format("TERM=%s", getenv("TERM")));
    mode_t mask = umask(0);
    umask(mask);
    LAUNCH_ADD(&records, "umask", text_format("%o", mask));

    struct outcome outcome =
        join_run(control_socket, join_recall_settings(store.path), &records, 0, NULL);
    for (size_t i = 0; i < outcome.failures.count; i++)
        notice("%s", outcome.failures.items[i]);
    return outcome.status;
}
