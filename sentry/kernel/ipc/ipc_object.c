#include "ipc_object.h"

#include "kernel/caller.h"
#include "kernel/report.h"
#include "kernel/wait.h"

#include <errno.h>
#include <linux/capability.h>
#include <malloc.h>
#include <stdlib.h>

static struct object_count allocation_count = {.name = "System V IPC allocations"};
static size_t heap_bytes;

void *ipc_allocate(size_t size)
{
    if (heap_bytes + size > IPC_HEAP_BYTES_MAX) {
        report_limit("System V semaphores and messages (%lu MiB)", IPC_HEAP_BYTES_MAX / MIB);
        return NULL;
    }
    void *memory = calloc(1, size);
    if (memory) {
        heap_bytes += malloc_usable_size(memory);
        object_count_add(&allocation_count, 1);
    }
    return memory;
}

void ipc_free(void *memory)
{
    if (!memory)
        return;
    heap_bytes -= malloc_usable_size(memory);
    object_count_add(&allocation_count, -1);
    free(memory);
}

time_t ipc_now(void)
{
    return clock_realtime() / NANOSECONDS_PER_SECOND;
}

void *ipc_at(const struct ipc_kind *kind, int index)
{
    return index < 0 ? NULL : kind->table->objects[index % IPC_INDEXES];
}

void *ipc_find(const struct ipc_kind *kind, int id)
{
    struct ipc_object *object = ipc_at(kind, id);
    return object && object->id == id ? object : NULL;
}

static struct ipc_object *find_key(const struct ipc_table *table, key_t key)
{
    for (int i = 0; key != IPC_PRIVATE && i < table->end; i++) {
        if (table->objects[i] && table->objects[i]->permissions.__key == key)
            return table->objects[i];
    }
    return NULL;
}

static int add(struct ipc_table *table, struct ipc_object *object, key_t key, int flags)
{
    const struct credentials *credentials = caller->credentials();
    int index = table->first_free;
    while (table->objects[index])
        index++;
    table->objects[index] = object;
    table->first_free = index + 1;
    table->end = MAX(table->end, index + 1);
    table->count++;

    object->permissions.__key = key;
    object->permissions.uid = object->permissions.cuid = credentials->euid;
    object->permissions.gid = object->permissions.cgid = credentials->egid;
    object->permissions.mode = flags & IPC_MODE_BITS;
    object->permissions.__seq = table->sequence;
    object->change_time = ipc_now();
    object->id = table->sequence * IPC_INDEXES + index;
    return object->id;
}

void ipc_forget(const struct ipc_kind *kind, struct ipc_object *object)
{
    struct ipc_table *table = kind->table;
    int index = object->id % IPC_INDEXES;
    table->objects[index] = NULL;
    table->first_free = MIN(table->first_free, index);
    table->count--;
    table->sequence++;
    while (table->end > 0 && !table->objects[table->end - 1])
        table->end--;
}

int ipc_get(const struct ipc_kind *kind, key_t key, uint64_t size, int flags)
{
    struct ipc_object *object = find_key(kind->table, key);
    if (object) {
        if ((flags & IPC_CREAT) && (flags & IPC_EXCL))
            return -EEXIST;
        if (kind->size && size > kind->size(object))
            return -EINVAL;
        return ipc_permits(object, (flags | flags >> 3 | flags >> 6) & 7) ? object->id : -EACCES;
    }
    if (key != IPC_PRIVATE && !(flags & IPC_CREAT))
        return -ENOENT;
    if (kind->table->count >= kind->limit)
        return -ENOSPC;
    int error = kind->create(size, flags, &object);
    return error ? error : add(kind->table, object, key, flags);
}

bool ipc_permits(const struct ipc_object *object, unsigned access)
{
    const struct credentials *credentials = caller->credentials();
    const struct ipc_perm *permissions = &object->permissions;
    unsigned granted = permissions->mode;
    if (credentials->euid == permissions->uid || credentials->euid == permissions->cuid)
        granted >>= 6;
    else if (credentials_in_group(credentials, permissions->gid) ||
             credentials_in_group(credentials, permissions->cgid))
        granted >>= 3;
    return !(access & ~granted) || credentials_capable(credentials, CAP_IPC_OWNER);
}

bool ipc_caller_owns(const struct ipc_object *object, int capability)
{
    const struct credentials *credentials = caller->credentials();
    return credentials->euid == object->permissions.uid ||
           credentials->euid == object->permissions.cuid ||
           credentials_capable(credentials, capability);
}

/* For IPC_SET and IPC_RMID: -EINVAL or -EPERM unless the caller may change the object. */
static int ipc_check_owner(const struct ipc_object *object)
{
    if (!object)
        return -EINVAL;
    return ipc_caller_owns(object, CAP_SYS_ADMIN) ? 0 : -EPERM;
}

int ipc_set_permissions(struct ipc_object *object, const struct ipc_perm *wanted)
{
    int error = ipc_check_owner(object);
    if (error)
        return error;
    if (wanted->uid == (uid_t)-1 || wanted->gid == (gid_t)-1)
        return -EINVAL;
    struct ipc_perm *permissions = &object->permissions;
    permissions->uid = wanted->uid;
    permissions->gid = wanted->gid;
    permissions->mode = (permissions->mode & ~IPC_MODE_BITS) | (wanted->mode & IPC_MODE_BITS);
    object->change_time = ipc_now();
    return 0;
}

int ipc_remove(const struct ipc_kind *kind, int id)
{
    struct ipc_object *object = ipc_find(kind, id);
    int error = ipc_check_owner(object);
    if (!error)
        kind->remove(object);
    return error;
}

int ipc_find_for_status(const struct ipc_kind *kind, int number, enum ipc_lookup lookup,
                        struct ipc_object **object)
{
    *object = lookup == IPC_BY_ID ? ipc_find(kind, number) : ipc_at(kind, number);
    if (!*object)
        return -EINVAL;
    if (lookup != IPC_BY_INDEX_UNCHECKED && !ipc_permits(*object, IPC_MAY_READ))
        return -EACCES;
    return lookup == IPC_BY_ID ? 0 : (*object)->id;
}

int ipc_write_info(const struct ipc_kind *kind, guest_address to, const void *info, size_t size)
{
    return guest_write(to, info, size) < 0 ? -EFAULT : MAX(kind->table->end - 1, 0);
}

void ipc_stop(void)
{
    const struct ipc_kind *kinds[] = {&semaphore_kind, &message_queue_kind, &segment_kind};
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        for (int index = 0; index < kinds[i]->table->end; index++) {
            struct ipc_object *object = ipc_at(kinds[i], index);
            if (object)
                kinds[i]->remove(object);
        }
    }
}
