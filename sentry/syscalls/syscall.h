/*
 * The syscall table and the one handler signature.
 *
 * The rows live in table/, by subject. A row reads
 *     SYSCALL(name, support, "what is missing", argument kinds...)
 * and is served by sys_name. Dispatch, what the stub sends ahead, tracing and the compatibility
 * page all come from the rows. A call with no row is ENOSYS.
 */
#pragma once

#include "kernel/guest_memory.h"
#include "kernel/wait.h"

#include <errno.h>
#include <time.h>

struct syscall {
    long number;
    uint64_t arguments[6];
};

/* Returns the result, a negative errno, or one of the -ERESTART values of wait.h. */
typedef long syscall_handler(const struct syscall *call);

enum syscall_support {
    SUPPORT_ABSENT,
    SUPPORT_PARTIAL,
    SUPPORT_FULL,
};

enum argument_kind {
    ARG_NONE,
    ARG_INT,
    ARG_LONG,
    ARG_SIZE,
    ARG_HEX,
    ARG_MODE,
    ARG_FD,
    ARG_DIRFD,
    ARG_SIGNAL,
    ARG_OPEN_FLAGS,
    ARG_PROTECTION,
    ARG_MAP_FLAGS,
    ARG_ADDRESS,    /* any other pointer */
    ARG_STRING,     /* read by the call; ends in NUL */
    ARG_STRINGS,    /* an array of those, which ends in NULL */
    ARG_IN_BYTES,   /* read by the call; the next argument is its length */
    ARG_IN_VECTORS, /* an iovec array whose buffers are read; the next argument is its count */
    ARG_POLLS,      /* a pollfd array; the next argument is its count */
    ARG_OUT_BYTES,  /* written by the call; the result is its length */
    ARG_IN_FIXED,   /* the first value of ARG_IN */
};

/* A pointer to a struct of this many bytes, which the call reads. */
#define ARG_IN(size) (ARG_IN_FIXED + (size))

#define SYSCALL(name, ...) syscall_handler sys_##name;
#include "sentry/syscalls/table/all.inc"
#undef SYSCALL

/* Read a timeout as nanoseconds, saturating. They fail with -EFAULT or -EINVAL. */
MUST_CHECK int timespec_read(guest_address address, int64_t *nanoseconds);
MUST_CHECK int timespec_to_nanoseconds(const struct timespec *time, int64_t *nanoseconds);
struct timespec timespec_from_nanoseconds(int64_t nanoseconds);

/*
 * For ppoll and its kind: the caller blocks this mask until the call returns and any signal that
 * ended it has been delivered. Does nothing if address is 0.
 */
MUST_CHECK int syscall_use_signal_mask(guest_address address, uint64_t size);

/*
 * The deadline for a relative timeout. If this call is a restart that ran no handler (after a stop,
 * say), it is the deadline of the first attempt.
 */
int64_t syscall_deadline(int64_t duration);

/* For close_range: gives the caller a descriptor table of its own. */
MUST_CHECK int syscall_unshare_descriptors(void);
