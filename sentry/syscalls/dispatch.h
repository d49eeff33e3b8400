/* Serving a call by its row in the table. */
#pragma once

#include "platform/slot.h"
#include "syscall.h"

long syscall_dispatch(const struct syscall *call);
/* Tells the stub what to send ahead with each call. */
void syscall_publish(struct published *published);
