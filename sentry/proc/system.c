/* The top of /proc. Times and counts are the sandbox's own; memory is the host's, up to the limit.
 */
#include "machine.h"

#include "kernel/host.h"

#include <stdio.h>

struct cpu_times {
    int64_t user, system;
};

/* Of every process there has been. It never goes back, though one that nobody waits for is lost. */
static struct cpu_times sandbox_cpu_times(void)
{
    static struct cpu_times highest;
    struct cpu_times total = {0};
    LIST_FOR_EACH(struct process, process, &all_processes, link) {
        struct cpu_times own;
        process_cpu_time(process, &own.user, &own.system);
        total.user += own.user + process->children_usage.user;
        total.system += own.system + process->children_usage.system;
    }
    highest.user = MAX(highest.user, total.user);
    highest.system = MAX(highest.system, total.system);
    return highest;
}

static int64_t idle_ticks(struct cpu_times busy)
{
    int64_t idle = host_clock(CLOCK_BOOTTIME) / NANOSECONDS_PER_TICK * machine.cpu_count -
                   (busy.user + busy.system) / NANOSECONDS_PER_TICK;
    return MAX(idle, 0);
}

static unsigned running_tasks(void)
{
    unsigned running = 0;
    LIST_FOR_EACH(struct process, process, &all_processes, link) {
        LIST_FOR_EACH(struct task, task, &process->tasks, link)
            running += task_state(task) == TASK_RUNNING;
    }
    return running;
}

static void print_cpu_times(struct text *text, struct cpu_times busy, unsigned shares)
{
    text_printf(text, " %ld 0 %ld %ld 0 0 0 0 0 0\n", busy.user / NANOSECONDS_PER_TICK / shares,
                busy.system / NANOSECONDS_PER_TICK / shares, idle_ticks(busy) / shares);
}

/* The host does not say on which CPU a guest ran, so each is given an equal share. */
static int show_stat(const struct proc_node *node, struct text *text)
{
    struct cpu_times busy = sandbox_cpu_times();
    text_printf(text, "cpu ");
    print_cpu_times(text, busy, 1);
    for (int cpu = machine_next_cpu(node, 0); cpu >= 0; cpu = machine_next_cpu(node, cpu + 1)) {
        text_printf(text, "cpu%d", cpu);
        print_cpu_times(text, busy, machine.cpu_count);
    }
    text_printf(text,
                "intr 0\nctxt 0\nbtime %ld\nprocesses %d\nprocs_running %u\nprocs_blocked 0\n"
                "softirq 0 0 0 0 0 0 0 0 0 0 0\n",
                (clock_realtime() - host_clock(CLOCK_BOOTTIME)) / NANOSECONDS_PER_SECOND,
                pid_last_given(), running_tasks());
    return 0;
}

static int show_uptime(UNUSED const struct proc_node *node, struct text *text)
{
    int64_t up = host_clock(CLOCK_BOOTTIME) / NANOSECONDS_PER_TICK;
    int64_t idle = idle_ticks(sandbox_cpu_times());
    text_printf(text, "%ld.%02ld %ld.%02ld\n", up / 100, up % 100, idle / 100, idle % 100);
    return 0;
}

/* An idle sandbox must use no CPU, so nothing samples: a call folds in the time since the last. */
const double *machine_load_averages(void)
{
    static const int64_t minutes[LOAD_AVERAGES] = {1, 5, 15};
    static double loads[LOAD_AVERAGES];
    static int64_t last_time, last_busy;
    int64_t now = host_clock(CLOCK_BOOTTIME);
    int64_t elapsed = now - (last_time ? last_time : init_process->leader->start_time);
    if (elapsed < NANOSECONDS_PER_SECOND)
        return loads;
    struct cpu_times busy = sandbox_cpu_times();
    for (size_t i = 0; i < LOAD_AVERAGES; i++) {
        double period = (double)(minutes[i] * 60 * NANOSECONDS_PER_SECOND);
        loads[i] = (loads[i] * period + (double)(busy.user + busy.system - last_busy)) /
                   (period + (double)elapsed);
    }
    last_time = now;
    last_busy = busy.user + busy.system;
    return loads;
}

static int show_loadavg(UNUSED const struct proc_node *node, struct text *text)
{
    const double *loads = machine_load_averages();
    text_printf(text, "%.2f %.2f %.2f %u/%u %d\n", loads[0], loads[1], loads[2], running_tasks(),
                task_count(), pid_last_given());
    return 0;
}

static void print_kibibytes(struct text *text, const char *label, uint64_t bytes)
{
    text_printf(text, "%-15s %8lu kB\n", label, bytes / KIB);
}

static int show_meminfo(UNUSED const struct proc_node *node, struct text *text)
{
    static const char *const unused[] = {
        "SwapCached:",   "Active:",         "Inactive:",     "Active(anon):", "Inactive(anon):",
        "Active(file):", "Inactive(file):", "Unevictable:",  "Mlocked:",      "SwapTotal:",
        "SwapFree:",     "Dirty:",          "Writeback:",    "AnonPages:",    "Mapped:",
        "Shmem:",        "Slab:",           "SReclaimable:", "SUnreclaim:",   "Committed_AS:",
    };
    uint64_t available = machine_available_bytes();
    uint64_t free_bytes = MIN(machine.free_memory_bytes, available);
    print_kibibytes(text, "MemTotal:", machine.memory_bytes);
    print_kibibytes(text, "MemFree:", free_bytes);
    print_kibibytes(text, "MemAvailable:", available);
    print_kibibytes(text, "Buffers:", 0);
    print_kibibytes(text, "Cached:", available - free_bytes);
    for (size_t i = 0; i < ARRAY_SIZE(unused); i++)
        print_kibibytes(text, unused[i], 0);
    print_kibibytes(text, "CommitLimit:", machine.memory_bytes);
    text_printf(text, "HugePages_Total:       0\nHugePages_Free:        0\n");
    print_kibibytes(text, "Hugepagesize:", 2 * MIB);
    return 0;
}

static int show_vmstat(UNUSED const struct proc_node *node, struct text *text)
{
    text_printf(text, "nr_free_pages %lu\npgpgin 0\npgpgout 0\npswpin 0\npswpout 0\n",
                MIN(machine.free_memory_bytes, machine_available_bytes()) / PAGE_BYTES);
    return 0;
}

static int show_version(UNUSED const struct proc_node *node, struct text *text)
{
    text_printf(text, "Linux version %s (interpose " INTERPOSE_VERSION ") %s\n", machine.release,
                machine.version);
    return 0;
}

static int print_self(char *buffer, size_t size)
{
    return snprintf(buffer, size, "%d", task_current()->process->pid);
}

static int print_thread_self(char *buffer, size_t size)
{
    return snprintf(buffer, size, "%d/task/%d", task_current()->process->pid, task_current()->tid);
}

static int next_process(UNUSED const struct proc_node *directory, int from)
{
    const struct process *process = process_next(from);
    return process ? process->pid : -1;
}

const struct proc_entry proc_root_entries[] = {
    {"self", .print_link = print_self},
    {"thread-self", .print_link = print_thread_self},
    {"cgroups", .text = "#subsys_name\thierarchy\tnum_cgroups\tenabled\n"},
    {"cmdline", .text = "\n"},
    {"cpuinfo", .show = cpu_show_info},
    {"devices", .text = "Character devices:\n  1 mem\n  5 /dev/tty\n  5 /dev/ptmx\n136 pts\n\n"
                        "Block devices:\n"},
    {"diskstats", .text = ""},
    {"filesystems", .show = proc_show_filesystems},
    {"loadavg", .show = show_loadavg},
    {"meminfo", .show = show_meminfo},
    {"modules", .text = ""},
    {"mounts", .link = "self/mounts"},
    {"net", .link = "self/net"},
    {"partitions", .text = "major minor  #blocks  name\n\n"},
    {"stat", .show = show_stat},
    {"swaps", .text = "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n"},
    {"sys", .children = proc_sysctl_entries},
    {"sysvipc", .children = proc_ipc_entries},
    {"tty/drivers", .text = "/dev/tty             /dev/tty        5       0 system:/dev/tty\n"
                            "/dev/ptmx            /dev/ptmx       5       2 system\n"
                            "pty_slave            /dev/pts      136 0-1048575 pty:slave\n"},
    {"uptime", .show = show_uptime},
    {"version", .show = show_version},
    {"vmstat", .show = show_vmstat},
    {"#", .flags = PROC_TASK, .next = next_process, .children = proc_task_entries},
    {0},
};
