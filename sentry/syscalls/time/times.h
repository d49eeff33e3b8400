/* The other shapes in which calls take and give times. syscall.h has struct timespec's. */
#pragma once

#include "kernel/guest_memory.h"

#include <sys/time.h>

/* Saturates. Fails with -EINVAL. */
MUST_CHECK int timeval_to_nanoseconds(const struct timeval *time, int64_t *nanoseconds);
MUST_CHECK int itimerspec_read(guest_address address, int64_t *value, int64_t *interval);
MUST_CHECK int itimerspec_write(guest_address address, int64_t value, int64_t interval);
