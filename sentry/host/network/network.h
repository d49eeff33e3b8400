/*
 * The network of one run, seen from outside the sandbox: its options, the proxy process, what the
 * guest must be given to trust it, and the denials for the closing summary.
 *
 * Call in order: network_start, network_describe, start the sentry, network_sentry_started,
 * network_pump whenever network_descriptor is readable, network_stop, network_summarize. With no
 * allow rule and nothing to publish, no process is started. Bad input ends the program with fail().
 */
#pragma once

#include "sentry/host/policy/settings.h"
#include "wire/launch.h"
#include "wire/proxy_rules.h"

/*
 * The allow and deny rules of every layer, held under the administrator's ceiling. Each rule's
 * origin is its origin_text. Also checks the form of the other network options.
 */
const struct proxy_rules *network_rules(const struct settings *settings, const char *workspace);

/* Fails for a malformed rule in a list that is not in force. It runs no npm. */
void network_check_rules(const struct setting *allowed);

struct network;

/* Opens the log, and returns once the proxy is confined and ready. */
struct network *network_start(const struct settings *settings, const char *workspace);

/* Adds the netstack's records and the certificate files. Call it after the other mounts. */
void network_describe(const struct network *network, struct launch_builder *builder);
/* NAME=VALUE for the guest, to replace --env's too. Those that the administrator sets are left out.
 */
struct strings network_variables(const struct network *network);
/* What becomes the sentry's LAUNCH_PROXY, or -1. It is close-on-exec. */
int network_channel(const struct network *network);
/* Closes this process's copy of the channel. */
void network_sentry_started(struct network *network);

/* To poll for input; -1 if there is no proxy, or no longer one. */
int network_descriptor(const struct network *network);
void network_pump(struct network *network);
/* For CONTROL_NETWORK_DENIED. */
void network_note_denied(struct network *network, const struct control_message *message);

/* Once the sentry is gone: lets the proxy deliver what the guests had sent, and reaps it. */
void network_stop(struct network *network);
/* Says on standard error what was denied and which flags would allow it, if anything was. */
void network_summarize(const struct network *network);
