/* What the two files of socket syscalls share. */
#pragma once

#include "kernel/netstack.h"

/* Stores a reference in file, which the caller puts even on failure: -EBADF or -ENOTSOCK. */
MUST_CHECK int socket_lookup(int descriptor, struct file **file, struct socket **socket);
MUST_CHECK int socket_address_read(struct socket_address *address, guest_address from, int length);
/* Copies as much as the int at length allows, and stores the full length there. */
MUST_CHECK int socket_address_write(const struct socket_address *address, guest_address to,
                                    guest_address length);
