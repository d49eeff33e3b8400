/*
 * What guests use of the host, from the host's /proc, which the sentry cannot read. Only members of
 * the sandbox's process group are ever looked at or signalled.
 */
#pragma once

#include "sentry_process.h"

/* Turns a CONTROL_USAGE_QUERY or a CONTROL_PAGES_QUERY into its answer. */
void usage_answer(const struct sentry_process *process, struct control_message *message);
/* If the guests together hold more memory than the limit, kills the largest and returns true. */
bool usage_enforce_memory(const struct sentry_process *process, uint64_t limit);
/* Turns a CONTROL_RESIDENCY_QUERY into its answer. */
void usage_answer_residency(const struct sentry_process *process, struct control_message *message);

enum usage_kind {
    USAGE_OF_MEMORY,
    USAGE_OF_MEMORY_EXACTLY,
    USAGE_OF_DISK,
};

uint64_t usage_total(const struct sentry_process *process, enum usage_kind kind);
/* Returns whether there was one. */
bool usage_kill_largest(const struct sentry_process *process, enum usage_kind kind);
/* The sentry is among them. Stops at the first -1, and returns it. */
int usage_each_process(const struct sentry_process *process, int (*visit)(pid_t pid, void *context),
                       void *context);
