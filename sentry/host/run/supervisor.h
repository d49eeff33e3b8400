/* What interpose does while a sandbox runs: signals, the control channel, relays and limits. */
#pragma once

#include "reserve.h"
#include "sandbox.h"
#include "sentry/host/git/in/questions.h"
#include "sentry/host/network/network.h"
#include "sentry_process.h"
#include "streams.h"

/*
 * Blocks the signals that are passed on, and returns a descriptor that they arrive on. Adds a
 * record for each signal that the caller ignores, as the command must too.
 */
int supervisor_take_signals(struct launch_builder *records);

struct supervision {
    const struct settings *settings;
    struct sentry_process process; /* with no group, for a command that joins another's sandbox */
    struct streams *streams;
    struct network *network;     /* NULL for such a command */
    const char *cgroup;          /* or NULL */
    struct reserve *reserve;     /* or NULL, where an engine sets the limits */
    struct questions *questions; /* or NULL */
    int signals;
    int control_socket;     /* of join.h, or -1 */
    void (*on_start)(void); /* or NULL */
};

/* Returns once the sentry and every guest are gone. */
struct outcome supervisor_run(struct supervision *supervision);
