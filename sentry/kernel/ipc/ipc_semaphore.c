/* Semaphore sets: semget and semctl. */
#include "ipc_semaphore.h"

#include "kernel/caller.h"
#include "kernel/node.h"

#include <errno.h>
#include <stdlib.h>

#define UNDO_STRUCT_BYTES 20 /* a constant that Linux still reports */

static struct ipc_table table;
static int total_semaphores;

static int create_set(uint64_t count, UNUSED int flags, struct ipc_object **object)
{
    if (count == 0)
        return -EINVAL;
    if (total_semaphores + count > SEMAPHORES_MAX)
        return -ENOSPC;
    struct semaphore_set *set = ipc_allocate(sizeof(*set) + count * sizeof(struct semaphore));
    if (!set)
        return -ENOMEM;
    set->count = count;
    total_semaphores += count;
    *object = &set->object;
    return 0;
}

static uint64_t set_size(const struct ipc_object *object)
{
    return ((const struct semaphore_set *)object)->count;
}

static void remove_set(struct ipc_object *object)
{
    struct semaphore_set *set = (struct semaphore_set *)object;
    semaphore_set_abandon(set);
    ipc_forget(&semaphore_kind, object);
    total_semaphores -= set->count;
    ipc_free(set);
}

const struct ipc_kind semaphore_kind = {&table, SEMAPHORE_SETS_MAX, create_set, set_size,
                                        remove_set};

int semaphore_get(key_t key, int count, int flags)
{
    if (count < 0 || count > SEMAPHORES_PER_SET_MAX)
        return -EINVAL;
    return ipc_get(&semaphore_kind, key, count, flags);
}

static int write_info(bool usage, guest_address to)
{
    struct seminfo info = {
        .semmap = SEMAPHORES_MAX,
        .semmni = SEMAPHORE_SETS_MAX,
        .semmns = SEMAPHORES_MAX,
        .semmnu = SEMAPHORES_MAX,
        .semmsl = SEMAPHORES_PER_SET_MAX,
        .semopm = SEMAPHORE_OPERATIONS_MAX,
        .semume = SEMAPHORE_OPERATIONS_MAX,
        .semusz = usage ? table.count : UNDO_STRUCT_BYTES,
        .semvmx = SEMAPHORE_VALUE_MAX,
        .semaem = usage ? total_semaphores : SEMAPHORE_VALUE_MAX,
    };
    return ipc_write_info(&semaphore_kind, to, &info, sizeof(info));
}

static int write_status(int number, enum ipc_lookup lookup, guest_address to)
{
    struct ipc_object *object = NULL;
    int result = ipc_find_for_status(&semaphore_kind, number, lookup, &object);
    if (result < 0)
        return result;
    const struct semaphore_set *set = (struct semaphore_set *)object;
    struct semid_ds status = {.sem_perm = object->permissions,
                              .sem_otime = set->operation_time,
                              .sem_ctime = object->change_time,
                              .sem_nsems = set->count};
    return guest_write(to, &status, sizeof(status)) < 0 ? -EFAULT : result;
}

static int set_status(int id, guest_address from)
{
    struct semid_ds status;
    if (guest_read(&status, from, sizeof(status)) < 0)
        return -EFAULT;
    return ipc_set_permissions(ipc_find(&semaphore_kind, id), &status.sem_perm);
}

static int assign(struct semaphore_set *set, int first, int count, const uint16_t *values)
{
    for (int i = 0; i < count; i++) {
        if (values[i] > SEMAPHORE_VALUE_MAX)
            return -ERANGE;
    }
    for (int i = 0; i < count; i++)
        set->semaphores[first + i] = (struct semaphore){values[i], caller->pid()};
    semaphore_set_forget_undo(set, first, count);
    set->object.change_time = ipc_now();
    semaphore_set_changed(set);
    return 0;
}

static int set_value(int id, int number, int value)
{
    if (value < 0 || value > SEMAPHORE_VALUE_MAX)
        return -ERANGE;
    struct semaphore_set *set = ipc_find(&semaphore_kind, id);
    if (!set || number < 0 || number >= set->count)
        return -EINVAL;
    if (!ipc_permits(&set->object, IPC_MAY_WRITE))
        return -EACCES;
    return assign(set, number, 1, &(uint16_t){value});
}

static int copy_all(struct semaphore_set *set, bool in, guest_address address)
{
    size_t size = set->count * sizeof(uint16_t);
    uint16_t *values = malloc(size);
    if (!values)
        return -ENOMEM;
    for (int i = 0; i < set->count; i++)
        values[i] = set->semaphores[i].value;
    int error = in ? guest_read(values, address, size) : guest_write(address, values, size);
    if (in && !error)
        error = assign(set, 0, set->count, values);
    free(values);
    return error;
}

static int access_values(int id, int number, int command, guest_address address)
{
    struct semaphore_set *set = ipc_find(&semaphore_kind, id);
    if (!set)
        return -EINVAL;
    if (!ipc_permits(&set->object, command == SETALL ? IPC_MAY_WRITE : IPC_MAY_READ))
        return -EACCES;
    if (command == GETALL || command == SETALL)
        return copy_all(set, command == SETALL, address);
    if (number < 0 || number >= set->count)
        return -EINVAL;
    if (command == GETNCNT || command == GETZCNT)
        return semaphore_count_sleepers(set, number, command == GETZCNT);
    return command == GETVAL ? set->semaphores[number].value : set->semaphores[number].pid;
}

int semaphore_control(int id, int number, int command, uint64_t argument)
{
    if (id < 0)
        return -EINVAL;
    switch (command) {
    case IPC_INFO:
    case SEM_INFO:
        return write_info(command == SEM_INFO, argument);
    case IPC_STAT:
        return write_status(id, IPC_BY_ID, argument);
    case SEM_STAT:
        return write_status(id, IPC_BY_INDEX, argument);
    case SEM_STAT_ANY:
        return write_status(id, IPC_BY_INDEX_UNCHECKED, argument);
    case IPC_SET:
        return set_status(id, argument);
    case IPC_RMID:
        return ipc_remove(&semaphore_kind, id);
    case SETVAL:
        return set_value(id, number, argument);
    case GETALL:
    case SETALL:
    case GETVAL:
    case GETPID:
    case GETNCNT:
    case GETZCNT:
        return access_values(id, number, command, argument);
    default:
        return -EINVAL;
    }
}

void semaphore_show_all(struct text *text)
{
    text_printf(text, "%10s %10s %5s %10s %5s %5s %5s %5s %10s %10s\n", "key", "semid", "perms",
                "nsems", "uid", "gid", "cuid", "cgid", "otime", "ctime");
    for (int i = 0; i < table.end; i++) {
        const struct semaphore_set *set = ipc_at(&semaphore_kind, i);
        if (!set)
            continue;
        const struct ipc_perm *owner = &set->object.permissions;
        text_printf(text, "%10d %10d  %4o %10d %5u %5u %5u %5u %10ld %10ld\n", owner->__key,
                    set->object.id, owner->mode, set->count, owner->uid, owner->gid, owner->cuid,
                    owner->cgid, set->operation_time, set->object.change_time);
    }
}
