/*
 * interpose trust. What is approved is one workspace's policy file with one exact text, so the
 * record is that text itself, kept where no sandbox can reach it.
 */
#include "command.h"
#include "sentry/host/network/network.h"
#include "sentry/host/run/plan.h"

#include <errno.h>
#include <unistd.h>

#define HEADER "interpose trust 1"

static const char *record_path(const char *workspace)
{
    return path_join(store_directory_of(workspace), ".trusted");
}

const char *trust_recall(const char *workspace)
{
    struct strings record;
    if (list_file_load(record_path(workspace), HEADER, &record) < 0 && errno != ENOENT)
        fail("%s", error_message());
    if (record.count != 2)
        return NULL;
    return text_equal(record.items[0], workspace) ? record.items[1] : NULL;
}

static int revoke_trust(const char *workspace)
{
    if (unlink(record_path(workspace)) < 0 && errno != ENOENT)
        fail("cannot remove %s: %m", record_path(workspace));
    printf("%s can now only tighten the sandbox.\n",
           text_escape(path_join(workspace, POLICY_REPOSITORY_NAME)));
    return 0;
}

static void print_grants(const struct settings *settings)
{
    for (enum option_id option = 0; option < OPTION_TOTAL; option++) {
        SETTINGS_FOR_EACH(setting, settings, option) {
            struct setting as_flag = {.text = setting->text};
            if (!policy_only_tightens(option))
                printf("  %s\n", text_escape(setting_label(option, &as_flag)));
        }
    }
}

int command_trust(struct settings *settings)
{
    const char *workspace = workspace_find(settings).path;
    if (settings_has(settings, OPTION_REVOKE))
        return revoke_trust(workspace);
    struct policy_file file = policy_read_repository(workspace);
    if (!file.path)
        fail("there is no %s in %s to trust", POLICY_REPOSITORY_NAME, workspace);
    network_rules(&file.settings, workspace);

    struct strings record = {0};
    strings_add(&record, workspace);
    strings_add(&record, file.text);
    const char *path = record_path(workspace);
    if (directory_create(path_parent(path)) < 0 || list_file_write(path, HEADER, &record) < 0)
        fail("%s", error_message());
    printf("Trusted %s, until it changes.\n", text_escape(file.path));
    print_grants(&file.settings);
    return 0;
}
