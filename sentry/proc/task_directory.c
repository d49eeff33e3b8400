/* /proc/PID and /proc/PID/task/TID, which have the same entries but for task itself. */
#include "tree.h"

#include "wire/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OOM_ADJUSTMENT_MAX 1000

static int next_thread(const struct proc_node *directory, int from)
{
    const struct process *process = proc_task(directory)->process;
    const struct task *exact = task_find(from);
    if (exact && exact->process == process)
        return from;
    pid_t lowest = process->pid >= from ? process->pid : -1;
    LIST_FOR_EACH(struct task, task, &process->tasks, link) {
        if (task->tid >= from && (lowest < 0 || task->tid < lowest))
            lowest = task->tid;
    }
    return lowest;
}

static int next_descriptor(const struct proc_node *directory, int from)
{
    const struct descriptor_table *table = proc_task(directory)->descriptors;
    return table ? descriptor_table_next(table, from) : -1;
}

static struct file *numbered_file(const struct proc_node *node, const struct task *task,
                                  bool *close_on_exec)
{
    if (!task->descriptors)
        return NULL;
    return descriptor_table_peek(task->descriptors, node->number, close_on_exec);
}

static struct dentry *descriptor_target(const struct proc_node *node, struct task *task)
{
    struct file *file = numbered_file(node, task, NULL);
    return file ? dentry_for_file(file) : NULL;
}

static struct dentry *program_target(UNUSED const struct proc_node *node, struct task *task)
{
    return task->mm && task->mm->program ? dentry_for_file(task->mm->program) : NULL;
}

static struct dentry *directory_target(UNUSED const struct proc_node *node, struct task *task)
{
    return task->fs ? dentry_get(fs_context_directory(task->fs)) : NULL;
}

static struct dentry *root_target(UNUSED const struct proc_node *node, struct task *task)
{
    return task->fs ? dentry_get(fs_context_root(task->fs)) : NULL;
}

static int show_descriptor(const struct proc_node *node, struct task *task, struct text *text)
{
    bool close_on_exec;
    struct file *file = numbered_file(node, task, &close_on_exec);
    if (!file)
        return -ENOENT;
    text_printf(text, "pos:\t%ld\nflags:\t0%o\nmnt_id:\t%u\nino:\t%lu\n", file->offset,
                file->flags | (close_on_exec ? O_CLOEXEC : 0), file->node->filesystem->id,
                file->node->attributes.number);
    if (file->operations->show)
        file->operations->show(file, text);
    return 0;
}

static int show_children(UNUSED const struct proc_node *node, struct task *task, struct text *text)
{
    LIST_FOR_EACH(struct process, child, &task->process->children, sibling) {
        const struct task *maker = task_find(child->parent_tid);
        if (!maker || maker->process != task->process)
            maker = task->process->leader;
        if (maker == task)
            text_printf(text, "%d ", child->pid);
    }
    return 0;
}

static int show_name(UNUSED const struct proc_node *node, struct task *task, struct text *text)
{
    text_printf(text, "%s\n", task->name);
    return 0;
}

static int store_name(UNUSED const struct proc_node *node, struct task *task, const char *text)
{
    if (task->process != task_current()->process)
        return -EINVAL;
    memset(task->name, 0, sizeof task->name);
    memcpy(task->name, text, strnlen(text, sizeof task->name - 1));
    return 0;
}

static int parse_number(const char *text, long lowest, long highest, long *value)
{
    char *end;
    *value = strtol(text, &end, 10);
    bool valid = end != text && !end[strspn(end, " \n")] && *value >= lowest && *value <= highest;
    return valid ? 0 : -EINVAL;
}

/* Linux's scale: the share of memory in thousandths, adjusted, and mapped onto 0 to 2000. */
static int show_oom_score(UNUSED const struct proc_node *node, struct task *task, struct text *text)
{
    int adjustment = task->process->oom_score_adjustment;
    bool spared = !task->mm || adjustment == -OOM_ADJUSTMENT_MAX;
    int64_t usage[8];
    task_query_usage(task, usage);
    int share = usage[USAGE_RESIDENT_BYTES] * OOM_ADJUSTMENT_MAX / machine.memory_bytes;
    text_printf(text, "%d\n", spared ? 0 : (OOM_ADJUSTMENT_MAX + share + adjustment) * 2 / 3);
    return 0;
}

static int show_oom_adjustment(UNUSED const struct proc_node *node, struct task *task,
                               struct text *text)
{
    text_printf(text, "%d\n", task->process->oom_score_adjustment);
    return 0;
}

static int store_oom_adjustment(UNUSED const struct proc_node *node, struct task *task,
                                const char *text)
{
    long value;
    if (parse_number(text, -OOM_ADJUSTMENT_MAX, OOM_ADJUSTMENT_MAX, &value) < 0)
        return -EINVAL;
    if (value < MIN(task->process->oom_score_adjustment, 0) &&
        !credentials_capable(caller->credentials(), CAP_SYS_RESOURCE))
        return -EACCES;
    task->process->oom_score_adjustment = value;
    return 0;
}

static bool may_schedule(const struct task *task)
{
    return task == task_current() || credentials_capable(caller->credentials(), CAP_SYS_NICE);
}

static int show_timer_slack(UNUSED const struct proc_node *node, struct task *task,
                            struct text *text)
{
    text_printf(text, "%lu\n", task->timer_slack);
    return may_schedule(task) ? 0 : -EPERM;
}

static int store_timer_slack(UNUSED const struct proc_node *node, struct task *task,
                             const char *text)
{
    long value;
    if (parse_number(text, 0, INT64_MAX, &value) < 0)
        return -EINVAL;
    if (!may_schedule(task))
        return -EPERM;
    task->timer_slack = value ? (uint64_t)value : task->default_timer_slack;
    return 0;
}

static int show_personality(UNUSED const struct proc_node *node, struct task *task,
                            struct text *text)
{
    text_printf(text, "%08x\n", task->personality);
    return 0;
}

static int show_schedstat(UNUSED const struct proc_node *node, struct task *task, struct text *text)
{
    int64_t usage[8] = {0};
    if (task->mm)
        task_query_usage(task, usage);
    text_printf(text, "%ld 0 0\n", usage[USAGE_THREAD_NANOSECONDS]);
    return 0;
}

static const struct proc_entry descriptor_entries[] = {
    {"#", .flags = PROC_DESCRIPTOR, .next = next_descriptor, .target = descriptor_target},
    {0},
};

static const struct proc_entry thread_entries[] = {
    {"#", .flags = PROC_TASK, .next = next_thread, .children = proc_task_entries},
    {0},
};

#define IDENTITY_MAP "         0          0 4294967295\n"

const struct proc_entry proc_task_entries[] = {
    {"task", .flags = PROC_PROCESS_ONLY, .children = thread_entries},
    {"fd", 0500, .children = descriptor_entries},
    {"fdinfo/#", .flags = PROC_PRIVATE, .next = next_descriptor, .show_task = show_descriptor},
    {"net", .children = proc_net_entries},
    {"ns", 0511, .children = proc_namespace_entries},
    {"exe", .target = program_target},
    {"cwd", .target = directory_target},
    {"root", .target = root_target},
    {"maps", .flags = PROC_PRIVATE, .show_task = proc_show_maps},
    {"smaps", .flags = PROC_PRIVATE, .show_task = proc_show_smaps},
    {"smaps_rollup", .flags = PROC_PRIVATE, .show_task = proc_show_smaps_rollup},
    {"mem", 0600, PROC_PRIVATE, .open = proc_open_memory},
    {"stat", .show_task = proc_show_stat},
    {"statm", .show_task = proc_show_statm},
    {"status", .show_task = proc_show_status},
    {"auxv", 0400, PROC_PRIVATE, .show_task = proc_show_auxv},
    {"cgroup", .text = "0::/\n"},
    {"children", .show_task = show_children},
    {"cmdline", .show_task = proc_show_cmdline},
    {"comm", .show_task = show_name, .store = store_name},
    {"environ", 0400, PROC_PRIVATE, .show_task = proc_show_environ},
    {"gid_map", .text = IDENTITY_MAP},
    {"limits", .show_task = proc_show_limits},
    {"mountinfo", .show = proc_show_mountinfo},
    {"mounts", .show = proc_show_mounts},
    {"oom_score", .show_task = show_oom_score},
    {"oom_score_adj", .show_task = show_oom_adjustment, .store = store_oom_adjustment},
    {"personality", 0400, PROC_PRIVATE, .show_task = show_personality},
    {"schedstat", .show_task = show_schedstat},
    {"timerslack_ns", 0666, .show_task = show_timer_slack, .store = store_timer_slack},
    {"uid_map", .text = IDENTITY_MAP},
    {"wchan", .text = "0"},
    {0},
};
