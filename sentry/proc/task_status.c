/* /proc/PID/stat, statm, status and limits. Asking the host for a task's usage parks. */
#include "machine.h"

#include "kernel/streams.h"
#include "wire/launch.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>

#define DEFAULT_PRIORITY 20
#define OLD_SIGNALS 0x7fffffffUL /* stat shows no real-time signals */
#define SMALLEST_TABLE 64

struct snapshot {
    struct task *task;
    int64_t usage[8]; /* by enum usage_value */
    uint64_t size, code, data, stack;
    uint64_t ignored, caught;
    bool sleeps_in_stub;
};

static uint64_t absence_of(const struct task *task)
{
    return task && task->thread ? thread_absence(task->thread) : 0;
}

static int take_snapshot(const struct proc_node *node, struct task *task, struct snapshot *snapshot)
{
    *snapshot = (struct snapshot){0};
    process_settle_children(task->process);
    task = proc_task(node);
    uint64_t absence = absence_of(task);
    if (task && task->mm)
        task_query_usage(task, snapshot->usage);
    snapshot->task = task = proc_task(node);
    if (!task)
        return -ESRCH;
    /* Only the host knows of a sleep in a futex. But to the host, a crossing is a sleep too. */
    snapshot->sleeps_in_stub =
        snapshot->usage[USAGE_THREAD_ASLEEP] && absence && absence == absence_of(task);
    if (task->mm) {
        mm_catch_up(task->mm);
        snapshot->size = mm_total_bytes(task->mm, 0, 0);
        snapshot->code = page_up(task->mm->code_end) - page_down(task->mm->code_start);
        snapshot->stack = mm_total_bytes(task->mm, AREA_STACK, PROT_WRITE);
        snapshot->data = mm_total_bytes(task->mm, 0, PROT_WRITE) - snapshot->stack -
                         mm_total_bytes(task->mm, AREA_SHARED, PROT_WRITE);
    }
    for (int signal = 1; task->process->actions && signal <= SIGNAL_COUNT; signal++) {
        guest_address handler = task->process->actions->of[signal].handler;
        snapshot->ignored |= handler == SIGNAL_IGNORE ? SIGNAL_BIT(signal) : 0;
        snapshot->caught |= handler > SIGNAL_IGNORE ? SIGNAL_BIT(signal) : 0;
    }
    return 0;
}

static const char *state_text(const struct snapshot *snapshot)
{
    static const char *const texts[] = {
        [TASK_RUNNING] = "R (running)",
        [TASK_SLEEPING] = "S (sleeping)",
        [TASK_STOPPED] = "T (stopped)",
        [TASK_ZOMBIE] = "Z (zombie)",
    };
    enum task_state state = task_state(snapshot->task);
    if (snapshot->task == task_current())
        state = TASK_RUNNING;
    else if (state == TASK_RUNNING && snapshot->sleeps_in_stub)
        state = TASK_SLEEPING;
    return texts[state];
}

static pid_t parent_pid(const struct process *process)
{
    return process->parent ? process->parent->pid : 0;
}

static unsigned thread_count(const struct process *process)
{
    return MAX(process->task_count + process->leader->exited, 1U);
}

static void print_stat_times(const struct proc_node *node, const struct snapshot *snapshot,
                             struct text *text)
{
    const struct process *process = snapshot->task->process;
    const struct usage *children = &process->children_usage;
    int64_t user = snapshot->usage[USAGE_THREAD_NANOSECONDS];
    int64_t system = 0;
    if (!node->per_thread)
        process_cpu_time(process, &user, &system);
    text_printf(text, " %ld %ld %ld %ld %ld %ld %ld %ld", snapshot->usage[USAGE_MINOR_FAULTS],
                children->minor_faults, snapshot->usage[USAGE_MAJOR_FAULTS], children->major_faults,
                user / NANOSECONDS_PER_TICK, system / NANOSECONDS_PER_TICK,
                children->user / NANOSECONDS_PER_TICK, children->system / NANOSECONDS_PER_TICK);
}

int proc_show_stat(const struct proc_node *node, struct task *task, struct text *text)
{
    static const struct mm hidden;
    struct snapshot snapshot;
    if (take_snapshot(node, task, &snapshot) < 0)
        return -ESRCH;
    task = snapshot.task;
    const struct process *process = task->process;
    const struct terminal *terminal = process_terminal(process);
    dev_t device = terminal ? terminal_device(terminal) : 0;
    const struct mm *mm = task->mm && task_may_inspect(task) ? task->mm : &hidden;

    text_printf(text, "%d (%s) %c %d %d %d %d %d 0", task->tid, task->name, *state_text(&snapshot),
                parent_pid(process), process->group, process->session, (int)device,
                device ? terminal_foreground_group(terminal) : -1);
    print_stat_times(node, &snapshot, text);
    text_printf(text, " %d %d %u 0 %ld %lu %lu %lu",
                task->priority ? -1 - task->priority : DEFAULT_PRIORITY + task->nice, task->nice,
                thread_count(process), task->start_time / NANOSECONDS_PER_TICK, snapshot.size,
                snapshot.usage[USAGE_RESIDENT_BYTES] / PAGE_BYTES,
                process->limits[RLIMIT_RSS].rlim_cur);
    text_printf(text, " %lu %lu %lu 0 0 %lu %lu %lu %lu 0 0 0", mm->code_start, mm->code_end,
                mm->stack_start, task->pending.set & OLD_SIGNALS, signal_mask(task) & OLD_SIGNALS,
                snapshot.ignored & OLD_SIGNALS, snapshot.caught & OLD_SIGNALS);
    text_printf(text, " %d %d %d %d 0 0 0", task == process->leader ? process->exit_signal : -1,
                machine_next_cpu(node, 0), task->priority, task->policy & ~SCHED_RESET_ON_FORK);
    text_printf(text, " %lu %lu %lu %lu %lu %lu %lu %d\n", mm->data_start, mm->data_end,
                mm == &hidden ? 0 : mm_break_start(mm), mm->arguments_start, mm->arguments_end,
                mm->environment_start, mm->environment_end,
                process->zombie ? process->exit_status : 0);
    return 0;
}

int proc_show_statm(const struct proc_node *node, struct task *task, struct text *text)
{
    struct snapshot snapshot;
    if (take_snapshot(node, task, &snapshot) < 0)
        return -ESRCH;
    text_printf(text, "%lu %lu %lu %lu 0 %lu 0\n", snapshot.size / PAGE_BYTES,
                snapshot.usage[USAGE_RESIDENT_BYTES] / PAGE_BYTES,
                snapshot.usage[USAGE_SHARED_BYTES] / PAGE_BYTES, snapshot.code / PAGE_BYTES,
                (snapshot.data + snapshot.stack) / PAGE_BYTES);
    return 0;
}

static void print_name(struct text *text, const char *name)
{
    text_printf(text, "Name:\t");
    for (; *name; name++) {
        if (*name == '\n' || *name == '\\')
            text_printf(text, "\\%c", *name == '\n' ? 'n' : '\\');
        else
            text_append(text, name, 1);
    }
    text_printf(text, "\n");
}

static int table_size(const struct descriptor_table *table)
{
    int size = table ? SMALLEST_TABLE : 0;
    while (table && descriptor_table_next(table, size) >= 0)
        size *= 2;
    return size;
}

static void print_identity(struct text *text, const struct task *task)
{
    const struct process *process = task->process;
    const struct credentials *ids = task->credentials;
    text_printf(text, "Tgid:\t%d\nNgid:\t0\nPid:\t%d\nPPid:\t%d\nTracerPid:\t0\n", process->pid,
                task->tid, parent_pid(process));
    text_printf(text, "Uid:\t%u\t%u\t%u\t%u\nGid:\t%u\t%u\t%u\t%u\nFDSize:\t%d\nGroups:\t",
                ids->uid, ids->euid, ids->suid, ids->fsuid, ids->gid, ids->egid, ids->sgid,
                ids->fsgid, table_size(task->descriptors));
    for (size_t i = 0; i < ids->group_count; i++)
        text_printf(text, "%s%u", i ? " " : "", ids->groups[i]);
    text_printf(text, " \nNStgid:\t%d\nNSpid:\t%d\nNSpgid:\t%d\nNSsid:\t%d\n", process->pid,
                task->tid, process->group, process->session);
}

static void print_memory(struct text *text, const struct snapshot *snapshot)
{
    const struct mm *mm = snapshot->task->mm;
    uint64_t resident = snapshot->usage[USAGE_RESIDENT_BYTES];
    uint64_t shared = MIN((uint64_t)snapshot->usage[USAGE_SHARED_BYTES], resident);
    uint64_t executable = mm_total_bytes(mm, 0, PROT_EXEC);
    const struct {
        const char *label;
        uint64_t bytes;
    } rows[] = {
        {"VmPeak", snapshot->size},
        {"VmSize", snapshot->size},
        {"VmLck", mm_total_bytes(mm, AREA_LOCKED, 0)},
        {"VmPin", 0},
        {"VmHWM", snapshot->usage[USAGE_PEAK_RESIDENT_BYTES]},
        {"VmRSS", resident},
        {"RssAnon", resident - shared},
        {"RssFile", shared},
        {"RssShmem", 0},
        {"VmData", snapshot->data},
        {"VmStk", snapshot->stack},
        {"VmExe", snapshot->code},
        {"VmLib", executable - MIN(executable, snapshot->code)},
        {"VmSwap", 0},
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        text_printf(text, "%s:\t%8lu kB\n", rows[i].label, rows[i].bytes / KIB);
}

int proc_show_status(const struct proc_node *node, struct task *task, struct text *text)
{
    struct snapshot snapshot;
    if (take_snapshot(node, task, &snapshot) < 0)
        return -ESRCH;
    task = snapshot.task;
    const struct process *process = task->process;
    const struct credentials *ids = task->credentials;

    print_name(text, task->name);
    if (task->fs)
        text_printf(text, "Umask:\t%04o\n", fs_context_umask(task->fs));
    text_printf(text, "State:\t%s\n", state_text(&snapshot));
    print_identity(text, task);
    if (task->mm)
        print_memory(text, &snapshot);
    text_printf(text, "Threads:\t%u\nSigQ:\t%zu/%lu\n", thread_count(process),
                signal_queued_count(), process->limits[RLIMIT_SIGPENDING].rlim_cur);
    text_printf(text,
                "SigPnd:\t%016lx\nShdPnd:\t%016lx\nSigBlk:\t%016lx\nSigIgn:\t%016lx\n"
                "SigCgt:\t%016lx\n",
                task->pending.set, process->pending.set, signal_mask(task), snapshot.ignored,
                snapshot.caught);
    text_printf(text,
                "CapInh:\t%016lx\nCapPrm:\t%016lx\nCapEff:\t%016lx\nCapBnd:\t%016lx\n"
                "CapAmb:\t%016lx\nNoNewPrivs:\t%d\nCpus_allowed:\t",
                ids->inheritable, ids->permitted, ids->effective, ids->bounding, ids->ambient,
                task->no_new_privileges);
    machine_print_cpu_mask(text, task->affinity);
    text_printf(text, "Cpus_allowed_list:\t");
    machine_print_cpu_list(text, task->affinity);
    text_printf(text, "Mems_allowed:\t1\nMems_allowed_list:\t0\n"
                      "voluntary_ctxt_switches:\t0\nnonvoluntary_ctxt_switches:\t0\n");
    return 0;
}

static void print_limit(struct text *text, uint64_t limit)
{
    if (limit == RLIM_INFINITY)
        text_printf(text, "%-20s ", "unlimited");
    else
        text_printf(text, "%-20lu ", limit);
}

int proc_show_limits(UNUSED const struct proc_node *node, struct task *task, struct text *text)
{
    static const char *const labels[RLIM_NLIMITS][2] = {
        [RLIMIT_CPU] = {"cpu time", "seconds"},
        [RLIMIT_FSIZE] = {"file size", "bytes"},
        [RLIMIT_DATA] = {"data size", "bytes"},
        [RLIMIT_STACK] = {"stack size", "bytes"},
        [RLIMIT_CORE] = {"core file size", "bytes"},
        [RLIMIT_RSS] = {"resident set", "bytes"},
        [RLIMIT_NPROC] = {"processes", "processes"},
        [RLIMIT_NOFILE] = {"open files", "files"},
        [RLIMIT_MEMLOCK] = {"locked memory", "bytes"},
        [RLIMIT_AS] = {"address space", "bytes"},
        [RLIMIT_LOCKS] = {"file locks", "locks"},
        [RLIMIT_SIGPENDING] = {"pending signals", "signals"},
        [RLIMIT_MSGQUEUE] = {"msgqueue size", "bytes"},
        [RLIMIT_NICE] = {"nice priority", ""},
        [RLIMIT_RTPRIO] = {"realtime priority", ""},
        [RLIMIT_RTTIME] = {"realtime timeout", "us"},
    };
    text_printf(text, "%-25s %-20s %-20s %-10s\n", "Limit", "Soft Limit", "Hard Limit", "Units");
    for (int i = 0; i < RLIM_NLIMITS; i++) {
        text_printf(text, "Max %-21s ", labels[i][0]);
        print_limit(text, task->process->limits[i].rlim_cur);
        print_limit(text, task->process->limits[i].rlim_max);
        text_printf(text, "%-*s\n", *labels[i][1] ? 10 : 0, labels[i][1]);
    }
    return 0;
}
