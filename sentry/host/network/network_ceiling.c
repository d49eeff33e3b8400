#include "network_ceiling.h"

#include "network.h"
#include "sentry/host/policy/policy.h"

static void hold_rules(struct proxy_rules *rules, const struct proxy_rules *ceiling,
                       const struct settings *settings)
{
    const struct proxy_rule *beyond = proxy_rules_confine(rules, ceiling);
    if (!beyond)
        return;
    const char *hint = "";
    if (text_equal(beyond->written, "@npm"))
        hint = text_format("; your npm is set to %s, and @npm in that policy is only what the "
                           "system's npm is set to",
                           beyond->host.text);
    fail("the rule %s, from %s, goes beyond what the administrator's policy allows%s%s",
         text_quote(beyond->written), beyond->origin,
         settings->ceiling ? text_format(" (%s)", origin_text(settings->ceiling->origin)) : "",
         hint);
}

/* Whether the ceiling has all that the rule allows, with no limit that the rule lacks. */
static bool admits(const struct proxy_rules *ceiling, const struct proxy_rule *rule)
{
    struct proxy_rule held = *rule;
    return !proxy_rules_confine(&(struct proxy_rules){.items = &held, .count = 1}, ceiling) &&
           held.any_tcp == rule->any_tcp && held.public_only == rule->public_only;
}

static struct proxy_rule redirected(const struct proxy_rule *rule,
                                    const struct network_added_host *added)
{
    struct proxy_rule moved = *rule;
    moved.wildcard = moved.public_only = false;
    moved.host = added->address;
    moved.port = added->port ? added->port : rule->port;
    return moved;
}

/* What the rules allow of the name, they now allow of the address. */
static bool admits_added_host(const struct proxy_rules *ceiling, const struct proxy_rules *rules,
                              const struct network_added_host *added)
{
    bool used = false;
    for (size_t i = 0; i < rules->count; i++) {
        if (!proxy_rule_matches_host(&rules->items[i], &added->name))
            continue;
        used = true;
        struct proxy_rule moved = redirected(&rules->items[i], added);
        if (!admits(ceiling, &moved))
            return false;
    }
    return used ||
           admits(ceiling, &(struct proxy_rule){.host = added->address, .port = added->port});
}

static bool is_users(const struct setting *setting)
{
    return setting->origin.layer != LAYER_ADMINISTRATOR;
}

void ceiling_hold(struct proxy_rules *rules, const struct settings *settings)
{
    /* Reading the ceiling may take a run of npm. */
    if (!settings->has_ceiling || (rules->count == 0 && !settings_has(settings, OPTION_ADD_HOST))) {
        network_check_rules(settings->ceiling);
        return;
    }
    struct proxy_rules ceiling = {.workspace = rules->workspace};
    network_add_rules(&ceiling, settings->ceiling, false);
    hold_rules(rules, &ceiling, settings);
    SETTINGS_FOR_EACH(setting, settings, OPTION_ADD_HOST) {
        struct network_added_host added = network_added_host_parse(setting);
        if (is_users(setting) && !admits_added_host(&ceiling, rules, &added))
            fail("%s: that address goes beyond what the administrator's policy allows; it can "
                 "give the name an address, under \"add-host\" in " POLICY_ADMINISTRATOR_FILE,
                 setting_label(OPTION_ADD_HOST, setting));
    }
    proxy_rules_free(&ceiling);
}

/* A proxy gets all the traffic and can send it anywhere, so it takes a rule for any TCP. */
static bool admits_server(const struct settings *settings, const struct proxy_host *host,
                          uint16_t port)
{
    struct proxy_rules rules = {0};
    network_add_rules(&rules, settings->ceiling, false);
    bool admitted =
        !settings->has_ceiling ||
        admits(&rules, &(struct proxy_rule){.host = *host, .port = port, .any_tcp = true});
    SETTINGS_FOR_EACH(setting, settings, OPTION_DENY) {
        struct proxy_rule rule;
        if (!is_users(setting) && proxy_rule_parse(setting->text, true, &rule) == 0 &&
            proxy_rule_matches_host(&rule, host) && (!rule.port || rule.port == port))
            admitted = false;
    }
    proxy_rules_free(&rules);
    return admitted;
}

bool ceiling_admits_upstream(const struct settings *settings,
                             const struct network_upstream *upstream)
{
    const struct setting *first = settings->values[OPTION_UPSTREAM_PROXY];
    bool fixed = first && !is_users(first);
    SETTINGS_FOR_EACH(setting, settings, OPTION_ADD_HOST) {
        struct network_added_host added = network_added_host_parse(setting);
        if (!is_users(setting) || !text_equal(added.name.text, upstream->host.text))
            continue;
        if (fixed)
            fail("%s: the administrator's policy sets that host as the upstream proxy (%s)",
                 setting_label(OPTION_ADD_HOST, setting), origin_text(first->origin));
        if (!admits_server(settings, &added.address, added.port ? added.port : upstream->port))
            return false;
    }
    return fixed || admits_server(settings, &upstream->host, upstream->port);
}
