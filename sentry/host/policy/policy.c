/*
 * Merging the layers. Lists add up. Of single values the later layer wins, in this order: the
 * administrator, the user's file, a trusted repository, --policy, the flags. Nothing that the
 * administrator set can be exceeded, and an untrusted repository is heard only where it tightens.
 */
#include "policy.h"

#include "profile.h"
#include "sentry/host/support/document.h"
#include "wire/mask.h"

#include <stdlib.h>

static bool is_limit(enum option_id option)
{
    return option == OPTION_TIMEOUT || option == OPTION_MEMORY || option == OPTION_PIDS ||
           option == OPTION_DISK;
}

bool policy_only_tightens(enum option_id option)
{
    return option == OPTION_DENY || option == OPTION_MASK || option == OPTION_STRICT;
}

static _Noreturn void refuse(enum option_id option, const struct setting *asked, const char *verb,
                             const struct setting *rule)
{
    fail("%s: the administrator's policy %s (%s)", setting_label(option, asked), verb,
         origin_text(rule->origin));
}

/* The mask would hold in any case. This tells the user so, where the two plainly meet. */
static void check_unmask(const struct settings *administrator, const struct setting *asked)
{
    SETTINGS_FOR_EACH(mask, administrator, OPTION_MASK) {
        const char *path = asked->text + (asked->text[0] == '/');
        if (text_equal(mask->text, asked->text) || mask_pattern_matches(mask->text, path))
            refuse(OPTION_UNMASK, asked, "masks it", mask);
    }
}

static void check_against(const struct settings *administrator, enum option_id option,
                          const struct setting *asked)
{
    /* A profile's own variables are constants that switch an agent's features off. */
    bool built_in = asked->origin.layer == LAYER_PROFILE && option == OPTION_ENV;
    if (administrator->locks[option] && !policy_only_tightens(option) && !built_in)
        refuse(option, asked, "locks this option", administrator->locks[option]);
    if (option == OPTION_UNMASK)
        check_unmask(administrator, asked);
    const struct setting *fixed = settings_last(administrator, option);
    if (!fixed || option_repeats(option) || text_equal(fixed->text, asked->text))
        return;
    if (is_limit(option) && asked->number > fixed->number)
        refuse(option, asked, text_format("allows at most %s", fixed->text), fixed);
    if (option == OPTION_LOG || option == OPTION_UPSTREAM_PROXY)
        refuse(option, asked, "sets this option", fixed);
}

static void merge(struct policy *policy, const struct settings *layer)
{
    for (enum option_id option = 0; option < OPTION_TOTAL; option++) {
        SETTINGS_FOR_EACH(setting, layer, option) {
            check_against(&policy->administrator.settings, option, setting);
            settings_append(&policy->settings.values[option], setting);
        }
    }
}

static void merge_untrusted(struct policy *policy)
{
    for (enum option_id option = 0; option < OPTION_TOTAL; option++) {
        uint64_t limit = settings_number(&policy->settings, option);
        SETTINGS_FOR_EACH(setting, &policy->repository.settings, option) {
            struct setting kept = *setting;
            kept.origin.layer = LAYER_UNTRUSTED;
            if (is_limit(option) && limit) {
                if (setting->number < limit)
                    settings_append(&policy->settings.values[option], setting);
            } else if (is_limit(option) || policy_only_tightens(option)) {
                settings_append(&policy->settings.values[option], &kept);
            } else if (!strings_contain(&policy->ignored, option_rows[option].name)) {
                strings_add(&policy->ignored, option_rows[option].name);
            }
        }
    }
}

/* All but the variables, which go last in their list, where they win. */
static void start_from_administrator(struct policy *policy)
{
    const struct settings *administrator = &policy->administrator.settings;
    policy->settings = *administrator;
    for (enum option_id option = 0; option < OPTION_TOTAL; option++) {
        policy->settings.values[option] = NULL;
        SETTINGS_FOR_EACH(setting, administrator, option) {
            if (option != OPTION_ENV)
                settings_append(&policy->settings.values[option], setting);
        }
    }
}

/* These variables stand in for --upstream-proxy, so they fall with it. */
static void drop_proxy_variables(const struct settings *administrator)
{
    if (!administrator->locks[OPTION_UPSTREAM_PROXY] &&
        !settings_has(administrator, OPTION_UPSTREAM_PROXY))
        return;
    struct strings names = strings_split(
        "HTTPS_PROXY https_proxy HTTP_PROXY http_proxy ALL_PROXY all_proxy NO_PROXY no_proxy", ' ');
    for (size_t i = 0; i < names.count; i++)
        unsetenv(names.items[i]);
}

struct policy *policy_resolve_under_administrator(const struct settings *asked)
{
    struct policy *policy = allocate(1, sizeof(*policy));
    policy->administrator = policy_read_administrator();
    start_from_administrator(policy);
    merge(policy, asked);
    drop_proxy_variables(&policy->administrator.settings);
    return policy;
}

/* Returns the settings of the files that --policy names, in order. */
static struct settings *read_files(struct policy *policy, const struct settings *command_line,
                                   const char *workspace, size_t *count)
{
    struct settings *named = NULL;
    documents_begin();
    policy->administrator = policy_read_administrator();
    policy->user = policy_read_user();
    SETTINGS_FOR_EACH(path, command_line, OPTION_POLICY) {
        named = grow(named, *count, sizeof(*named));
        named[(*count)++] = policy_read_named(path->text).settings;
    }
    /* Last, since a file that took the parser over could speak for any that came after it. */
    policy->repository = policy_read_repository(workspace);
    documents_end();
    return named;
}

struct policy *policy_resolve(const struct settings *command_line, const char *workspace,
                              const char *trusted)
{
    struct policy *policy = allocate(1, sizeof(*policy));
    size_t named_count = 0;
    const struct settings *named = read_files(policy, command_line, workspace, &named_count);
    policy->trusted =
        trusted && policy->repository.path && text_equal(trusted, policy->repository.text);

    start_from_administrator(policy);
    merge(policy, &policy->user.settings);
    if (policy->trusted)
        merge(policy, &policy->repository.settings);
    for (size_t i = 0; i < named_count; i++)
        merge(policy, &named[i]);
    merge(policy, command_line);
    const struct profile *profile = profile_find(&policy->settings);
    if (profile) {
        struct settings built_in = profile_settings(profile, &policy->settings);
        merge(policy, &built_in);
    }
    if (!policy->trusted)
        merge_untrusted(policy);
    SETTINGS_FOR_EACH(variable, &policy->administrator.settings, OPTION_ENV) {
        settings_append(&policy->settings.values[OPTION_ENV], variable);
    }
    drop_proxy_variables(&policy->administrator.settings);
    policy->settings.operands = command_line->operands;
    return policy;
}
