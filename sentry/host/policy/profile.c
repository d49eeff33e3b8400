/* A profile is only a layer of ordinary settings, so the administrator's policy binds it too. */
#include "profile.h"

#include <stdlib.h>
#include <string.h>

static const struct profile profiles[] = {
    {
        .name = "claude",
        .allow = "@anthropic",
        .api_host = "api.anthropic.com",
        .keys = "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN",
        .variables =
            "DISABLE_AUTOUPDATER=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 IS_SANDBOX=1",
        .file = "/etc/claude-code/managed-settings.json",
        .content = "{\"sandbox\": {\"enabled\": false}}\n",
    },
    {
        .name = "codex",
        .allow = "@openai",
        .api_host = "api.openai.com",
        .keys = "OPENAI_API_KEY CODEX_API_KEY",
        .variables = "",
        .file = "/etc/codex/managed_config.toml",
        .content = "sandbox_mode = \"danger-full-access\"\ncheck_for_update_on_startup = false\n",
    },
};

struct strings profile_names(void)
{
    struct strings names = {0};
    for (size_t i = 0; i < ARRAY_SIZE(profiles); i++)
        strings_add(&names, profiles[i].name);
    return names;
}

const struct profile *profile_find(const struct settings *settings)
{
    const struct setting *asked = settings_last(settings, OPTION_PROFILE);
    if (!asked)
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(profiles); i++) {
        if (text_equal(profiles[i].name, asked->text))
            return &profiles[i];
    }
    struct strings names = profile_names();
    fail("%s: no such profile; there are %s", setting_label(OPTION_PROFILE, asked),
         strings_join(&names, " and "));
}

static bool names_variable(const struct settings *settings, enum option_id option, const char *text)
{
    size_t length = strcspn(text, "=");
    SETTINGS_FOR_EACH(setting, settings, option) {
        if (strcspn(setting->text, "=") == length && strncmp(setting->text, text, length) == 0)
            return true;
    }
    return false;
}

struct settings profile_settings(const struct profile *profile, const struct settings *settings)
{
    const struct origin origin = {LAYER_PROFILE, text_format("the profile %s", profile->name), 0};
    struct settings added = {0};
    settings_add(&added, OPTION_ALLOW, profile->allow, origin);
    struct strings keys = strings_split(profile->keys, ' ');
    for (size_t i = 0; i < keys.count; i++) {
        const char *name = keys.items[i];
        const char *value = getenv(name);
        if (value && *value && !names_variable(settings, OPTION_SECRET, name))
            settings_add(&added, OPTION_SECRET, text_format("%s=%s", name, profile->api_host),
                         origin);
    }
    struct strings variables = strings_split(profile->variables, ' ');
    for (size_t i = 0; i < variables.count; i++) {
        if (!names_variable(settings, OPTION_ENV, variables.items[i]))
            settings_add(&added, OPTION_ENV, variables.items[i], origin);
    }
    return added;
}
