#include "clocks.h"

#include "kernel/host.h"
#include "platform/sched/scheduler.h"
#include "sentry/kernel/task/task.h"
#include "wire/launch.h"

#include <errno.h>
#include <time.h>

#define CPU_CLOCK_MEASURE_BITS 3
#define CPU_CLOCK_THREAD_BIT 4
#define CPU_CLOCK_OWNER_SHIFT 3

#define SHORTEST_LOOK NANOSECONDS_PER_MILLISECOND
#define SHORTEST_IDLE_LOOK (10 * NANOSECONDS_PER_MILLISECOND) /* at a clock that stood still */

static int find_cpu_clock(pid_t owner, bool of_thread, int measure, struct clock *clock)
{
    const struct task *self = task_current();
    if (measure > MEASURE_EXACT)
        return -EINVAL;
    if (of_thread) {
        const struct task *task = owner ? task_find(owner) : self;
        if (!task || task->process != self->process)
            return -EINVAL;
        *clock = (struct clock){CLOCK_OF_THREAD, task->tid, .measure = measure};
        return 0;
    }
    const struct process *process =
        owner == 0 || owner == self->tid ? self->process : process_find(owner);
    if (!process)
        return -EINVAL;
    *clock = (struct clock){CLOCK_OF_PROCESS, process->pid, .measure = measure};
    return 0;
}

int clock_find(clockid_t id, struct clock *clock)
{
    switch (id) {
    case CLOCK_REALTIME:
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_BOOTTIME:
    case CLOCK_TAI:
        *clock = (struct clock){.id = id};
        return 0;
    case CLOCK_REALTIME_ALARM:
        *clock = (struct clock){.id = CLOCK_REALTIME, .wakes_machine = true};
        return 0;
    case CLOCK_BOOTTIME_ALARM:
        *clock = (struct clock){.id = CLOCK_BOOTTIME, .wakes_machine = true};
        return 0;
    case CLOCK_PROCESS_CPUTIME_ID:
    case CLOCK_THREAD_CPUTIME_ID:
        return find_cpu_clock(0, id == CLOCK_THREAD_CPUTIME_ID, MEASURE_EXACT, clock);
    default:
        if (id >= 0)
            return -EINVAL;
        return find_cpu_clock(~id >> CPU_CLOCK_OWNER_SHIFT, id & CPU_CLOCK_THREAD_BIT,
                              id & CPU_CLOCK_MEASURE_BITS, clock);
    }
}

bool clock_has_timers(struct clock clock)
{
    return clock.kind != CLOCK_OF_HOST ||
           (clock.id != CLOCK_MONOTONIC_RAW && clock.id != CLOCK_REALTIME_COARSE &&
            clock.id != CLOCK_MONOTONIC_COARSE);
}

struct clock clock_for_durations(struct clock clock)
{
    if (clock.kind == CLOCK_OF_HOST && (clock.id == CLOCK_REALTIME || clock.id == CLOCK_TAI))
        clock.id = CLOCK_MONOTONIC;
    return clock;
}

/* The host gives one figure for a thread, which is divided as its process's time is. */
void task_cpu_time(const struct task *task, int64_t *user, int64_t *system)
{
    const struct process *process = task->process;
    process_cpu_time(process, user, system);
    if (!process->has_had_threads)
        return;
    int64_t total = 0;
    if (task == process->leader)
        total = process->past_usage.user + process->past_usage.system;
    int64_t values[8] = {0};
    if (!task->exited)
        task_query_usage(task, values);
    total += values[USAGE_THREAD_NANOSECONDS];
    *system = *system ? (int64_t)((double)total * *system / (double)(*user + *system)) : 0;
    *user = total - *system;
}

int64_t clock_read(struct clock clock)
{
    int64_t user, system;
    if (clock.kind == CLOCK_OF_HOST)
        return host_clock(clock.id);
    const struct task *task = task_find(clock.id);
    if (!task)
        return -EINVAL;
    if (clock.kind == CLOCK_OF_PROCESS)
        process_cpu_time(task->process, &user, &system);
    else
        task_cpu_time(task, &user, &system);
    return clock.measure == MEASURE_USER ? user : user + system;
}

int64_t clock_next_look(struct clock clock, int64_t now, int64_t target)
{
    if (clock.kind == CLOCK_OF_HOST)
        return clock.id == CLOCK_MONOTONIC ? target : deadline_after(target - now);
    int64_t soonest = (target - now) / (clock.kind == CLOCK_OF_PROCESS ? machine.cpu_count : 1);
    return deadline_after(MAX(soonest, SHORTEST_LOOK));
}

static void judge(struct clock_watch *watch, int64_t now)
{
    if (now < 0)
        return;
    bool stood_still = now == watch->seen;
    watch->seen = now;
    if (now >= watch->target) {
        watch->fire(watch);
        return;
    }
    int64_t deadline = clock_next_look(watch->clock, now, watch->target);
    int64_t earliest = stood_still ? deadline_after(SHORTEST_IDLE_LOOK) : 0;
    timer_start(&watch->timer, MAX(deadline, earliest));
}

/* Threads' clocks are read on a fiber, which lives while any of them is due. */
static struct {
    struct fiber *fiber;
    struct list due;
    struct clock_watch *reading;
} sampler;

static void sample(UNUSED void *owner)
{
    while ((sampler.reading = LIST_ITEM(list_pop(&sampler.due), struct clock_watch, link))) {
        int64_t now = clock_read(sampler.reading->clock);
        if (sampler.reading)
            judge(sampler.reading, now);
    }
    sampler.fiber = NULL;
}

static void look(struct timer *timer)
{
    struct clock_watch *watch = CONTAINER_OF(timer, struct clock_watch, timer);
    if (watch->clock.kind != CLOCK_OF_THREAD) {
        judge(watch, clock_read(watch->clock));
        return;
    }
    if (!sampler.fiber) {
        sampler.fiber = fiber_create(sample, NULL);
        if (!sampler.fiber) {
            timer_start(timer, deadline_after(SHORTEST_IDLE_LOOK));
            return;
        }
        fiber_wake(sampler.fiber);
    }
    list_append(&sampler.due, &watch->link);
}

void clock_watch_cancel(struct clock_watch *watch)
{
    timer_cancel(&watch->timer);
    list_remove(&watch->link);
    if (sampler.reading == watch)
        sampler.reading = NULL;
}

void clock_watch_start(struct clock_watch *watch, int64_t target, int64_t deadline)
{
    clock_watch_cancel(watch);
    watch->target = target;
    watch->timer.fire = look;
    timer_start(&watch->timer, deadline);
}

int64_t clock_watch_now(struct clock_watch *watch)
{
    if (watch->clock.kind != CLOCK_OF_THREAD) {
        int64_t now = clock_read(watch->clock);
        watch->seen = now < 0 ? watch->seen : now;
    }
    return watch->seen;
}
