/* Bringing the platform up, in the order that the second wall needs. */
#pragma once

#include "platform/abi/slot.h"

/*
 * Raises the namespaces and Landlock, and returns the WALL_* bits. It may return in a new process.
 * It ends the sandbox if neither wall can be had, unless the launch says that one wall will do.
 */
unsigned platform_confine(void);

/*
 * Starts the template and the sentry's threads, and puts the filter on. It returns with the kernel
 * lock held, and gives the table of what the stub sends ahead, for the kernel to fill in.
 */
struct published *platform_start(const uint64_t *cpus, unsigned task_limit);

/* Lets go of the kernel lock. The main thread becomes the poller. */
_Noreturn void platform_run(void);
/* Ends the sentry, and with it every guest. */
_Noreturn void platform_exit(void);
