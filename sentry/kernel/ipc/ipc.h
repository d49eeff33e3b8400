/*
 * System V IPC: semaphore sets, message queues and shared memory. The sandbox is one namespace.
 * The functions serve the caller, take the arguments of their syscalls, and return a value or a
 * negative errno.
 */
#pragma once

#include "kernel/guest_memory.h"

/* Linux's defaults, which the sysctls show. */
#define SEMAPHORE_SETS_MAX 32000
#define SEMAPHORES_PER_SET_MAX 32000
#define SEMAPHORE_OPERATIONS_MAX 500
#define SEMAPHORE_VALUE_MAX 32767
#define MESSAGE_QUEUES_MAX 32000
#define MESSAGE_BYTES_MAX 8192
#define MESSAGE_QUEUE_BYTES 16384
#define SEGMENTS_MAX 4096
#define SEGMENT_BYTES_MAX (UINT64_MAX - (1 << 24))
#define SEGMENT_PAGES_MAX (UINT64_MAX - (1 << 24))
/* Ours: the sentry's memory for all sets, undo records and messages together. */
#define IPC_HEAP_BYTES_MAX (128 * MIB)
#define SEMAPHORES_MAX (IPC_HEAP_BYTES_MAX / 16)

struct task;
struct text;

/* CLONE_SYSVSEM. */
MUST_CHECK int semaphore_undo_share(struct task *parent, struct task *child);
/* At exit, and for unshare(CLONE_SYSVSEM). It does not park. */
void semaphore_undo_exit(struct task *task);
/* Removes every object, once no task is left and before vfs_stop. */
void ipc_stop(void);

struct sembuf;

int semaphore_get(key_t key, int count, int flags);
int semaphore_control(int id, int number, int command, uint64_t argument);
/* Parks. */
int semaphore_operate(int id, const struct sembuf *operations, size_t count, int64_t deadline);

int message_queue_get(key_t key, int flags);
int message_queue_control(int id, int command, guest_address argument);
/* These two park. */
int message_queue_send(int id, guest_address from, size_t length, int flags);
ssize_t message_queue_receive(int id, guest_address to, size_t room, long type, int flags);

int segment_get(key_t key, size_t size, int flags);
int segment_control(int id, int command, guest_address argument);
/* These two park. */
int64_t segment_attach(int id, guest_address address, int flags);
int segment_detach(guest_address address);

/* The files of /proc/sysvipc. */
void semaphore_show_all(struct text *text);
void message_queue_show_all(struct text *text);
void segment_show_all(struct text *text);
