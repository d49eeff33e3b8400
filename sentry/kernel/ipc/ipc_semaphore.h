/* What semctl and semop share. */
#pragma once

#include "ipc_object.h"
#include "list.h"

#include <sys/sem.h>

struct semaphore {
    int value;
    pid_t pid; /* that last changed it */
};

struct semaphore_set {
    struct ipc_object object;
    time_t operation_time;
    struct list requests; /* that sleep, oldest first */
    struct list undo_records;
    int count;
    struct semaphore semaphores[];
};

/* Completes the sleeping requests that can now go ahead. */
void semaphore_set_changed(struct semaphore_set *set);
/* Fails the sleeping requests and drops the undo records. */
void semaphore_set_abandon(struct semaphore_set *set);
/* Zeroes every process's adjustment of these semaphores. */
void semaphore_set_forget_undo(struct semaphore_set *set, int first, int count);
int semaphore_count_sleepers(const struct semaphore_set *set, int number, bool for_zero);
