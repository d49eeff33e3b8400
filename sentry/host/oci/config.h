/* All that create decides from config.json before it makes anything. */
#pragma once

#include "mounts.h"
#include "process.h"
#include "sentry/host/policy/settings.h"

struct config {
    struct oci_process process;
    struct oci_mounts mounts;
    const struct settings *settings; /* the annotations, under the administrator's policy */
    bool maps_own_user;              /* a user namespace in which the caller alone is root */
    int new_namespaces;              /* CLONE_NEW* bits, of those that engines enter by the pid */
    const char *network_namespace;   /* to join instead, or NULL */
};

struct config config_read(const struct container *container);
/* Warns of the fields of linux.resources that have no effect. */
void config_note_resources(struct field resources);

/* annotations.c */
const struct settings *annotations_resolve(struct field annotations);

/* monitor.c. Runs in the waiter, and pauses once for the hooks. */
_Noreturn void monitor_run(struct container *container, const struct config *config,
                           bool systemd_cgroup, int preserved);
