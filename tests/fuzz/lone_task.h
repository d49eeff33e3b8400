/*
 * Stands in for the kernel under vfs/: one task that never waits, whose buffers are its own memory
 * and whose clock moves only when it is told to. Include it once in a program.
 */
#pragma once

#include "kernel/caller.h"
#include "kernel/file.h"
#include "kernel/host.h"
#include "kernel/report.h"
#include "platform/confine/confine.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* Ends the program if a call on the host fails, or a property does not hold. */
#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

static struct {
    struct credentials *credentials;
    struct descriptor_table *descriptors;
    struct fs_context *fs;
    int64_t now;
    long live_objects;
    pid_t pid;
    uint64_t limits[RLIM_NLIMITS]; /* 0 for none */
    void (*while_waiting)(void);   /* what others do during the next wait, which then ends well */
    int sources[2];                /* the launch's: one to read, and one to write */

    int last_signal;
    char last_limit[128]; /* as the user would be told */
} task;

static const struct credentials *task_credentials(void)
{
    return task.credentials;
}

static struct descriptor_table *task_descriptors(void)
{
    return task.descriptors;
}

static struct fs_context *task_fs(void)
{
    return task.fs;
}

static pid_t task_pid(void)
{
    return task.pid;
}

static uint64_t task_limit(int resource)
{
    return task.limits[resource] ? task.limits[resource] : UINT64_MAX;
}

static void task_raise(int signal)
{
    task.last_signal = signal;
}

static void task_signal_group(UNUSED pid_t group, int signal)
{
    task.last_signal = signal;
}

static struct terminal *task_terminal(void)
{
    return NULL;
}

const struct caller_operations *caller = &(const struct caller_operations){
    .credentials = task_credentials,
    .descriptors = task_descriptors,
    .fs = task_fs,
    .pid = task_pid,
    .process_group = task_pid,
    .limit = task_limit,
    .raise = task_raise,
    .signal_group = task_signal_group,
    .terminal = task_terminal,
};

uint64_t outside_events;

int launch_source(size_t number)
{
    return task.sources[number];
}

bool launch_source_is_writable(size_t number)
{
    return number == 1;
}

int64_t clock_monotonic(void)
{
    return task.now;
}

int64_t clock_realtime(void)
{
    return task.now;
}

int64_t deadline_after(int64_t duration)
{
    return task.now + duration;
}

void object_count_add(struct object_count *count, long change)
{
    count->live += change;
    task.live_objects += change;
}

void sleep_lock_take(struct sleep_lock *lock)
{
    REQUIRE(!lock->held);
    lock->held = true;
}

void sleep_lock_release(struct sleep_lock *lock)
{
    lock->held = false;
}

long wait_for_worker(long (*work)(void *context), void *context)
{
    return work(context);
}

int wait_on(UNUSED struct wait_queue *queue, UNUSED uint32_t events, UNUSED int64_t deadline)
{
    void (*others)(void) = task.while_waiting;
    task.while_waiting = NULL;
    if (!others)
        return -EINTR;
    others();
    return 0;
}

void report_limit(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(task.last_limit, sizeof(task.last_limit), format, arguments);
    va_end(arguments);
}

void report_fatal(const char *format, ...)
{
    fprintf(stderr, "%s\n", format);
    abort();
}

void io_from_local(struct io *io, void *buffer, size_t length)
{
    *io = (struct io){.remaining = length, .local = buffer};
}

void io_skip(struct io *io, size_t length)
{
    io->local += length;
    io->remaining -= length;
}

ssize_t io_put(struct io *io, const void *from, size_t length)
{
    length = MIN(length, io->remaining);
    memcpy(io->local, from, length);
    io_skip(io, length);
    return length;
}

ssize_t io_take(struct io *io, void *to, size_t length)
{
    length = MIN(length, io->remaining);
    memcpy(to, io->local, length);
    io_skip(io, length);
    return length;
}

ssize_t io_fill(struct io *io, io_move *move, void *context)
{
    ssize_t count = move(context, io->local, io->remaining);
    io_skip(io, MAX(count, 0));
    return count;
}

ssize_t io_drain(struct io *io, io_move *move, void *context)
{
    return io_fill(io, move, context);
}

/* NOLINTBEGIN(misc-unused-parameters): what is left has nothing to do here. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* clang-format off */
void kernel_lock(void) {}
void kernel_unlock(void) {}

bool kernel_lock_is_contended(void)
{
    return false;
}

void kernel_close_later(int descriptor)
{
    host_close(descriptor);
}
void kernel_close_now(void) {}
bool report_ask(enum control_kind question, const char *text) { return false; }
void report_masked_read(const char *path) {}
void report_send(const struct control_message *message) {}
void report_unsupported(const char *format, ...) {}
void timer_start(struct timer *timer, int64_t deadline) {}
void timer_cancel(struct timer *timer) {}
void host_watch_stop(struct host_watch *watch) {}
void wait_queue_add(struct wait_queue *queue, struct waiter *waiter) {}
void wait_queue_remove(struct waiter *waiter) {}
void wait_queue_wake(struct wait_queue *queue, uint32_t events) {}
void wait_on_uninterruptibly(struct wait_queue *queue) { abort(); }
int wait_breathe(void) { return 0; }
int host_watch_start(struct host_watch *watch, int descriptor) { return -ENOSYS; }
int source_reach(size_t number, const char *inside, char *path, size_t size) { return -ENOSYS; }
int guest_read(void *to, guest_address from, size_t length) { return -EFAULT; }
int guest_write(guest_address to, const void *from, size_t length) { return -EFAULT; }
/* clang-format on */
#pragma GCC diagnostic pop
/* NOLINTEND(misc-unused-parameters) */
