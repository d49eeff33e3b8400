/* Starting a sandbox only to look around in it, for audit and doctor. */
#pragma once

#include "sentry/helpers/probe/probe.h"
#include "sentry/host/run/sandbox.h"

struct observation {
    const char *kind;
    const char *subject;
    const char *detail;
};

struct inspection {
    bool succeeded; /* if not, the reason has been printed */
    unsigned walls;
    const char *kernel;
    struct observation *observations;
    size_t count;
};

/* Runs the probe as planned, but on an overlay of its own, and with no log, port or time limit. */
struct inspection inspection_run(const struct plan *plan, const struct strings *requests);

/* The version of Landlock that this kernel has, or 0. */
int landlock_version(void);
/* "Landlock and namespaces", for the WALL_* bits. */
const char *walls_text(unsigned walls);
/* What a sentry that was taken over could still do behind those walls. */
const char *walls_remaining_reach(unsigned walls);
