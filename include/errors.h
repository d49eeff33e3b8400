/*
 * The message that goes with a failure; host/support.h has the convention. It stands apart because
 * the proxy shares the network rules with interpose. Each thread has its own.
 */
#pragma once

#include "base.h"

/*
 * These record the message, keep errno, and return -1. The second words it "cannot ACTION PATH:
 * ERRNO'S TEXT". They allocate nothing, so a loop may fail for ever. An argument may be the
 * previous message, and %m works.
 */
PRINTF_LIKE(1, 2) int error_set(const char *format, ...);
int error_set_errno(const char *action, const char *path);
/* A copy of the latest message, which lasts until exit. Keeps errno. */
const char *error_message(void);
