/*
 * The sentry's narrow way to the host kernel. Every call made through it has a row in
 * platform/filter/host_calls.c; any other kills the sentry. Results are values or negative errnos.
 * Of libc the confined sentry uses only what makes no calls of its own: malloc, the string
 * functions, snprintf, qsort, fnmatch.
 */
#pragma once

#include "base.h"
#include "wire/pinned.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/types.h>

#define HOST_POSITION (-1L) /* as an offset: the descriptor's own position */

/* flags are RWF_*. */
ssize_t host_read(int descriptor, void *buffer, size_t length, int64_t offset, int flags);
ssize_t host_write(int descriptor, const void *buffer, size_t length, int64_t offset, int flags);
int64_t host_seek(int descriptor, int64_t offset, int whence);
void host_close(int descriptor);
/* How many descriptors the sentry may have open. */
size_t host_descriptor_limit(void);
/*
 * The last few descriptors are kept for making processes and lending them files, where a failure
 * would kill a guest. host_open sees to that. Other files ask first, and pass what they got.
 */
bool host_has_room_for_file(void);
int host_note_file(int descriptor);
/* Returns the result. If a limit of the host's explains it, the summary will name that. */
long host_name_limit(long result);

/* name is one component. Adds O_NOFOLLOW, O_CLOEXEC and O_NOCTTY. O_TRUNC is refused. */
int host_open(int directory, const char *name, int flags, mode_t mode);
/* Never follows a symlink. An empty name means the descriptor itself. */
int host_stat(int directory, const char *name, struct statx *status);
int host_statfs(int descriptor, struct statfs *status);
ssize_t host_read_directory(int descriptor, void *entries, size_t length); /* getdents64 */
ssize_t host_read_link(int directory, const char *name, char *buffer, size_t length);
int host_make_directory(int directory, const char *name, mode_t mode);
int host_symlink(const char *text, int directory, const char *name);
int host_link(int from_directory, const char *from, int to_directory, const char *to);
int host_unlink(int directory, const char *name, int flags);
int host_rename(int from_directory, const char *from, int to_directory, const char *to,
                unsigned flags);

/* By descriptor only, and not an O_PATH one: Landlock does not guard the forms with a path. */
int host_set_mode(int descriptor, mode_t mode);
int host_set_times(int descriptor, const struct timespec times[2]);
int host_truncate(int descriptor, int64_t length);
int host_allocate(int descriptor, int mode, int64_t offset, int64_t length);
int host_sync(int descriptor);
ssize_t host_copy_range(int from, int64_t *from_offset, int to, int64_t *to_offset, size_t length);

/* Only under the option "container". An empty name means the descriptor itself. */
int host_set_owner(int directory, const char *name, uid_t uid, gid_t gid);
int host_set_mode_at(int directory, const char *name, mode_t mode);
int host_set_times_at(int directory, const char *name, const struct timespec times[2]);
int host_make_node(int directory, const char *name, mode_t mode); /* a FIFO or a socket */

/* command is F_DUPFD_CLOEXEC, F_GETFL, F_ADD_SEALS, F_GET_SEALS, F_OFD_SETLK or F_OFD_GETLK. */
int host_control(int descriptor, int command, long argument);
/* It does not wait. */
int host_flock(int descriptor, int operation);
/* An empty, sealable file in memory. */
int host_memory_file(const char *name);
/* Returns the address, or a negative errno. */
long host_map(void *address, size_t length, int protection, int flags, int descriptor,
              int64_t offset);
int host_unmap(void *address, size_t length);

/* The non-blocking inotify descriptor, or why the host gave none. */
int host_file_events(void);
/* Asks for HOST_FILE_EVENTS on a path within the numbered launch source. Returns the watch. */
int host_watch_file(size_t source, const char *path);
void host_unwatch_file(int watch);

ssize_t host_receive(int descriptor, struct msghdr *message, int flags);
int host_shutdown(int descriptor, int how);
/* The poll bits that hold now. It does not wait. */
uint32_t host_poll(int descriptor);

void host_random(void *buffer, size_t length);
/* Nanoseconds, or a negative errno. */
int64_t host_clock(clockid_t clock);
