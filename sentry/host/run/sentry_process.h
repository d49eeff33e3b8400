/* The sentry and its guests as host processes: one process group, which dies with interpose. */
#pragma once

#include "sentry/host/support/process.h"
#include "wire/launch.h"

#include <sys/types.h>

struct sentry_process {
    pid_t group;  /* its leader stays unreaped, so the number is ours until sentry_process_end */
    pid_t sentry; /* as the kernel names the sender of control messages; 0 before the first */
    int control;
};

/*
 * descriptors holds what the sentry gets under each number, or -1. LAUNCH_CONTROL and LAUNCH_STUB
 * are filled in here. The caller keeps its own.
 */
struct sentry_process sentry_process_start(int descriptors[LAUNCH_FIRST_FREE]);
/* Returns 1 for a message, whose text ends in NUL; 0 if none is waiting; -1 if the sentry is gone.
 */
int sentry_process_receive(struct sentry_process *process, struct control_message *message);
void sentry_process_send(const struct sentry_process *process, struct control_message *message);
/* Kills the group and waits until all of it is gone. Returns the sentry's wait status. */
int sentry_process_end(struct sentry_process *process);
