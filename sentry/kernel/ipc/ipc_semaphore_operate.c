/*
 * semop, and what it has to undo at exit.
 *
 * Whoever changes a set performs the sleeping requests for their tasks. So requests are served in
 * order, and one that waits for zero sees a zero that lasts only until the next call.
 */
#include "ipc_semaphore.h"
#include "sentry/kernel/task/task.h"

#include <errno.h>
#include <string.h>

#define MUST_SLEEP 1

/* Shared by the tasks that CLONE_SYSVSEM made. The last to leave applies the records. */
struct semaphore_undo {
    unsigned references;
    struct list records;
};

struct undo_record {
    struct semaphore_set *set;
    struct list_link in_set, in_undo;
    int16_t adjustments[];
};

/* It lives on the stack of the task that made it. */
struct request {
    struct list_link link;
    const struct sembuf *operations;
    size_t count;
    bool alters;
    pid_t pid;
    struct undo_record *record;
    const struct sembuf *blocker;
    int result;
    struct wait_queue done;
};

static struct semaphore_undo *undo_of(struct task *task)
{
    if (!task->semaphore_undo) {
        task->semaphore_undo = ipc_allocate(sizeof(struct semaphore_undo));
        if (task->semaphore_undo)
            task->semaphore_undo->references = 1;
    }
    return task->semaphore_undo;
}

int semaphore_undo_share(struct task *parent, struct task *child)
{
    child->semaphore_undo = undo_of(parent);
    if (!child->semaphore_undo)
        return -ENOMEM;
    child->semaphore_undo->references++;
    return 0;
}

static struct undo_record *record_for(struct semaphore_set *set)
{
    struct semaphore_undo *undo = undo_of(task_current());
    if (!undo)
        return NULL;
    LIST_FOR_EACH(struct undo_record, record, &undo->records, in_undo) {
        if (record->set == set)
            return record;
    }
    struct undo_record *record = ipc_allocate(sizeof(*record) + set->count * sizeof(int16_t));
    if (record) {
        record->set = set;
        list_append(&set->undo_records, &record->in_set);
        list_append(&undo->records, &record->in_undo);
    }
    return record;
}

static void record_free(struct undo_record *record)
{
    list_remove(&record->in_set);
    list_remove(&record->in_undo);
    ipc_free(record);
}

static void record_apply(const struct undo_record *record, pid_t pid)
{
    struct semaphore_set *set = record->set;
    for (int i = 0; i < set->count; i++) {
        int value = set->semaphores[i].value + record->adjustments[i];
        if (record->adjustments[i])
            set->semaphores[i] = (struct semaphore){MIN(MAX(value, 0), SEMAPHORE_VALUE_MAX), pid};
    }
    set->operation_time = ipc_now();
    semaphore_set_changed(set);
}

void semaphore_undo_exit(struct task *task)
{
    struct semaphore_undo *undo = task->semaphore_undo;
    task->semaphore_undo = NULL;
    if (!undo || --undo->references)
        return;
    LIST_FOR_EACH_SAFE(struct undo_record, record, &undo->records, in_undo) {
        record_apply(record, task->process->pid);
        record_free(record);
    }
    ipc_free(undo);
}

void semaphore_set_forget_undo(struct semaphore_set *set, int first, int count)
{
    LIST_FOR_EACH(struct undo_record, record, &set->undo_records, in_set)
        memset(record->adjustments + first, 0, count * sizeof(int16_t));
}

static int check_step(const struct semaphore_set *set, const struct request *request,
                      const struct sembuf *operation)
{
    int value = set->semaphores[operation->sem_num].value + operation->sem_op;
    if (operation->sem_op ? value < 0 : value != 0)
        return operation->sem_flg & IPC_NOWAIT ? -EAGAIN : MUST_SLEEP;
    if (value > SEMAPHORE_VALUE_MAX)
        return -ERANGE;
    if (!request->record || !(operation->sem_flg & SEM_UNDO))
        return 0;
    int adjustment = request->record->adjustments[operation->sem_num] - operation->sem_op;
    return adjustment < INT16_MIN || adjustment > INT16_MAX ? -ERANGE : 0;
}

static void take_step(struct semaphore_set *set, const struct request *request,
                      const struct sembuf *operation, int direction)
{
    set->semaphores[operation->sem_num].value += direction * operation->sem_op;
    if (request->record && (operation->sem_flg & SEM_UNDO))
        request->record->adjustments[operation->sem_num] -= direction * operation->sem_op;
}

/* All of the request or none of it. Returns 0, a negative errno or MUST_SLEEP. */
static int attempt(struct semaphore_set *set, struct request *request)
{
    for (size_t done = 0; done < request->count; done++) {
        int result = check_step(set, request, &request->operations[done]);
        if (result) {
            request->blocker = &request->operations[done];
            while (done > 0)
                take_step(set, request, &request->operations[--done], -1);
            return result;
        }
        take_step(set, request, &request->operations[done], 1);
    }
    for (size_t i = 0; i < request->count; i++)
        set->semaphores[request->operations[i].sem_num].pid = request->pid;
    set->operation_time = ipc_now();
    return 0;
}

static void finish(struct request *request, int result)
{
    request->result = result;
    list_remove(&request->link);
    wait_queue_wake(&request->done, WAIT_ANY);
}

/* Serves requests of one sort. Stops, and returns true, as soon as one has changed the set. */
static bool serve(struct semaphore_set *set, bool altering)
{
    LIST_FOR_EACH_SAFE(struct request, request, &set->requests, link) {
        int result = request->alters == altering ? attempt(set, request) : MUST_SLEEP;
        if (result != MUST_SLEEP)
            finish(request, result);
        if (result == 0 && altering)
            return true;
    }
    return false;
}

void semaphore_set_changed(struct semaphore_set *set)
{
    do {
        serve(set, false);
    } while (serve(set, true));
}

void semaphore_set_abandon(struct semaphore_set *set)
{
    LIST_FOR_EACH_SAFE(struct request, request, &set->requests, link)
        finish(request, -EIDRM);
    LIST_FOR_EACH_SAFE(struct undo_record, record, &set->undo_records, in_set)
        record_free(record);
}

int semaphore_count_sleepers(const struct semaphore_set *set, int number, bool for_zero)
{
    int count = 0;
    LIST_FOR_EACH(struct request, request, &set->requests, link)
        count += request->blocker->sem_num == number && for_zero == (request->blocker->sem_op == 0);
    return count;
}

/* The set may be gone afterwards. semop is never restarted, whatever SA_RESTART says. */
static int sleep_for(struct semaphore_set *set, struct request *request, int64_t deadline)
{
    int error = 0;
    list_append(&set->requests, &request->link);
    while (!error && request->result == MUST_SLEEP)
        error = wait_on(&request->done, WAIT_ANY, deadline);
    list_remove(&request->link);
    if (request->result != MUST_SLEEP)
        return request->result;
    return error == -ETIMEDOUT ? -EAGAIN : -EINTR;
}

int semaphore_operate(int id, const struct sembuf *operations, size_t count, int64_t deadline)
{
    struct semaphore_set *set = ipc_find(&semaphore_kind, id);
    if (!set)
        return -EINVAL;
    struct request request = {.operations = operations, .count = count, .pid = caller->pid()};
    bool undoes = false;
    for (size_t i = 0; i < count; i++) {
        if (operations[i].sem_num >= set->count)
            return -EFBIG;
        request.alters |= operations[i].sem_op != 0;
        undoes |= (operations[i].sem_flg & SEM_UNDO) != 0;
    }
    if (!ipc_permits(&set->object, request.alters ? IPC_MAY_WRITE : IPC_MAY_READ))
        return -EACCES;
    request.record = undoes ? record_for(set) : NULL;
    if (undoes && !request.record)
        return -ENOMEM;

    request.result = attempt(set, &request);
    if (request.result == MUST_SLEEP)
        return sleep_for(set, &request, deadline);
    if (request.result == 0 && request.alters)
        semaphore_set_changed(set);
    return request.result;
}
