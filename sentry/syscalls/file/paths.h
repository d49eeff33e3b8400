/* Turning a syscall's path or descriptor into the file that it means. Nothing here parks. */
#pragma once

#include "sentry/syscalls/syscall.h"

#include "kernel/file_calls.h"

#include <limits.h>

#define AT_LOOKUP_FLAGS (AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)

/* Returns 0, -EFAULT or -ENAMETOOLONG. */
MUST_CHECK int path_read(char path[PATH_MAX], guest_address address);
/* As vfs_find, with the path in the guest's memory. */
MUST_CHECK int path_find(int directory, guest_address address, int flags, struct dentry **dentry);
/* What an open descriptor leads to. Fails with -EBADF for one opened with O_PATH. */
MUST_CHECK int path_of_descriptor(int descriptor, struct dentry **dentry);
/* Reads a struct that newer kernels have made longer: what we do not know of must be zero. */
MUST_CHECK int extensible_read(void *to, size_t known, guest_address from, uint64_t size);

struct stat stat_from_statx(const struct statx *status);
