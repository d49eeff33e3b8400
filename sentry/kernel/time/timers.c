/*
 * A timer has at most one signal on its way. A periodic one goes on when that is taken, and the
 * periods that passed meanwhile are its overruns, so a short period cannot flood the sentry. A
 * signal can also vanish untaken, by being ignored, so the timer keeps looking, slowly.
 */
#include "timers.h"

#include "kernel/report.h"
#include "sentry/kernel/task/task.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

#define INTERVAL_TIMERS 3
#define NO_ID (-1)
#define TIMER_BUCKETS 32
#define RETRY_LOST_SIGNAL (10 * NANOSECONDS_PER_MILLISECOND)
#define RETRY_QUEUED_SIGNAL (100 * NANOSECONDS_PER_MILLISECOND)

struct signal_timer {
    struct process *process;
    int id;
    struct list_link link;
    struct timer_notice notice;
    struct clock clock; /* as it was named; the watch has the one that counts */
    struct clock_watch watch;

    bool running;
    bool signalled;
    int64_t expiry; /* the first that has not been accounted for */
    int64_t interval;
    int overrun;
};

struct process_timers {
    struct signal_timer interval[INTERVAL_TIMERS];
    struct list posix[TIMER_BUCKETS];
    int next_id;
    struct clock_watch limit;
};

static size_t posix_timer_count;

static int64_t saturating_sum(int64_t one, int64_t other)
{
    return other > INT64_MAX - one ? INT64_MAX : one + other;
}

/* NULL if the thread that it signals is gone. */
static struct task *target_task(const struct signal_timer *timer)
{
    struct task *task = task_find(timer->notice.tid);
    return task && task->process == timer->process && !task->exited ? task : NULL;
}

static struct signal_queue *target_queue(const struct signal_timer *timer)
{
    if (!timer->notice.tid)
        return &timer->process->pending;
    struct task *task = target_task(timer);
    return task ? &task->pending : NULL;
}

static bool is_queued(const struct signal_timer *timer)
{
    struct signal_queue *queue = target_queue(timer);
    if (!queue)
        return false;
    if (timer->id == NO_ID)
        return queue->set & SIGNAL_BIT(timer->notice.signal);
    return signal_find_timer(queue, timer->id) != NULL;
}

static void send(struct signal_timer *timer)
{
    siginfo_t info = signal_from_kernel(timer->notice.signal);
    if (timer->id != NO_ID) {
        info.si_code = SI_TIMER;
        info.si_timerid = timer->id;
        info.si_value = timer->notice.value;
    }
    if (!timer->notice.tid)
        signal_send_to_process(timer->process, &info);
    else if (target_task(timer))
        signal_send_to_task(target_task(timer), &info);
}

/* The first expiry after now, of a periodic timer whose own has passed. */
static int64_t following_expiry(const struct signal_timer *timer, int64_t now)
{
    return saturating_sum(now - (now - timer->expiry) % timer->interval, timer->interval);
}

static void watch_for(struct signal_timer *timer, int64_t now, int64_t target, int64_t earliest)
{
    int64_t deadline = target > now ? clock_next_look(timer->watch.clock, now, target) : 0;
    clock_watch_start(&timer->watch, target, MAX(deadline, earliest));
}

static void expire(struct clock_watch *watch)
{
    struct signal_timer *timer = CONTAINER_OF(watch, struct signal_timer, watch);
    if (!timer->signalled || !is_queued(timer))
        send(timer);
    timer->signalled = true;
    timer->running = timer->interval != 0;
    if (timer->running)
        watch_for(timer, watch->seen, following_expiry(timer, watch->seen),
                  deadline_after(is_queued(timer) ? RETRY_QUEUED_SIGNAL : RETRY_LOST_SIGNAL));
}

static void go_on(struct signal_timer *timer)
{
    timer->signalled = false;
    timer->overrun = 0;
    if (!timer->running)
        return;
    int64_t now = clock_watch_now(&timer->watch);
    if (now >= timer->expiry) {
        timer->overrun = MIN((now - timer->expiry) / timer->interval, INT_MAX);
        timer->expiry = following_expiry(timer, now);
    }
    watch_for(timer, now, timer->expiry, 0);
}

static void stop(struct signal_timer *timer)
{
    clock_watch_cancel(&timer->watch);
    if (timer->signalled && timer->id != NO_ID && target_queue(timer))
        signal_drop_timer(target_queue(timer), timer->id);
    timer->running = timer->signalled = false;
    timer->overrun = 0;
}

/* least is what a timer shows that has expired and not yet been seen to. */
static struct timer_setting setting_of(const struct signal_timer *timer, int64_t now, int64_t least)
{
    struct timer_setting setting = {.interval = timer->interval};
    if (!timer->running)
        return setting;
    if (now < timer->expiry)
        setting.value = timer->expiry - now;
    else if (timer->interval)
        setting.value = following_expiry(timer, now) - now;
    if (timer->notice.signal)
        setting.value = MAX(setting.value, least);
    return setting;
}

/* For a thread's clock, watch.seen must be fresh. */
static void start(struct signal_timer *timer, struct timer_setting setting, bool absolute)
{
    stop(timer);
    timer->interval = setting.value ? setting.interval : 0;
    if (!setting.value)
        return;
    timer->watch.clock = absolute ? timer->clock : clock_for_durations(timer->clock);
    int64_t now = clock_watch_now(&timer->watch);
    timer->expiry = absolute ? setting.value : saturating_sum(now, setting.value);
    timer->running = true;
    if (timer->notice.signal)
        watch_for(timer, now, timer->expiry, 0);
}

static void prepare(struct signal_timer *timer, struct process *process, int id, struct clock clock,
                    struct timer_notice notice)
{
    *timer = (struct signal_timer){.process = process, .id = id, .notice = notice, .clock = clock};
    timer->watch = (struct clock_watch){.clock = clock, .fire = expire};
}

/* Like Linux, it raises the soft limit by a second each time, so that SIGXCPU comes again. */
static void reach_limit(struct clock_watch *watch)
{
    struct process *process = process_find(watch->clock.id);
    struct rlimit *limit = &process->limits[RLIMIT_CPU];
    bool hard = (rlim_t)(watch->seen / NANOSECONDS_PER_SECOND) >= limit->rlim_max;
    report_limit("CPU time of one process (ulimit -t)");
    if (!hard) {
        limit->rlim_cur++;
        process_timers_watch_limit(process);
    }
    siginfo_t info = signal_from_kernel(hard ? SIGKILL : SIGXCPU);
    signal_send_to_process(process, &info);
}

/* NULL if memory is short. */
static struct process_timers *timers_of(struct process *process)
{
    if (process->timers)
        return process->timers;
    struct process_timers *timers = process->timers = calloc(1, sizeof *timers);
    if (!timers)
        return NULL;
    struct clock real = {.id = CLOCK_MONOTONIC};
    struct clock user = {CLOCK_OF_PROCESS, process->pid, .measure = MEASURE_USER};
    struct clock profile = {CLOCK_OF_PROCESS, process->pid, .measure = MEASURE_PROFILE};
    prepare(&timers->interval[ITIMER_REAL], process, NO_ID, real,
            (struct timer_notice){.signal = SIGALRM});
    prepare(&timers->interval[ITIMER_VIRTUAL], process, NO_ID, user,
            (struct timer_notice){.signal = SIGVTALRM});
    prepare(&timers->interval[ITIMER_PROF], process, NO_ID, profile,
            (struct timer_notice){.signal = SIGPROF});
    timers->limit = (struct clock_watch){.clock = profile, .fire = reach_limit};
    return timers;
}

void process_timers_watch_limit(struct process *process)
{
    rlim_t seconds = process->limits[RLIMIT_CPU].rlim_cur;
    if (seconds < INT64_MAX / NANOSECONDS_PER_SECOND) {
        if (process != init_process && !process->exiting && !process->zombie && timers_of(process))
            clock_watch_start(&process->timers->limit, seconds * NANOSECONDS_PER_SECOND, 0);
    } else if (process->timers) {
        clock_watch_cancel(&process->timers->limit);
    }
}

int interval_timer_exchange(int which, const struct timer_setting *setting,
                            struct timer_setting *old)
{
    struct process_timers *timers = timers_of(task_current()->process);
    if (!timers)
        return -ENOMEM;
    struct signal_timer *timer = &timers->interval[which];
    *old = setting_of(timer, clock_watch_now(&timer->watch), NANOSECONDS_PER_MICROSECOND);
    if (!setting)
        return 0;
    start(timer, *setting, false);
    if (which != ITIMER_REAL)
        timer->interval = setting->interval; /* Linux keeps it even if the timer is off */
    return 0;
}

static struct signal_timer *find(const struct process *process, int id)
{
    if (!process->timers || id < 0)
        return NULL;
    LIST_FOR_EACH(struct signal_timer, timer, &process->timers->posix[id % TIMER_BUCKETS], link) {
        if (timer->id == id)
            return timer;
    }
    return NULL;
}

int posix_timer_create(struct clock clock, const struct timer_notice *notice)
{
    struct process *process = task_current()->process;
    if (posix_timer_count >= POSIX_TIMERS_MAX) {
        report_limit("POSIX timers (%d)", POSIX_TIMERS_MAX);
        return -EAGAIN;
    }
    if (posix_timer_count >= process->limits[RLIMIT_SIGPENDING].rlim_cur)
        return -EAGAIN;
    struct process_timers *timers = timers_of(process);
    struct signal_timer *timer = timers ? malloc(sizeof *timer) : NULL;
    if (!timer)
        return -EAGAIN;
    int id;
    do {
        id = timers->next_id;
        timers->next_id = id == INT_MAX ? 0 : id + 1;
    } while (find(process, id));

    struct timer_notice usual = {.signal = SIGALRM, .value.sival_ptr = (void *)(intptr_t)id};
    prepare(timer, process, id, clock, notice ? *notice : usual);
    list_append(&timers->posix[id % TIMER_BUCKETS], &timer->link);
    posix_timer_count++;
    return id;
}

int posix_timer_exchange(int id, const struct timer_setting *setting, bool absolute,
                         struct timer_setting *old)
{
    const struct process *process = task_current()->process;
    struct signal_timer *timer = find(process, id);
    int64_t now = timer ? clock_read(timer->watch.clock) : 0;
    timer = find(process, id);
    if (!timer)
        return -EINVAL;
    if (now < 0) {
        *old = (struct timer_setting){0};
        return setting ? -ESRCH : 0;
    }
    timer->watch.seen = now;
    *old = setting_of(timer, now, 1);
    if (setting)
        start(timer, *setting, absolute);
    return 0;
}

int posix_timer_overrun(int id)
{
    const struct signal_timer *timer = find(task_current()->process, id);
    return timer ? timer->overrun : -EINVAL;
}

static void destroy(struct signal_timer *timer)
{
    stop(timer);
    list_remove(&timer->link);
    posix_timer_count--;
    free(timer);
}

int posix_timer_delete(int id)
{
    struct signal_timer *timer = find(task_current()->process, id);
    if (!timer)
        return -EINVAL;
    destroy(timer);
    return 0;
}

void process_timers_signal_taken(struct process *process, siginfo_t *info)
{
    if (!process->timers)
        return;
    for (int which = 0; which < INTERVAL_TIMERS; which++) {
        struct signal_timer *timer = &process->timers->interval[which];
        if (timer->signalled && timer->notice.signal == info->si_signo)
            go_on(timer);
    }
    struct signal_timer *timer = info->si_code == SI_TIMER ? find(process, info->si_timerid) : NULL;
    if (timer && timer->signalled) {
        go_on(timer);
        info->si_overrun = timer->overrun;
    }
}

void process_timers_exec(struct process *process)
{
    for (int bucket = 0; process->timers && bucket < TIMER_BUCKETS; bucket++) {
        LIST_FOR_EACH_SAFE(struct signal_timer, timer, &process->timers->posix[bucket], link)
            destroy(timer);
    }
}

void process_timers_exit(struct process *process)
{
    if (!process->timers)
        return;
    process_timers_exec(process);
    for (int which = 0; which < INTERVAL_TIMERS; which++)
        stop(&process->timers->interval[which]);
    clock_watch_cancel(&process->timers->limit);
    free(process->timers);
    process->timers = NULL;
}
