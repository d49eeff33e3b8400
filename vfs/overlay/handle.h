/* Host descriptors that can be opened again, and are therefore closed when too many lie idle. */
#pragma once

#include "list.h"

#include <sys/types.h>

/* A zeroed handle is closed. */
struct handle {
    bool open;
    int descriptor;
    unsigned holds; /* while there are any it stays open; it may be held before it is opened */
    struct list_link idle;
};

/* As host_open, but gives up idle descriptors if the host has no more. */
MUST_CHECK int handle_open_host(int directory, const char *name, int flags, mode_t mode);
/* Takes over the descriptor, and may close other handles that are not held. */
void handle_set(struct handle *handle, int descriptor);
/* The descriptor, or -EBADF. It stays valid until the next handle_set or handle_open_host. */
int handle_use(struct handle *handle);
void handle_hold(struct handle *handle);
void handle_release(struct handle *handle);
void handle_close(struct handle *handle);
/* The same, but the host's call waits until the kernel lock is free. */
void handle_close_later(struct handle *handle);
