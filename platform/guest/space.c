/*
 * The life of host processes and threads.
 *
 * Every one is charged against the limit before its clone is approved, and stays charged until the
 * host kernel shows that it has gone. So when the stub says that an approved clone failed, the
 * charge stays: for a thread until its space dies, and for a process for good.
 */
#include "exchange.h"
#include "kernel/report.h"
#include "platform/abi/guest_calls.h"
#include "platform/host_call.h"
#include "platform/sched/scheduler.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#define HASH_BUCKETS 1024
#define CPU_CLOCK(pid, kind) ((clockid_t)(~(unsigned)(pid) << 3 | (kind)))

enum {
    CPU_CLOCK_TICKED,
    CPU_CLOCK_USER_TICKED,
    CPU_CLOCK_EXACT
};

struct call_counts call_counts;

static struct thread *threads_by_bell[HOST_THREADS_MAX];
static unsigned lowest_free_bell;
static struct list threads_by_tid[HASH_BUCKETS];
static struct list spaces_by_pid[HASH_BUCKETS];
static struct list unborn; /* spaces whose host process has not shown itself */
static unsigned charge, charge_limit;

struct thread *thread_of_bell(unsigned bell)
{
    return threads_by_bell[bell];
}

struct thread *thread_of_tid(pid_t tid)
{
    LIST_FOR_EACH(struct thread, thread, &threads_by_tid[(unsigned)tid % HASH_BUCKETS], tid_link) {
        if (thread->tid == tid)
            return thread;
    }
    return NULL;
}

static void set_tid(struct thread *thread, pid_t tid)
{
    thread->tid = tid;
    list_append(&threads_by_tid[(unsigned)tid % HASH_BUCKETS], &thread->tid_link);
}

static void uncharge(struct space *space, unsigned count)
{
    space->charge -= count;
    charge -= count;
}

static int thread_create(struct space *space, unsigned index, struct thread **result)
{
    while (lowest_free_bell < HOST_THREADS_MAX && threads_by_bell[lowest_free_bell])
        lowest_free_bell++;
    if (charge >= charge_limit || lowest_free_bell == HOST_THREADS_MAX) {
        report_limit("host processes and threads (%u)", charge_limit);
        return -EAGAIN;
    }
    struct thread *thread = malloc(sizeof(*thread));
    if (!thread)
        return -ENOMEM;
    *thread = (struct thread){
        .space = space_get(space),
        .slot = &space->shared_area->slots[index],
        .index = index,
        .bell = lowest_free_bell,
        .answered = true,
    };
    memset(thread->slot, 0, offsetof(struct slot, data));
    thread->slot->bell = thread->bell;
    threads_by_bell[thread->bell] = thread;
    list_append(&space->threads, &thread->link);
    space->used_indexes[index / 64] |= 1UL << index % 64;
    space->charge++;
    charge++;
    *result = thread;
    return 0;
}

static void release_index(struct thread *thread)
{
    thread->space->used_indexes[thread->index / 64] &= ~(1UL << thread->index % 64);
    uncharge(thread->space, 1);
}

static void forget(struct thread *thread)
{
    threads_by_bell[thread->bell] = NULL;
    lowest_free_bell = MIN(lowest_free_bell, thread->bell);
    list_remove(&thread->tid_link);
    list_remove(&thread->link);
}

/* A retired thread's stack and slot are free once the host no longer knows its tid. */
static void sweep_retired(struct space *space)
{
    LIST_FOR_EACH_SAFE(struct thread, thread, &space->retired, link) {
        if (space->reaped || HOST(tgkill, space->pid, thread->tid, 0) == -ESRCH) {
            if (!space->reaped)
                release_index(thread);
            list_remove(&thread->link);
            free(thread);
        }
    }
}

void thread_release(struct thread *thread)
{
    struct space *space = thread->space;
    call_counts.calls += thread->slot->call_count;
    call_counts.traps += thread->slot->trap_count;
    forget(thread);
    if (list_is_empty(&space->threads))
        space_kill(space);

    /* The host's main thread never exits, since process_vm_readv needs it: it just sleeps on. */
    if (!space->dead && thread->tid && thread->tid != space->pid) {
        sweep_retired(space);
        exchange_send(thread, COMMAND_EXIT);
        list_append(&space->retired, &thread->link);
    } else {
        exchange_mark_parked(thread);
        free(thread);
    }
    space_put(space);
}

struct space *space_get(struct space *space)
{
    space->references++;
    return space;
}

void space_put(struct space *space)
{
    if (--space->references)
        return;
    list_remove(&space->link);
    shared_area_release(space);
    free(space);
}

/* interpose watches the memory only while it knows a process to be running. */
static void announce_process(void)
{
    static int64_t quiet_until;
    if (clock_monotonic() < quiet_until)
        return;
    quiet_until = deadline_after(NEW_PROCESS_MILLISECONDS * (NANOSECONDS_PER_SECOND / 1000));
    report_send(&(struct control_message){.kind = CONTROL_NEW_PROCESS});
}

int space_create(unsigned index, struct thread **thread)
{
    announce_process();
    struct space *space = calloc(1, sizeof(*space));
    if (!space)
        return -ENOMEM;
    if (shared_area_create(space) < 0) {
        free(space);
        return -ENOMEM;
    }
    space->references = 1;
    space->birth[0] =
        (struct approval){{__NR_close, {LEND_REQUEST}}, space->shared_area_descriptor, false};
    space->birth[1].step.number = __NR_mmap;
    memcpy(space->birth[1].step.arguments, SHARED_AREA_MAP_ARGUMENTS,
           sizeof(SHARED_AREA_MAP_ARGUMENTS));
    host_random(&space->ticket, sizeof(space->ticket));
    list_append(&unborn, &space->link);

    int result = thread_create(space, index, thread);
    space_put(space);
    return result;
}

void space_set_pid(struct space *space, pid_t pid)
{
    space_get(space); /* until it is reaped */
    space->pid = pid;
    list_remove(&space->link);
    list_append(&spaces_by_pid[(unsigned)pid % HASH_BUCKETS], &space->link);
    if (!list_is_empty(&space->threads))
        set_tid(LIST_ITEM(space->threads.first, struct thread, link), pid);
}

struct thread *space_claim(uint64_t ticket, pid_t pid)
{
    if (HOST(tgkill, pid, pid, 0) < 0)
        return NULL;
    LIST_FOR_EACH(struct space, space, &unborn, link) {
        if (space->ticket != ticket || space->dead)
            continue;
        space_set_pid(space, pid);
        struct thread *thread = LIST_ITEM(space->threads.first, struct thread, link);
        thread->approvals = space->birth;
        thread->approval_count = ARRAY_SIZE(space->birth);
        return thread;
    }
    return NULL;
}

/* Sets *approved to whether the host may have made the clone. */
static int64_t order_clone(struct thread *parent, enum slot_command command, uint64_t flags,
                           uint64_t operand, bool *approved)
{
    struct approval approval = {.step = {__NR_clone, {flags}}};
    /* A fork inherits the shared area, and a process with threads has used too much of it. */
    shared_area_forbid_reuse(parent->space);
    parent->approvals = &approval;
    parent->approval_count = 1;
    parent->slot->operands[0] = operand;
    int64_t result = exchange_command(parent, command);
    /*
     * The host restarts a clone that a freeze or a stop interrupts, and the approver refuses the
     * second attempt. That is only the stub's word, so one more attempt costs one more charge.
     */
    *approved = approval.used;
    while (result == -EPERM && approval.used && charge < charge_limit && !parent->space->dead) {
        charge++;
        parent->space->charge += command == COMMAND_CLONE_THREAD;
        approval.used = false;
        parent->approvals = &approval;
        parent->approval_count = 1;
        result = exchange_command(parent, command);
    }
    if (result > 0 && approval.used)
        return result;
    if (result == -EAGAIN)
        report_limit("processes and threads (the host's ulimit -u, or its cgroup's pids.max)");
    return result == -ESRCH || result == -ENOMEM ? result : -EAGAIN;
}

int thread_prepare_fork(struct thread *parent, struct thread **child)
{
    return space_create(parent->index, child);
}

int thread_fork(struct thread *parent, struct thread *child)
{
    struct space *space = child->space;
    bool approved;
    int64_t pid = order_clone(parent, COMMAND_FORK, GUEST_FORK_FLAGS, space->ticket, &approved);
    if (pid > 0)
        return 0;
    if (!approved && !space->pid)
        uncharge(space, 1);
    thread_release(child);
    return pid;
}

static int find_free_index(struct space *space)
{
    sweep_retired(space);
    for (size_t word = 0; word < ARRAY_SIZE(space->used_indexes); word++) {
        if (~space->used_indexes[word])
            return word * 64 + __builtin_ctzl(~space->used_indexes[word]);
    }
    report_limit("threads in one process (%d)", SPACE_THREADS_MAX);
    return -EAGAIN;
}

int thread_clone(struct thread *parent, struct thread **child)
{
    struct space *space = parent->space;
    if (space->dead)
        return -ESRCH;
    int index = find_free_index(space);
    int result = index < 0 ? index : thread_create(space, index, child);
    if (result < 0)
        return result;

    bool approved;
    int64_t tid = order_clone(parent, COMMAND_CLONE_THREAD, GUEST_THREAD_FLAGS, index, &approved);
    /* The stub names the tid, but it counts only if the host has it in this very process. */
    if (tid > 0 && tid <= INT32_MAX && !thread_of_tid(tid) &&
        HOST(tgkill, space->pid, tid, 0) == 0) {
        set_tid(*child, tid);
        return 0;
    }
    if (!approved && !space->reaped)
        release_index(*child);
    thread_release(*child);
    return tid < 0 ? tid : -EAGAIN;
}

static void mark_dead(struct space *space)
{
    space->dead = true;
    LIST_FOR_EACH(struct thread, thread, &space->threads, link) {
        list_remove(&thread->tid_link);
        if (thread->waiting)
            fiber_wake(thread->waiting);
    }
}

void space_kill(struct space *space)
{
    if (space->dead)
        return;
    if (space->pid)
        HOST(kill, space->pid, SIGKILL);
    mark_dead(space);
}

void space_set_stopped(struct space *space, bool stopped)
{
    if (space->pid && !space->dead)
        HOST(kill, space->pid, stopped ? SIGSTOP : SIGCONT);
}

bool space_is_over(const struct space *space)
{
    return !space->pid || space->reaped;
}

void space_await_reaping(struct space *space)
{
    space_get(space);
    while (!space_is_over(space))
        wait_on_uninterruptibly(&space->reaped_queue);
    space_put(space);
}

static int64_t nanoseconds_of(struct timeval time)
{
    return time.tv_sec * NANOSECONDS_PER_SECOND + time.tv_usec * 1000;
}

void space_cpu_time(const struct space *space, int64_t *user, int64_t *system)
{
    *user = nanoseconds_of(space->host_usage.ru_utime);
    *system = nanoseconds_of(space->host_usage.ru_stime);
    if (!space->pid || space->reaped)
        return;
    /* As Linux does: the exact total, divided as the timer ticks found it. */
    int64_t exact = host_clock(CPU_CLOCK(space->pid, CPU_CLOCK_EXACT));
    int64_t user_ticked = host_clock(CPU_CLOCK(space->pid, CPU_CLOCK_USER_TICKED));
    int64_t ticked = host_clock(CPU_CLOCK(space->pid, CPU_CLOCK_TICKED));
    if (exact < 0 || user_ticked < 0)
        return;
    *user = ticked > user_ticked ? (int64_t)((double)exact * user_ticked / ticked) : exact;
    *system = exact - *user;
}

static void note_death(pid_t pid, int status, const struct rusage *usage)
{
    LIST_FOR_EACH(struct space, space, &spaces_by_pid[(unsigned)pid % HASH_BUCKETS], link) {
        if (space->pid != pid)
            continue;
        mark_dead(space);
        space->reaped = true;
        space->host_status = status;
        space->host_usage = *usage;
        host_name_cpu_limit(status, usage);
        uncharge(space, space->charge);
        sweep_retired(space);
        list_remove(&space->link);
        wait_queue_wake(&space->reaped_queue, WAIT_ANY);
        if (space->on_death)
            space->on_death(space->owner);
        space_put(space);
        return;
    }
    /* One that was never born: it exits when its request for a shared area is refused. */
    if (charge)
        charge--;
}

static void reap(struct host_watch *watch, UNUSED uint32_t events)
{
    struct signalfd_siginfo signals[2];
    host_read(watch->descriptor, signals, sizeof(signals), HOST_POSITION, 0);
    for (;;) {
        int status = 0;
        struct rusage usage = {0};
        long pid = HOST(wait4, -1, &status, WNOHANG | __WALL, &usage);
        if (pid <= 0)
            return;
        note_death(pid, status, &usage);
    }
}

void spaces_start(unsigned thread_limit)
{
    static struct host_watch watch = {.ready = reap};
    charge_limit = MIN(thread_limit, HOST_THREADS_MAX);
    uint64_t mask = 1UL << (SIGCHLD - 1);
    int descriptor = HOST(signalfd4, -1, &mask, sizeof(mask), SFD_CLOEXEC | SFD_NONBLOCK);
    if (descriptor < 0 || host_watch_start(&watch, descriptor) < 0)
        report_fatal("cannot watch for dying guests; the host may be out of descriptors");
}
