/* What the regular files of every file system have in common. */
#pragma once

#include "vfs/core/dentry.h"

/* Moves the offset for O_APPEND, shortens io to RLIMIT_FSIZE and drops set-id bits. */
MUST_CHECK int regular_begin_write(struct file *file, struct io *io, int64_t *offset, int flags);

/* Between io and a host file, which must stay open meanwhile. flags are RWF_*. */
MUST_CHECK ssize_t regular_read_host(int descriptor, struct io *io, int64_t *offset, int64_t size);
MUST_CHECK ssize_t regular_write_host(int descriptor, struct io *io, int64_t *offset, int flags);
MUST_CHECK ssize_t regular_read_memory(const char *bytes, int64_t size, struct io *io,
                                       int64_t *offset);
/* descriptor is asked where the holes are; with -1 there are none. */
int64_t regular_seek(struct file *file, int64_t offset, int whence, int64_t size, int descriptor);
/* A host file in memory with this content. Returns its descriptor. */
MUST_CHECK int regular_memory_file(const char *bytes, size_t length);
/* Seals such a file against every change. */
MUST_CHECK int regular_freeze(int descriptor);

/* Takes the set-id bits off a file that an unprivileged caller changes. */
MUST_CHECK int attributes_drop_privileges(struct dentry *dentry);
/* Has the file system store the changes, then makes them. No permission is checked. */
MUST_CHECK int attributes_change(struct dentry *dentry, const struct attributes *wanted,
                                 unsigned changes);
