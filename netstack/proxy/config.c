#include "config.h"

#include "buffer.h"
#include "netstack/proxy/http/scrub.h"

#include <string.h>

struct config config;

static bool load_rule(const struct launch_record *record, struct proxy_error *error)
{
    struct proxy_rule rule;
    if (!proxy_rule_parse(record->fields[1], strcmp(record->fields[0], "allow") != 0, &rule, error))
        return false;
    rule.any_tcp = strchr(record->fields[2], 't');
    rule.public_only = strchr(record->fields[2], 'p');
    rule.fold_case = strchr(record->fields[2], 'f');
    rule.written = (char *)record->fields[3];
    return proxy_rules_append(&config.rules, &rule, error);
}

static bool load_secret(const struct launch_record *record, struct proxy_error *error)
{
    struct secret *secret = &config.secrets[config.secret_count++];
    secret->name = record->fields[0];
    secret->placeholder = record->fields[1];
    secret->value = record->fields[2];
    scrub_register(secret->value);
    LAUNCH_FOR_EACH(host, "secret-host") {
        struct proxy_rule rule;
        if (strcmp(host->fields[0], secret->name) == 0 &&
            !(proxy_rule_parse(host->fields[1], false, &rule, error) &&
              proxy_rules_append(&secret->hosts, &rule, error)))
            return false;
    }
    return true;
}

bool config_load(int descriptor, struct proxy_error *error)
{
    int result = launch_load(descriptor);
    if (result < 0)
        return proxy_fail(error, "cannot read the launch records: %s", strerror(-result));
    config.log = launch_has_option("log");
    LAUNCH_FOR_EACH(record, "rule") {
        if (!load_rule(record, error))
            return false;
    }
    LAUNCH_FOR_EACH(record, "upstream")
        scrub_register(record->fields[1]);
    size_t count = 0;
    LAUNCH_FOR_EACH(record, "secret")
        count++;
    config.secrets = proxy_allocate(count, sizeof(*config.secrets));
    LAUNCH_FOR_EACH(record, "secret") {
        if (!load_secret(record, error))
            return false;
    }
    return true;
}

bool config_secret_goes_to(const struct secret *secret, const struct proxy_host *host,
                           uint16_t port)
{
    for (size_t i = 0; i < secret->hosts.count; i++) {
        const struct proxy_rule *rule = &secret->hosts.items[i];
        if (proxy_rule_matches_host(rule, host) && (!rule->port || rule->port == port))
            return true;
    }
    return false;
}

const struct secret *config_find_secret(const struct proxy_host *host, uint16_t port)
{
    for (size_t i = 0; i < config.secret_count; i++) {
        if (config_secret_goes_to(&config.secrets[i], host, port))
            return &config.secrets[i];
    }
    return NULL;
}
