/* The host-call table as users see it, and the count of what a command really called. */
#pragma once

#include "platform/filter/host_calls.h"
#include "sentry/host/policy/settings.h"

/* Those of a running sandbox, whose calls are counted. The parser has gone before they start. */
#define SURFACE_PROCESSES (HOST_PROXY + 1)

/* surface_table.c. Rows for sanitizers count only if `sanitizers` is set. */

struct surface {
    bool strict;
    bool sanitizers;
    bool container; /* as under interpose-oci */
};

extern const char *const surface_process_names[HOST_PROCESSES];
extern const char surface_exemption[];

bool surface_has_row(struct surface surface, const struct host_call *row);
/* Never HOST_STRICT_APPROVED. */
enum host_verdict surface_verdict(struct surface surface, const struct host_call *row);
/* "direct", "approved", "answered" or "refused" */
const char *surface_verdict_name(struct surface surface, const struct host_call *row);
/* The calls that the host can run for a process, sorted; or those that need no approval. */
struct strings surface_names(struct surface surface, enum host_process process, bool only_direct);
/* How many different calls the sentry and the guests have between them. */
size_t surface_total(struct surface surface);

/* surface_count.c */

#define SURFACE_NUMBERS 1024 /* the last stands for every higher one */

struct surface_counts {
    int status;   /* as run would exit */
    bool started; /* the command made a call */
    uint64_t made[SURFACE_NUMBERS];
    uint64_t reached[SURFACE_PROCESSES][SURFACE_NUMBERS];
};

/* Runs the settings' operands in a sandbox, with their standard output on standard error. */
const struct surface_counts *surface_count(struct settings *settings);
