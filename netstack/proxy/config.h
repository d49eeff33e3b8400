/* The launch records that need parsing. They are read before any thread starts, and never change.
 */
#pragma once

#include "wire/launch.h"
#include "wire/proxy_rules.h"

struct secret {
    const char *name;
    const char *placeholder;
    const char *value;
    struct proxy_rules hosts;
};

struct config {
    struct proxy_rules rules;
    struct secret *secrets;
    size_t secret_count;
    bool log;
};
extern struct config config;

MUST_CHECK int config_load(int descriptor);
bool config_secret_goes_to(const struct secret *secret, const struct proxy_host *host,
                           uint16_t port);
/* The first secret that goes to this host, or NULL. */
const struct secret *config_find_secret(const struct proxy_host *host, uint16_t port);
