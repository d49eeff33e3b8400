/* Serving a call by its row in the table. */
#pragma once

#include "platform/abi/slot.h"
#include "syscall.h"

long syscall_dispatch(const struct syscall *call);
/* NULL if Linux has no such call. */
const char *syscall_name(long number);
/* An enum argument_kind. A call with no row has six of ARG_HEX. */
unsigned syscall_argument_kind(long number, size_t index);
/* Tells the stub what to send ahead with each call. */
void syscall_publish(struct published *published);
