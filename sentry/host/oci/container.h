/*
 * A container's state: the directory ROOT/ID. It holds
 *
 *   state         the record below, replaced whole, and written before what it names is made
 *   config.json   as it was at create
 *   held          until start
 *   control       the monitor's socket
 *   mounts/       a mount point in the monitor's own namespace; always empty elsewhere
 *   log           warnings, if there is no --log
 *
 * The status is never stored: it follows from the monitor's life, `held` and the cgroup.
 */
#pragma once

#include "field.h"
#include "oci.h"

enum status {
    STATUS_CREATING = 1 << 0,
    STATUS_CREATED = 1 << 1,
    STATUS_RUNNING = 1 << 2,
    STATUS_PAUSED = 1 << 3,
    STATUS_STOPPED = 1 << 4,
};

struct container {
    const char *id;
    const char *directory;
    const char *bundle;
    const char *created; /* RFC 3339 */
    bool ready;          /* create has finished */
    pid_t pid;           /* of the monitor */
    uint64_t start_time; /* which tells it from a later process with that pid */
    struct strings cgroups;
    struct field config;
};

const char *container_root(const struct invocation *invocation);
bool container_id_is_valid(const char *id);
/* Makes the directory, which must not exist. Fails, as the next two do, if the id is malformed. */
struct container container_make(const struct invocation *invocation, const char *bundle,
                                const char *config_text);
/* False if there is none. One that a crash left without a record is found, as stopped. */
bool container_find(const char *root, const char *id, struct container *container);
/* Fails unless it exists and has one of these statuses. `verb` is for the message. */
struct container container_open(const struct invocation *invocation, const char *verb,
                                unsigned statuses);
/* Reads the record again, which the monitor adds to. */
void container_reload(struct container *container);
void container_save(const struct container *container);
const char *container_path(const struct container *container, const char *name);
const char *container_rootfs(const struct container *container);

/* 0 if there is no such process, or it has exited. */
uint64_t process_start_time(pid_t pid);
/* A pidfd for the monitor, or -1 if that has exited. */
int container_monitor(const struct container *container);
enum status container_status(const struct container *container);
const char *status_name(enum status status);
/* The state as the specification has it, and as hooks get it. */
const char *container_json(const struct container *container, enum status status);

/* destroy.c */
/* Ends the monitor, and with it everything. Does not wait. */
void container_kill(const struct container *container);
/* Kills, waits, removes the cgroup and the state, and runs the poststop hooks. */
void container_destroy(const struct container *container);
