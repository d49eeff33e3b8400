/* The values of the network options, parsed. A malformed one ends the program with fail(). */
#pragma once

#include "sentry/host/policy/settings.h"
#include "wire/launch.h"
#include "wire/proxy_rules.h"

struct network_secret {
    const char *name;
    struct strings hosts; /* each HOST[:PORT], perhaps with a wildcard */
};

struct network_secret network_secret_parse(const struct setting *setting);

struct network_added_host {
    struct proxy_host name;
    struct proxy_host address;
    uint16_t port; /* 0 keeps the one that was asked for */
};

struct network_added_host network_added_host_parse(const struct setting *setting);

struct network_upstream {
    struct proxy_host host;
    uint16_t port;           /* 0 if there is none */
    const char *credentials; /* USER:PASSWORD, or "" */
};

/* Adds the rule of each setting in the list. */
void network_add_rules(struct proxy_rules *rules, const struct setting *settings, bool deny);

/* Adds the proxy's records for --publish and --add-host. */
void network_options_describe_addresses(const struct settings *settings,
                                        struct launch_builder *records);
/* Those for --upstream-proxy or the caller's HTTPS_PROXY, and for NO_PROXY. */
void network_options_describe_upstream(const struct settings *settings,
                                       struct launch_builder *records);
/* Those for --secret. Adds NAME=PLACEHOLDER to the variables. */
void network_options_describe_secrets(const struct settings *settings,
                                      const struct proxy_rules *rules,
                                      struct launch_builder *records, struct strings *variables);
