/* Pipes, devices, terminals and the standard streams, as the other folders see them. */
#pragma once

#include "file.h"

#include <sys/epoll.h>

struct launch_set;
struct pipe;
struct terminal;

/*
 * Give file, which the VFS has made for a node, its operations and object. Both may park.
 * pipe is the node's own slot: NULL at first, and NULL again once the last end has closed.
 */
MUST_CHECK int fifo_open(struct file *file, struct pipe **pipe);
MUST_CHECK int device_open(struct file *file, unsigned major, unsigned minor);
/* Fills io with random bytes, unless a signal comes first. It parks. */
MUST_CHECK ssize_t device_fill_randomly(struct io *io);
/* Registers the mount kind "dev". */
void devices_register(void);

/* In pages. Past the soft total new pipes are small; past the hard one there are none. */
#define PIPE_PAGES_MAX 256
#define PIPE_TOTAL_PAGES_SOFT 16384
#define PIPE_TOTAL_PAGES_HARD 131072

/* ends[0] reads and ends[1] writes. flags may hold O_NONBLOCK and O_DIRECT. */
MUST_CHECK int pipe_create(int flags, struct file *ends[2]);
/* NULL unless file is an end of a pipe or FIFO. */
struct pipe *pipe_of(const struct file *file);
/*
 * Whether up to length bytes of writes may gather under the claim. That is so while the pipe's
 * reader is coalescing and nobody else waits on it. The pipe ends the claim before anything looks
 * at it, and settling must then hand the bytes over.
 */
bool pipe_begin_write_buffer(struct file *file, struct descriptor_claim *claim, size_t length);
void pipe_end_write_buffer(struct file *file, void *bytes, size_t length);

/*
 * For splice, tee and sendfile, which check access modes and that the two pipes differ. These
 * park. nonblocking applies to the pipes alone; offset is as for file_read.
 */
MUST_CHECK ssize_t pipe_fill_from(struct pipe *pipe, struct file *from, int64_t *offset,
                                  size_t length, bool nonblocking);
MUST_CHECK ssize_t pipe_drain_to(struct pipe *pipe, struct file *to, int64_t *offset, size_t length,
                                 bool nonblocking);
MUST_CHECK ssize_t pipe_transfer(struct pipe *from, struct pipe *to, size_t length,
                                 bool nonblocking, bool consume);
/* For vmsplice: unlike a write, it returns as soon as the pipe has taken something. */
MUST_CHECK ssize_t pipe_fill_from_memory(struct pipe *pipe, struct io *io, bool nonblocking);

/* flags are those of the syscalls, less close-on-exec. */
MUST_CHECK int eventfd_create_file(uint64_t count, int flags, struct file **file);
MUST_CHECK int timerfd_create_file(clockid_t clock, int flags, struct file **file);
MUST_CHECK int epoll_create_file(struct file **file);

/* Nanoseconds. A value of 0 means that the timer is off. */
struct timerfd_setting {
    int64_t value;
    int64_t interval;
};
/* Both fail with -EINVAL for another kind of file. */
MUST_CHECK int timerfd_get(struct file *file, struct timerfd_setting *setting);
MUST_CHECK int timerfd_set(struct file *file, struct timerfd_setting setting, bool absolute);

#define EPOLL_WATCHES_MAX (1 << 20) /* in the whole sandbox */

MUST_CHECK int epoll_control(struct file *file, int operation, struct file *target, int descriptor,
                             struct epoll_event event);
/* Parks. Fills events with struct epoll_event and returns how many; 0 at the deadline. */
MUST_CHECK int epoll_collect(struct file *file, struct io *events, int64_t deadline);

/*
 * Installs descriptors 0, 1 and 2 for the caller, a command's task, which leads its session. If a
 * stream is a terminal, that becomes the session's. The host descriptors that it takes become -1.
 */
MUST_CHECK int standard_streams_open(const struct launch_set *records, int host[3]);
/* One more, beyond those. It takes the host descriptor. */
MUST_CHECK int standard_streams_add(int number, int host, bool is_file);
/* Parks until the terminals among the streams that had these descriptors have nothing to show. */
void standard_streams_flush(const int host[3]);
/* Parks until what the guest wrote has been handed to the host. */
void standard_streams_drain(void);

#define TERMINALS_MAX 4096

/* Someone is polling file for input. If it is the user's terminal, keys must now be relayed. */
void terminal_expect_input(struct file *file);
/* For /proc/PID/stat. The group is 0 if there is none. */
dev_t terminal_device(const struct terminal *terminal);
pid_t terminal_foreground_group(const struct terminal *terminal);
/* The leader of the session that terminal controls has exited. */
void terminal_session_ended(struct terminal *terminal);
