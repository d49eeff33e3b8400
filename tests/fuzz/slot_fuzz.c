/*
 * Plays every stub of a sandbox to the real kernel: posts calls, faults and answers, writes the
 * map log, and puts any bytes anywhere in a slot. The kernel must neither crash nor hang,
 * and once everyone is killed nothing may be left.
 *
 * No space has a host process, so guest memory is only what a slot sends ahead, and no signal can
 * be sent on the host. The file tree is a tmpfs with /dev and /proc.
 *
 * An input is a list of moves; see make_move.
 *
 * Links: kernel
 */
/* A host process is paid for until it is reaped, and these never are: each input clears the debt.
 */
#include "platform/guest/space.c" /* NOLINT(bugprone-suspicious-include) */

/* A fatal report, as of a leak, must end in a way that libFuzzer sees. */
static long abort_with_report(void);
#undef HOST
#define HOST(...) abort_with_report()
#include "platform/report.c" /* NOLINT(bugprone-suspicious-include) */

#include "kernel/netstack.h"
#include "kernel/vfs.h"
#include "sentry/fastpath/fastpath.h"
#include "sentry/kernel/ipc/ipc.h"
#include "sentry/kernel/launch/control.h"
#include "sentry/kernel/task/life.h"
#include "sentry/proc/proc.h"

#include <sys/mman.h>
#include <unistd.h>

#define MOVES_MAX 200
#define THREADS_MAX 4
#define YIELDS_MAX 100
#define TIMERS_MAX 1024
#define DATA 0x10000 /* where the guest's bytes are */
#define DATA_BYTES PAGE_BYTES

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct {
    const uint8_t *next, *end;
    unsigned yields;
    struct fs_context *root;
} run;
static int supervisor; /* interpose's end of the control channel */

static void require(bool condition)
{
    if (!condition)
        abort();
}

static long abort_with_report(void)
{
    struct control_message message;
    while (recv(supervisor, &message, sizeof(message), MSG_DONTWAIT) > 0)
        fprintf(stderr, "%s\n", message.text);
    abort();
}

/* What stands in for the template, the servers, the workers and the host's timer. */

struct published *published = &(struct published){.shortcuts = true};
struct doorbells *doorbells = &(struct doorbells){0};
struct template_facts template_facts;
static struct timer *timers[TIMERS_MAX];
static size_t timer_count;

bool platform_is_strict(void)
{
    return false;
}

bool platform_patches(void)
{
    return false;
}

_Noreturn void platform_exit(void);
void platform_exit(void)
{
    abort();
}

int thread_create_in_fresh_space(struct thread **thread)
{
    int error = space_create(0, thread);
    if (!error)
        (*thread)->answered = false;
    return error;
}

static void kill_everyone(void)
{
    LIST_FOR_EACH(struct process, process, &all_processes, link) {
        if (process != init_process)
            process_begin_exit(process, SIGKILL);
    }
    LIST_FOR_EACH(struct space, space, &unborn, link)
        space_kill(space);
}

/* Reached when a long call lets others in. */
void servers_collect_all(void)
{
    if (++run.yields > YIELDS_MAX)
        kill_everyone();
}

long wait_for_worker(long (*work)(void *context), void *context)
{
    return work(context);
}

void timer_cancel(struct timer *timer)
{
    for (size_t i = 0; timer->armed; i++) {
        timer->armed = timers[i] != timer;
        if (!timer->armed)
            timers[i] = timers[--timer_count];
    }
}

void timer_start(struct timer *timer, int64_t deadline)
{
    timer_cancel(timer);
    require(timer_count < TIMERS_MAX);
    timer->deadline = deadline;
    timer->armed = true;
    timers[timer_count++] = timer;
}

/* Runs the kernel until it waits for a guest, and answers its questions to interpose with zeros. */
static void settle(void)
{
    for (bool asked = true; asked;) {
        scheduler_run_and_unlock();
        kernel_lock();
        asked = false;
        struct control_message message;
        while (recv(supervisor, &message, sizeof(message), MSG_DONTWAIT) > 0)
            asked |= message.kind == CONTROL_USAGE_QUERY || message.kind == CONTROL_RESIDENCY_QUERY;
        if (asked) {
            message = (struct control_message){.kind = CONTROL_USAGE};
            require(write(supervisor, &message, sizeof(message)) > 0);
            control_read(command_first());
        }
    }
}

/* Reading the input. After its end there are zeros. */

static void take_bytes(void *to, size_t length)
{
    size_t count = MIN(length, (size_t)(run.end - run.next));
    memset(to, 0, length);
    memcpy(to, run.next, count);
    run.next += count;
}

static uint64_t take(size_t length)
{
    uint64_t value = 0;
    take_bytes(&value, length);
    return value;
}

/* One byte makes a small number, a pointer into the data, a bit or an extreme. */
static uint64_t take_value(void)
{
    static const int64_t extremes[] = {-1,        AT_FDCWD,  INT32_MAX, INT32_MIN,
                                       INT64_MAX, INT64_MIN, STUB_BASE, USER_ADDRESS_END};
    unsigned tag = take(1);
    if (tag < 64)
        return tag;
    if (tag < 128)
        return DATA + (tag - 64) * sizeof(uint64_t);
    if (tag < 192)
        return 1UL << (tag - 128);
    return tag < 224 ? (uint64_t)extremes[tag % ARRAY_SIZE(extremes)] : take(tag % 8 + 1);
}

static void write_map_log(struct shared_area *shared_area, const struct map_log_entry *entry)
{
    shared_area->map_log[shared_area->map_log_head++ % MAP_LOG_ENTRIES] = *entry;
}

static void prepare_call(struct slot *slot)
{
    struct registers *registers = &slot->registers;
    uint64_t *arguments[] = {&registers->rdi, &registers->rsi, &registers->rdx,
                             &registers->r10, &registers->r8,  &registers->r9};
    registers->rax = take(2) % SYSCALL_NUMBERS;
    for (size_t i = 0; i < ARRAY_SIZE(arguments); i++)
        *arguments[i] = take_value();
    memset(slot->data, 0, DATA_BYTES);
    take_bytes(slot->data, take(1));
    slot->windows[0] = (struct window){DATA, 0, DATA_BYTES};
    slot->window_count = 1;
    slot->event = EVENT_PATCHED_CALL;
}

static void invent_change(struct shared_area *shared_area)
{
    static const int numbers[] = {SYS_mmap,   SYS_munmap,  SYS_mprotect,
                                  SYS_mremap, SYS_madvise, SYS_clone};
    struct map_log_entry entry = {.number = numbers[take(1) % ARRAY_SIZE(numbers)]};
    entry.descriptor = take_value();
    for (size_t i = 0; i < ARRAY_SIZE(entry.arguments); i++)
        entry.arguments[i] = take_value();
    entry.offset = take_value();
    entry.result = take_value();
    write_map_log(shared_area, &entry);
}

static void scribble(void *start, size_t size)
{
    size_t offset = take(2) % size;
    size_t length = take(1);
    take_bytes((char *)start + offset, MIN(length, size - offset));
}

static void expire_timer(void)
{
    struct timer *timer = timer_count ? timers[take(1) % timer_count] : NULL;
    if (timer) {
        timer_cancel(timer);
        timer->fire(timer);
    }
}

static void post(const struct thread *thread)
{
    thread->slot->state = SLOT_POSTED;
    exchange_answer_bell(thread->bell);
}

enum move {
    MOVE_ANSWER,
    MOVE_EVENT,
    MOVE_MAP_LOG,
    MOVE_SCRIBBLE_SLOT,
    MOVE_SCRIBBLE_SHARED_AREA,
    MOVE_TIME,
    MOVE_COUNT = 16 /* the rest are calls */
};

/* A move starts with a byte that says which thread does what. */
static void make_move(void)
{
    unsigned first = take(1);
    struct thread *thread = thread_of_bell(first / MOVE_COUNT % THREADS_MAX);
    if (!thread)
        return;
    switch (first % MOVE_COUNT) {
    case MOVE_ANSWER:
        for (size_t i = 0; i < thread->approval_count; i++)
            thread->approvals[i].used = true;
        thread->slot->result = take_value();
        post(thread);
        break;
    case MOVE_EVENT:
        thread->slot->event = take(1);
        post(thread);
        break;
    case MOVE_MAP_LOG:
        invent_change(thread->space->shared_area);
        break;
    case MOVE_SCRIBBLE_SLOT:
        scribble(thread->slot, offsetof(struct slot, data));
        break;
    case MOVE_SCRIBBLE_SHARED_AREA:
        scribble(thread->space->shared_area, offsetof(struct shared_area, buffers));
        break;
    case MOVE_TIME:
        expire_timer();
        break;
    default:
        prepare_call(thread->slot);
        post(thread);
    }
}

static void run_task(void *owner)
{
    struct task *task = owner;
    struct mm *mm;
    struct thread *thread;
    run.root = vfs_start();
    task->fs = fs_context_copy(run.root);
    task->descriptors = descriptor_table_create();
    require(mm_create(&mm, &thread) == 0);
    task_enter_memory(task, mm, thread);
    write_map_log(
        thread->space->shared_area,
        &(struct map_log_entry){
            SYS_mmap, -1, {0, DATA_BYTES, PROT_READ | PROT_WRITE, MAP_ANONYMOUS}, .result = DATA});
    task_serve(task);
}

static void prepare_once(void)
{
    static struct launch_record records[] = {
        {"mount", 3, {"/", "tmpfs", "1777"}},
        {"mount", 2, {"/dev", "dev"}},
        {"mount", 2, {"/proc", "proc"}},
        {"limit", 3, {"memory", "16777216", ""}},
    };
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    supervisor = fcntl(ends[0], F_DUPFD, LAUNCH_FIRST_FREE);
    require(supervisor >= 0 && dup2(ends[1], LAUNCH_CONTROL) >= 0);
    launch_records = (struct launch_set){records, ARRAY_SIZE(records)};
    charge_limit = 2 * THREADS_MAX;
    machine_learn();
    tasks_set_limit(THREADS_MAX + 1);
    kernel_lock();
    host_start();
    poller_prepare();
    fastpath_start(published);
    netstack_start();
}

static void begin(void)
{
    charge = 0;
    proc_register();
    pids_start(1);
    struct task *init = command_create_leader(&launch_records, run_task);
    init_process = init->process;
    fiber_discard(init->fiber);
    init->fiber = NULL;
    struct task *first = command_create_leader(&launch_records, run_task);
    first->process->exit_signal = SIGCHLD;
    process_set_parent(first->process, init_process, init_process->pid);
    fiber_wake(first->fiber);
    settle();
}

static void end(void)
{
    kill_everyone();
    settle();
    require(list_is_empty(&init_process->children));
    netstack_stop();
    ipc_stop();
    list_remove(&init_process->link);
    process_set_ids(init_process, 0, 0);
    task_free(init_process->leader);
    process_put(init_process);
    fs_context_put(run.root);
    vfs_stop();
    require(list_is_empty(&unborn));
    object_counts_check();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!charge_limit)
        prepare_once();
    run.next = data;
    run.end = data + size;
    run.yields = 0;
    begin();
    for (int i = 0; i < MOVES_MAX && run.next < run.end; i++) {
        make_move();
        settle();
    }
    end();
    return 0;
}
