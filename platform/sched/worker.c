/* Host threads for slow I/O, so that no server waits on a disk for long. */
#include "platform/host_call.h"
#include "scheduler.h"

#define WORKER_COUNT 2

struct job {
    struct list_link link;
    long (*work)(void *context);
    void *context;
    long result;
    struct fiber *fiber; /* NULL once it is done */
};

static struct list jobs;
static _Atomic uint32_t jobs_posted;

long wait_for_worker(long (*work)(void *context), void *context)
{
    struct job job = {.work = work, .context = context, .fiber = fiber_current};
    list_append(&jobs, &job.link);
    jobs_posted++;
    scheduler_wake_later(&jobs_posted);
    while (job.fiber)
        fiber_park();
    list_remove(&job.link);
    return job.result;
}

static void work_forever(UNUSED void *argument)
{
    for (uint32_t seen = 0;;) {
        HOST(futex, &jobs_posted, FUTEX_WAIT, seen);
        kernel_lock();
        for (struct job *job; (job = LIST_ITEM(list_pop(&jobs), struct job, link));) {
            scheduler_run_and_unlock();
            long result = job->work(job->context);
            kernel_lock();
            job->result = result;
            fiber_wake(job->fiber);
            job->fiber = NULL;
        }
        seen = jobs_posted;
        scheduler_run_and_unlock();
    }
}

void workers_start(void)
{
    for (int i = 0; i < WORKER_COUNT; i++)
        scheduler_spawn(work_forever, NULL, NULL);
}
