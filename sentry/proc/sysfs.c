/*
 * /sys: what runtimes read to size their thread pools and heaps.
 *
 * Each CPU is shown as a core of its own, in one package and one node. The sandbox is the root of a
 * cgroup whose limits are its own.
 */
#include "machine.h"

#include "wire/launch.h"

static int show_cpu_list(UNUSED const struct proc_node *node, struct text *text)
{
    machine_print_cpu_list(text, machine.cpus);
    return 0;
}

static int show_cpu_mask(UNUSED const struct proc_node *node, struct text *text)
{
    machine_print_cpu_mask(text, machine.cpus);
    return 0;
}

/* Programs size arrays by this and index them by getcpu, so it has no gaps. */
static int show_possible(UNUSED const struct proc_node *node, struct text *text)
{
    int highest = machine_highest_cpu();
    text_printf(text, "%s%d\n", highest ? "0-" : "", highest);
    return 0;
}

static int show_kernel_max(UNUSED const struct proc_node *node, struct text *text)
{
    text_printf(text, "%d\n", CPUS_MAX - 1);
    return 0;
}

static int show_own_number(const struct proc_node *node, struct text *text)
{
    text_printf(text, "%d\n", node->number);
    return 0;
}

static int show_own_mask(const struct proc_node *node, struct text *text)
{
    uint64_t cpus[CPUS_MAX / 64] = {0};
    cpus[node->number / 64] = 1UL << node->number % 64;
    machine_print_cpu_mask(text, cpus);
    return 0;
}

static int show_limit(const struct proc_node *node, struct text *text)
{
    uint64_t limit = launch_limit(node->entry->context, 0);
    if (limit)
        text_printf(text, "%lu\n", limit);
    else
        text_printf(text, "max\n");
    return 0;
}

static int show_task_count(UNUSED const struct proc_node *node, struct text *text)
{
    text_printf(text, "%u\n", task_count());
    return 0;
}

static const struct proc_entry cpu_entries[] = {
    {"online", .text = "1\n"},
    {"topology/core_cpus", .show = show_own_mask},
    {"topology/core_cpus_list", .show = show_own_number},
    {"topology/core_id", .show = show_own_number},
    {"topology/core_siblings", .show = show_cpu_mask},
    {"topology/core_siblings_list", .show = show_cpu_list},
    {"topology/physical_package_id", .text = "0\n"},
    {"topology/thread_siblings", .show = show_own_mask},
    {"topology/thread_siblings_list", .show = show_own_number},
    {0},
};

static const struct proc_entry no_entries[] = {{0}};

const struct proc_entry proc_sys_entries[] = {
    {"block", .children = no_entries},
    {"bus", .children = no_entries},
    {"class", .children = no_entries},
    {"devices/system/cpu/cpu#", .next = machine_next_cpu, .children = cpu_entries},
    {"devices/system/cpu/kernel_max", .show = show_kernel_max},
    {"devices/system/cpu/online", .show = show_cpu_list},
    {"devices/system/cpu/possible", .show = show_possible},
    {"devices/system/cpu/present", .show = show_cpu_list},
    {"devices/system/node/node0/cpu#", .next = machine_next_cpu, .children = cpu_entries},
    {"devices/system/node/node0/cpulist", .show = show_cpu_list},
    {"devices/system/node/node0/cpumap", .show = show_cpu_mask},
    {"devices/system/node/online", .text = "0\n"},
    {"devices/system/node/possible", .text = "0\n"},
    {"fs/cgroup/cgroup.controllers", .text = "cpu memory pids\n"},
    {"fs/cgroup/cpu.max", .text = "max 100000\n"},
    {"fs/cgroup/memory.high", .text = "max\n"},
    {"fs/cgroup/memory.max", .show = show_limit, .context = "memory"},
    {"fs/cgroup/pids.current", .show = show_task_count},
    {"fs/cgroup/pids.max", .show = show_limit, .context = "pids"},
    {"kernel/mm/transparent_hugepage/enabled", .show = machine_show_fact, .context = "huge-pages",
     .text = "always madvise [never]\n"},
    {"kernel/mm/transparent_hugepage/hpage_pmd_size", .text = "2097152\n"},
    {0},
};
