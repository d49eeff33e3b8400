/* The System V IPC syscalls. */
#include "sentry/kernel/ipc/ipc.h"

#include "sentry/syscalls/syscall.h"

#include <sys/sem.h>

long sys_semget(const struct syscall *call)
{
    return semaphore_get(call->arguments[0], call->arguments[1], call->arguments[2]);
}

long sys_semctl(const struct syscall *call)
{
    return semaphore_control(call->arguments[0], call->arguments[1], call->arguments[2],
                             call->arguments[3]);
}

static long operate(const struct syscall *call, guest_address timeout)
{
    struct sembuf operations[SEMAPHORE_OPERATIONS_MAX];
    unsigned count = call->arguments[2];
    int64_t duration = 0;
    int error = timeout ? timespec_read(timeout, &duration) : 0;
    if (error)
        return error;
    if (count > SEMAPHORE_OPERATIONS_MAX)
        return -E2BIG;
    if (count == 0)
        return -EINVAL;
    if (guest_read(operations, call->arguments[1], count * sizeof(operations[0])) < 0)
        return -EFAULT;
    return semaphore_operate(call->arguments[0], operations, count,
                             timeout ? deadline_after(duration) : DEADLINE_NEVER);
}

long sys_semop(const struct syscall *call)
{
    return operate(call, 0);
}

long sys_semtimedop(const struct syscall *call)
{
    return operate(call, call->arguments[3]);
}

long sys_msgget(const struct syscall *call)
{
    return message_queue_get(call->arguments[0], call->arguments[1]);
}

long sys_msgctl(const struct syscall *call)
{
    return message_queue_control(call->arguments[0], call->arguments[1], call->arguments[2]);
}

long sys_msgsnd(const struct syscall *call)
{
    return message_queue_send(call->arguments[0], call->arguments[1], call->arguments[2],
                              call->arguments[3]);
}

long sys_msgrcv(const struct syscall *call)
{
    return message_queue_receive(call->arguments[0], call->arguments[1], call->arguments[2],
                                 call->arguments[3], call->arguments[4]);
}

long sys_shmget(const struct syscall *call)
{
    return segment_get(call->arguments[0], call->arguments[1], call->arguments[2]);
}

long sys_shmctl(const struct syscall *call)
{
    return segment_control(call->arguments[0], call->arguments[1], call->arguments[2]);
}

long sys_shmat(const struct syscall *call)
{
    return segment_attach(call->arguments[0], call->arguments[1], call->arguments[2]);
}

long sys_shmdt(const struct syscall *call)
{
    return segment_detach(call->arguments[0]);
}
