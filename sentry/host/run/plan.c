/* From the command line to everything that decides what a guest can see and reach. */
#include "plan.h"

#include "sentry/host/network/network.h"
#include "sentry/host/view/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define ADMINISTRATOR_RECORD "administrator"
#define ADMINISTRATOR_HEADER "interpose administrator 1"

/* The sentry masks what it reads from the host. These files reach it as text. */
static void mask_copied_files(struct plan *plan)
{
    for (size_t i = 0; settings_has(plan->settings, OPTION_MASK) && i < plan->view.count; i++) {
        struct mount *mount = &plan->view.mounts[i];
        if (mount->kind == MOUNT_FILE && masks_judge(&plan->masks, mount->target) == MASK_ALL)
            mount->text = "";
    }
}

struct plan plan_make(const struct settings *command_line)
{
    struct workspace *workspace = allocate(1, sizeof(*workspace));
    *workspace = workspace_find(command_line);
    struct policy *policy =
        policy_resolve(command_line, workspace->path, trust_recall(workspace->path));
    struct plan plan = {policy, &policy->settings, profile_find(&policy->settings), workspace,
                        .view = view_build(&policy->settings, workspace)};
    plan.masks = masks_build(plan.settings, &plan.view);
    mask_copied_files(&plan);
    plan.environment = environment_build(plan.settings, &plan.view);
    if (!policy->trusted)
        network_check_rules(policy->repository.settings.values[OPTION_ALLOW]);
    if (policy->ignored.count > 0 && !settings_has(plan.settings, OPTION_QUIET))
        notice("ignoring %s in %s, which is not trusted; read it, then run: interpose trust",
               strings_join(&policy->ignored, ", "), policy->repository.path);
    return plan;
}

void plan_remember_administrator(const struct plan *plan, const struct store *store)
{
    const char *path = path_join(store->path, ADMINISTRATOR_RECORD);
    const char *text = plan->policy->administrator.text;
    struct strings record = {&text, 1};
    if ((text ? list_file_write(path, ADMINISTRATOR_HEADER, &record)
              : tree_remove(AT_FDCWD, path)) < 0)
        fail("%s", error_message());
}

void plan_require_same_administrator(const struct store *store)
{
    const char *text = policy_read_administrator().text;
    if (!text)
        return;
    const char *path = path_join(store->path, ADMINISTRATOR_RECORD);
    struct strings record;
    if (list_file_load(path, ADMINISTRATOR_HEADER, &record) < 0 && errno != ENOENT)
        fail("%s", error_message());
    if (!text_equal(strings_join(&record, ""), text))
        fail("%s has changed since that sandbox started; end it, and start it again",
             POLICY_ADMINISTRATOR_FILE);
}
