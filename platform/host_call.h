/* Raw host calls for platform/ itself. They return negative errnos and never touch errno. */
#pragma once

#include "kernel/host.h"
#include "platform/abi/x86_64/registers.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define HOST_ARGUMENTS(a, b, c, d, e, f, ...) \
    (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)
#define HOST(call, ...) cpu_syscall(__NR_##call, HOST_ARGUMENTS(__VA_ARGS__, 0, 0, 0, 0, 0, 0))

/* Reading the device spares the filter getrandom. Call it while the device can be reached. */
void host_open_random(void);
void host_limits_learn(void);
/* For a guest's process that has died, with the kernel lock. */
void host_name_cpu_limit(int status, const struct rusage *usage);
/* What host_poll needs. Call it before the filter is on. */
void host_start(void);
/* A sealed memfd of this size, mapped for reading and writing. Returns it, or a negative errno. */
int host_shared_memory(const char *name, size_t size, void **mapping);
