#include "config.h"

#include "buffer.h"
#include "netstack/proxy/http/scrub.h"

#include <string.h>

struct config config;

static int load_rule(const struct launch_record *record)
{
    struct proxy_rule rule;
    if (proxy_rule_parse(record->fields[1], strcmp(record->fields[0], "allow") != 0, &rule) < 0)
        return -1;
    rule.any_tcp = strchr(record->fields[2], 't');
    rule.public_only = strchr(record->fields[2], 'p');
    rule.fold_case = strchr(record->fields[2], 'f');
    rule.written = (char *)record->fields[3];
    return proxy_rules_append(&config.rules, &rule);
}

/* All of a JSON web token but its signature recurs in the other tokens that a server hands out. */
static size_t public_length(const char *secret)
{
    const char *dot = strrchr(secret, '.');
    return dot && strncmp(secret, "eyJ", strlen("eyJ")) == 0 ? (size_t)(dot + 1 - secret) : 0;
}

static int load_secret(const struct launch_record *record)
{
    struct secret *secret = &config.secrets[config.secret_count++];
    secret->name = record->fields[0];
    secret->placeholder = record->fields[1];
    secret->value = record->fields[2];
    scrub_register(secret->value, public_length(secret->value));
    LAUNCH_FOR_EACH(host, "secret-host") {
        struct proxy_rule rule;
        if (strcmp(host->fields[0], secret->name) == 0 &&
            (proxy_rule_parse(host->fields[1], false, &rule) < 0 ||
             proxy_rules_append(&secret->hosts, &rule) < 0))
            return -1;
    }
    return 0;
}

int config_load(int descriptor)
{
    int result = launch_load(descriptor);
    if (result < 0)
        return error_set("cannot read the launch records: %s", strerror(-result));
    config.log = launch_has_option("log");
    LAUNCH_FOR_EACH(record, "rule") {
        if (load_rule(record) < 0)
            return -1;
    }
    LAUNCH_FOR_EACH(record, "upstream")
        scrub_register(record->fields[1], strcspn(record->fields[1], ":"));
    size_t count = 0;
    LAUNCH_FOR_EACH(record, "secret")
        count++;
    config.secrets = proxy_allocate(count, sizeof(*config.secrets));
    LAUNCH_FOR_EACH(record, "secret") {
        if (load_secret(record) < 0)
            return -1;
    }
    return 0;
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
