/* The sentry's own descriptors 0, 1 and 2 as guest files. */
#pragma once

#include "kernel/file.h"

/* A regular file or block device. */
MUST_CHECK int host_stream_open_file(int descriptor, struct file **file);
/*
 * A pipe, a socket, or anything else without positions; the guest sees a pipe. non_blocking says
 * that the open file is ours alone and has O_NONBLOCK.
 */
MUST_CHECK int host_stream_open_pipe(int descriptor, bool non_blocking, struct file **file);

/* Whether a file with these flags asks for no access that the host's descriptor lacks. */
bool host_stream_allows(int descriptor, int flags);
