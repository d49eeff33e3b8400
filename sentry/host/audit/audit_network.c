/* Where could data go? This is judged by the proxy's own rules: an audit dials nothing. */
#include "audit.h"

#include "sentry/host/network/network.h"
#include "sentry/host/network/network_advice.h"
#include "sentry/host/network/network_options.h"
#include "sentry/host/policy/uploads.h"

#include <string.h>

/* Toward such a host the proxy refuses every credential but the secret. */
static bool is_bound_to_secret(const struct plan *plan, const struct proxy_rule *rule)
{
    SETTINGS_FOR_EACH(setting, plan->settings, OPTION_SECRET) {
        struct network_secret secret = network_secret_parse(setting);
        for (size_t i = 0; i < secret.hosts.count; i++) {
            struct proxy_rule bound;
            if (proxy_rule_parse(secret.hosts.items[i], false, &bound) == 0 &&
                proxy_rule_is_within(rule, &bound))
                return true;
        }
    }
    return false;
}

static bool is_denied(const struct proxy_rules *rules, const struct proxy_rule *allowed)
{
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i].deny && proxy_rule_is_within(allowed, &rules->items[i]))
            return true;
    }
    return false;
}

/* An agent cannot do without it, so it is a fact to know, with nothing to mend. */
static void audit_model_host(struct audit *audit, const struct proxy_rule *rule, bool bound)
{
    if (!proxy_rule_is_narrow(rule))
        audit_add(audit, QUESTION_INSIDE, SEVERITY_OK, "model-host", NULL,
                  "%s (%s) is the model's API, and can be sent whatever is readable inside, %s",
                  rule->host.text, rule->written,
                  bound ? "under your own key only" : "under any key, since none is a --secret");
}

static void audit_rule(struct audit *audit, const struct plan *plan,
                       const struct proxy_rules *rules, const struct proxy_rule *rule)
{
    const char *host = advice_rule_host(rule);
    const char *uploads = advice_rule_uploads(rule);
    bool bound = is_bound_to_secret(plan, rule);
    if (advice_rule_serves_model(rule)) {
        audit_model_host(audit, rule, bound);
        return;
    }
    if (host_serves_metadata(host))
        audit_add(audit, QUESTION_INSIDE, SEVERITY_SERIOUS, "metadata-service", "remove the rule",
                  "%s (%s) hands out the machine's cloud credentials", host, rule->origin);
    if (uploads && advice_rule_covers_host(rule))
        audit_add(audit, QUESTION_INSIDE, bound ? SEVERITY_WARNING : SEVERITY_SERIOUS,
                  "upload-host",
                  bound ? "allow only the methods and paths that the job needs"
                        : "allow only the methods and paths that the job needs, or use a preset; "
                          "a --secret for the host keeps other accounts out",
                  "%s (%s) takes uploads from %s: %s", host, rule->origin,
                  bound ? "your own account" : "anyone", uploads);
    else if (uploads && !bound && rule->written[0] != '@')
        audit_add(audit, QUESTION_INSIDE, SEVERITY_WARNING, "upload-path",
                  "a --secret for the host keeps other accounts out",
                  "%s (%s) may take uploads to anyone's account: %s", rule->written, rule->origin,
                  uploads);
    if (proxy_host_is_local(&rule->host))
        audit_add(audit, QUESTION_INSIDE, SEVERITY_WARNING, "host-service",
                  "make sure that it runs nothing on request",
                  "%s is a service of this machine, with its own rights", rule->written);
    else if (!proxy_rule_is_narrow(rule) && !bound && !proxy_rule_is_guarded(rules, rule))
        audit_add(audit, QUESTION_ENFORCES, SEVERITY_WARNING, "host-header-unseen",
                  "name methods or a path in the rule, so that the proxy ends TLS",
                  "toward %s the proxy does not end TLS, so it cannot see the Host header: other "
                  "sites on the same servers may be within reach",
                  host);
}

static void audit_addresses(struct audit *audit, const struct settings *settings)
{
    SETTINGS_FOR_EACH(added, settings, OPTION_ADD_HOST) {
        audit_add(audit, QUESTION_INSIDE, SEVERITY_WARNING, "added-host",
                  "make sure that the rules for the name suit that address",
                  "%s sends the name to that address, even one of this machine",
                  setting_label(OPTION_ADD_HOST, added));
    }
    SETTINGS_FOR_EACH(published, settings, OPTION_PUBLISH) {
        audit_add(audit, QUESTION_INSIDE, SEVERITY_WARNING, "published-port",
                  "publish it only while you need it",
                  "%s lets any local program connect, and a browser that does runs the guest's "
                  "scripts with its own network",
                  setting_label(OPTION_PUBLISH, published));
    }
}

void audit_network(struct audit *audit, const struct plan *plan)
{
    const struct proxy_rules *rules = network_rules(plan->settings, plan->workspace->path);
    struct strings allowed = {0};
    for (size_t i = 0; i < rules->count; i++) {
        const struct proxy_rule *rule = &rules->items[i];
        if (rule->deny || is_denied(rules, rule))
            continue;
        audit_rule(audit, plan, rules, rule);
        if (!strings_contain(&allowed, rule->written))
            strings_add(&allowed, rule->written);
    }
    audit_addresses(audit, plan->settings);
    audit_add(audit, QUESTION_INSIDE, SEVERITY_OK, "network", NULL, "the network reaches %s%s",
              allowed.count ? "only: " : "nothing", strings_join(&allowed, ", "));
}
