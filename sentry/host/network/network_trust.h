/* Which CAs are trusted, by the proxy and inside the sandbox. Only certificates are ever copied. */
#pragma once

#include "sentry/host/policy/settings.h"
#include "wire/launch.h"

/* Each is PEM text, perhaps empty. */
struct network_trust {
    const char *system;
    const char *extra;     /* a company's, from the caller's variables, npm and --ca-file */
    const char *for_node;  /* what Node needs besides the list built into it */
    const char *authority; /* the CA of this run */
};

/* npm_ca_file may be "". */
struct network_trust network_trust_gather(const struct settings *settings, const char *npm_ca_file);
/* Whether the guest needs more than the system's own bundle, which it sees anyway. */
bool network_trust_is_needed(const struct network_trust *trust);
/* authority_suffices says that the proxy ends all TLS, so that no other CA is ever met inside. */
void network_trust_add_variables(bool authority_suffices, struct strings *variables);
void network_trust_describe(const struct network_trust *trust, struct launch_builder *records);
