/* The environment is an allowlist: a variable of the caller's gets in only if it is named. */
#include "environment.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static const char passed[] =
    "PATH TERM COLORTERM NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE CI TZ LANG LANGUAGE EDITOR "
    "VISUAL PAGER GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL "
    /* By name, not as LC_*: ssh forwards those, and people use that to carry tokens. */
    "LC_ALL LC_ADDRESS LC_COLLATE LC_CTYPE LC_IDENTIFICATION LC_MEASUREMENT LC_MESSAGES "
    "LC_MONETARY LC_NAME LC_NUMERIC LC_PAPER LC_TELEPHONE LC_TIME "
    /* Where toolchains are, and which version is chosen. */
    "NVM_DIR NVM_BIN VOLTA_HOME PYENV_ROOT PYENV_VERSION RBENV_ROOT RBENV_VERSION ASDF_DIR "
    "ASDF_DATA_DIR RUSTUP_HOME RUSTUP_TOOLCHAIN GOROOT JAVA_HOME VIRTUAL_ENV CONDA_PREFIX";

void environment_set(struct strings *environment, const char *assignment)
{
    size_t prefix = strcspn(assignment, "=") + 1;
    for (size_t i = 0; i < environment->count; i++) {
        if (strncmp(environment->items[i], assignment, prefix) == 0) {
            environment->items[i] = assignment;
            return;
        }
    }
    strings_add(environment, assignment);
}

static void pass(struct strings *environment, const char *name)
{
    const char *value = getenv(name);
    if (value)
        environment_set(environment, text_format("%s=%s", name, value));
}

static const char *choose_shell(const struct view *view)
{
    const char *shell = getenv("SHELL");
    const char *real = shell && shell[0] == '/' ? path_real(shell) : NULL;
    return real && view_shows(view, real) ? shell : "/bin/sh";
}

struct strings environment_build(const struct settings *settings, const struct view *view)
{
    struct strings environment = {0};
    environment_set(&environment, "PATH=" DEFAULT_PATH);
    environment_set(&environment, text_format("HOME=%s", view->home));
    environment_set(&environment, text_format("USER=%s", view->user));
    environment_set(&environment, text_format("LOGNAME=%s", view->user));
    environment_set(&environment, text_format("SHELL=%s", choose_shell(view)));
    environment_set(&environment, text_format("PWD=%s", view->workspace->start));
    /* A git that was installed under another prefix would look elsewhere. */
    environment_set(&environment, "GIT_CONFIG_SYSTEM=" VIEW_GIT_CONFIG);
    /* npm cannot be upgraded in here, and its check would be a denial in every summary. */
    environment_set(&environment, "npm_config_update_notifier=false");
    /* npm retries every failure, and would sit on a denial for 70 seconds. */
    struct strings allowed = settings_texts(settings, OPTION_ALLOW);
    if (!strings_contain(&allowed, "@npm"))
        environment_set(&environment, "npm_config_fetch_retry_mintimeout=100");
    struct strings names = strings_split(passed, ' ');
    for (size_t i = 0; i < names.count; i++)
        pass(&environment, names.items[i]);
    SETTINGS_FOR_EACH(setting, settings, OPTION_ENV) {
        if (strchr(setting->text, '='))
            environment_set(&environment, setting->text);
        else
            pass(&environment, setting->text);
    }
    return environment;
}
