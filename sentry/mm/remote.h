/* Reading and writing the memory of a process that need not be the caller's. */
#pragma once

#include "platform/guest/thread.h"

/*
 * Moves bytes between local and the ranges of remote, which are addresses in space, until either
 * ends. Returns the count, or a negative errno if the first page failed. It parks.
 */
MUST_CHECK ssize_t mm_move_remote(struct io *local, struct space *space, struct io *remote,
                                  bool writing);
