/* prctl. Options of features that we lack fail as on a kernel built without them. */
#include "sentry/syscalls/syscall.h"

#include "capabilities.h"
#include "kernel/report.h"
#include "sentry/kernel/task/credentials.h"
#include "sentry/kernel/task/task.h"

#include <linux/capability.h>
#include <linux/prctl.h>
#include <string.h>

/* Newer than the headers that we build with. */
#define OPTION_SET_MDWE 65
#define OPTION_GET_MDWE 66
#define OPTION_GET_AUXV 0x41555856
#define MDWE_REFUSE_EXEC_GAIN 1
#define MDWE_NO_INHERIT 2

static bool rest_are_zero(const uint64_t arguments[4], int first)
{
    uint64_t bits = 0;
    for (int i = first; i < 4; i++)
        bits |= arguments[i];
    return bits == 0;
}

static int write_int(guest_address address, int value)
{
    return guest_write(address, &value, sizeof value);
}

/* A name that is too long is cut, and nothing beyond the cut is read. */
static int set_name(struct task *task, guest_address address)
{
    char name[TASK_NAME_BYTES] = "";
    ssize_t length = guest_read_string(name, address, sizeof name - 1);
    if (length == -ENAMETOOLONG)
        length = guest_read(name, address, sizeof name - 1);
    if (length < 0)
        return length;
    strncpy(task->name, name, sizeof task->name);
    return 0;
}

static int write_execute_bits(const struct mm *mm)
{
    return (mm->deny_write_execute ? MDWE_REFUSE_EXEC_GAIN : 0) |
           (mm->children_may_write_execute ? MDWE_NO_INHERIT : 0);
}

static int deny_write_execute(struct task *task, uint64_t bits)
{
    if (bits > (MDWE_REFUSE_EXEC_GAIN | MDWE_NO_INHERIT) || bits == MDWE_NO_INHERIT)
        return -EINVAL;
    if (task->mm->deny_write_execute && (int)bits != write_execute_bits(task->mm))
        return -EPERM;
    task->mm->deny_write_execute = bits & MDWE_REFUSE_EXEC_GAIN;
    task->mm->children_may_write_execute = bits & MDWE_NO_INHERIT;
    process_limits_changed(task->process, RLIMIT_AS);
    return 0;
}

/* Only the bounds that /proc shows, which is how programs give themselves a longer title. */
static int set_memory_bound(struct mm *mm, const uint64_t arguments[4])
{
    if (!rest_are_zero(arguments, 2))
        return -EINVAL;
    if (!caller_is_capable(CAP_SYS_RESOURCE))
        return -EPERM;
    guest_address *bounds[] = {&mm->arguments_start, &mm->arguments_end, &mm->environment_start,
                               &mm->environment_end};
    uint64_t index = arguments[0] - PR_SET_MM_ARG_START;
    if (index >= ARRAY_SIZE(bounds)) {
        report_unsupported("prctl PR_SET_MM %lu", arguments[0]);
        return -EINVAL;
    }
    guest_address address = arguments[1];
    bool ordered = index % 2 ? address >= *bounds[index - 1] : address <= *bounds[index + 1];
    if (address < MM_LOWEST_ADDRESS || address >= USER_ADDRESS_END || !ordered)
        return -EINVAL;
    *bounds[index] = address;
    return 0;
}

static long get_auxiliary_vector(const struct mm *mm, const uint64_t arguments[4])
{
    if (!rest_are_zero(arguments, 2))
        return -EINVAL;
    size_t length = MIN(arguments[1], sizeof mm->auxiliary);
    if (length && guest_write(arguments[0], mm->auxiliary, length) < 0)
        return -EFAULT;
    return sizeof mm->auxiliary;
}

static long control_process(struct task *task, int option, const uint64_t arguments[4])
{
    struct process *process = task->process;
    switch (option) {
    case PR_GET_DUMPABLE:
        return process->dumpable;
    case PR_SET_DUMPABLE:
        if (arguments[0] > 1)
            return -EINVAL;
        process->dumpable = arguments[0];
        return 0;
    case PR_GET_CHILD_SUBREAPER:
        return write_int(arguments[0], process->subreaper);
    case PR_SET_CHILD_SUBREAPER:
        process->subreaper = arguments[0];
        return 0;
    case PR_GET_THP_DISABLE:
        return rest_are_zero(arguments, 0) ? process->huge_pages_disabled : -EINVAL;
    case PR_SET_THP_DISABLE:
        if (!rest_are_zero(arguments, 1))
            return -EINVAL;
        process->huge_pages_disabled = arguments[0];
        return 0;
    case OPTION_GET_MDWE:
        return rest_are_zero(arguments, 0) ? write_execute_bits(task->mm) : -EINVAL;
    case OPTION_SET_MDWE:
        return rest_are_zero(arguments, 1) ? deny_write_execute(task, arguments[0]) : -EINVAL;
    case PR_SET_MM:
        return set_memory_bound(task->mm, arguments);
    case OPTION_GET_AUXV:
        return get_auxiliary_vector(task->mm, arguments);
    default:
        return capabilities_control(option, arguments);
    }
}

/* Settings that keep the value they start with. */
static long control_fixed(struct task *task, int option, const uint64_t arguments[4])
{
    switch (option) {
    case PR_GET_TIMING:
        return PR_TIMING_STATISTICAL;
    case PR_SET_TIMING:
        return arguments[0] == PR_TIMING_STATISTICAL ? 0 : -EINVAL;
    case PR_GET_TSC:
        return write_int(arguments[0], PR_TSC_ENABLE);
    case PR_SET_TSC:
        if (arguments[0] == PR_TSC_SIGSEGV)
            report_unsupported("prctl PR_SET_TSC");
        return arguments[0] == PR_TSC_ENABLE ? 0 : -EINVAL;
    case PR_MCE_KILL_GET:
        return rest_are_zero(arguments, 0) ? PR_MCE_KILL_DEFAULT : -EINVAL;
    case PR_MCE_KILL:
        if (arguments[0] == PR_MCE_KILL_SET && arguments[1] == PR_MCE_KILL_DEFAULT)
            return rest_are_zero(arguments, 2) ? 0 : -EINVAL;
        return rest_are_zero(arguments, 0) ? 0 : -EINVAL;
    case PR_GET_IO_FLUSHER:
    case PR_SET_IO_FLUSHER:
        return -EPERM;
    case PR_GET_SPECULATION_CTRL:
    case PR_SET_SPECULATION_CTRL:
        return rest_are_zero(arguments, option == PR_GET_SPECULATION_CTRL ? 1 : 2) ? -ENODEV
                                                                                   : -EINVAL;
    default:
        return control_process(task, option, arguments);
    }
}

long sys_prctl(const struct syscall *call)
{
    struct task *task = task_current();
    int option = call->arguments[0];
    const uint64_t *arguments = call->arguments + 1;
    switch (option) {
    case PR_GET_NAME:
        return guest_write(arguments[0], task->name, sizeof task->name);
    case PR_SET_NAME:
        return set_name(task, arguments[0]);
    case PR_GET_PDEATHSIG:
        return write_int(arguments[0], task->parent_death_signal);
    case PR_SET_PDEATHSIG:
        if (arguments[0] > SIGNAL_COUNT)
            return -EINVAL;
        task->parent_death_signal = arguments[0];
        return 0;
    case PR_GET_TIMERSLACK:
        return task->priority ? 0 : task->timer_slack;
    case PR_SET_TIMERSLACK:
        if (!task->priority)
            task->timer_slack = arguments[0] ? arguments[0] : task->default_timer_slack;
        return 0;
    case PR_GET_NO_NEW_PRIVS:
        return rest_are_zero(arguments, 0) ? task->no_new_privileges : -EINVAL;
    case PR_SET_NO_NEW_PRIVS:
        if (arguments[0] != 1 || !rest_are_zero(arguments, 1))
            return -EINVAL;
        task->no_new_privileges = true;
        return 0;
    case PR_GET_TID_ADDRESS:
        return guest_write(arguments[0], &task->mirror->clear_tid_address, sizeof(guest_address));
    default:
        return control_fixed(task, option, arguments);
    }
}
