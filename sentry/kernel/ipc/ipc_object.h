/*
 * What the three kinds of System V object share: keys, ids and permissions.
 *
 * An id is an index into the kind's table plus a sequence number, so that a stale id finds nothing.
 * Objects are not counted by references: a task that has parked looks its object up again.
 */
#pragma once

#include "ipc.h"

#include <sys/ipc.h>
#include <time.h>

#define IPC_INDEXES 32768
#define IPC_MAY_READ 4
#define IPC_MAY_WRITE 2
#define IPC_MAY_EXECUTE 1
#define IPC_MODE_BITS 0777

/* The first member of each kind's own struct. */
struct ipc_object {
    int id;
    struct ipc_perm permissions;
    time_t change_time;
};

struct ipc_table {
    struct ipc_object *objects[IPC_INDEXES];
    int count;
    int end;        /* no object has this index or a higher one */
    int first_free; /* no lower index is free */
    uint16_t sequence;
};

struct ipc_kind {
    struct ipc_table *table;
    int limit;
    /* Allocates an object of this size, or says why not. */
    int (*create)(uint64_t size, int flags, struct ipc_object **object);
    uint64_t (*size)(const struct ipc_object *object);
    /* IPC_RMID. Calls ipc_forget, now or later. */
    void (*remove)(struct ipc_object *object);
};

extern const struct ipc_kind semaphore_kind, message_queue_kind, segment_kind;

/* As semget, msgget and shmget. */
int ipc_get(const struct ipc_kind *kind, key_t key, uint64_t size, int flags);
/* These give NULL if there is none. */
void *ipc_find(const struct ipc_kind *kind, int id);
void *ipc_at(const struct ipc_kind *kind, int index);
void ipc_forget(const struct ipc_kind *kind, struct ipc_object *object);

/* access is IPC_MAY_* bits. */
bool ipc_permits(const struct ipc_object *object, unsigned access);
bool ipc_caller_owns(const struct ipc_object *object, int capability);
MUST_CHECK int ipc_set_permissions(struct ipc_object *object, const struct ipc_perm *wanted);
int ipc_remove(const struct ipc_kind *kind, int id);
/*
 * For IPC_STAT, which takes an id, and for the commands that take an index, of which only the _ANY
 * one skips the permission check. Returns what the syscall does: 0, or for an index the id.
 */
enum ipc_lookup {
    IPC_BY_ID,
    IPC_BY_INDEX,
    IPC_BY_INDEX_UNCHECKED,
};
MUST_CHECK int ipc_find_for_status(const struct ipc_kind *kind, int number, enum ipc_lookup lookup,
                                   struct ipc_object **object);
/* Copies out the answer to an _INFO command, and returns the highest index in use. */
int ipc_write_info(const struct ipc_kind *kind, guest_address to, const void *info, size_t size);

/* Zeroed memory that counts toward IPC_HEAP_BYTES_MAX, or NULL. */
void *ipc_allocate(size_t size);
void ipc_free(void *memory);
time_t ipc_now(void);
