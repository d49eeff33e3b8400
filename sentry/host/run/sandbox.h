/* One sandbox, from its settings to its exit status. Every command that starts one comes here. */
#pragma once

#include "plan.h"

/* What the sentry reported. Each list keeps at most NOTES_MAX distinct lines. */
#define NOTES_MAX 200
struct outcome {
    int status; /* for interpose to exit with */
    int signal; /* that killed the command, or 0 */
    bool started;
    unsigned walls;
    struct strings unsupported;
    struct strings limits;
    struct strings masked_reads;
    struct strings failures; /* why the status is not the command's own */
};

/*
 * Runs the settings' operands, and prints the closing summary. records may hold launch records of
 * the caller's own. Signals stay blocked afterwards.
 */
struct outcome sandbox_run(const struct plan *plan, struct launch_builder *records);

/* Some of its steps, for those who start another kind of sandbox. */
struct supervision;
void sandbox_describe_user(struct launch_builder *records);
/* The records for --strict, the limits and the like. */
void sandbox_describe_options(const struct settings *settings, struct launch_builder *records);
/* Starts the sentry with our streams. The parts have their settings and their network. */
void sandbox_start(struct supervision *parts, struct launch_builder *records);
