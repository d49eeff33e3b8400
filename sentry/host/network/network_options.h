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
