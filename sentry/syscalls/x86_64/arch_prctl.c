#include "sentry/kernel/task/life.h"
#include "sentry/syscalls/syscall.h"

#include <asm/prctl.h>

long sys_arch_prctl(const struct syscall *call)
{
    struct task *task = task_current();
    int request = (int)call->arguments[0];
    uint64_t value = call->arguments[1];
    if (request == ARCH_GET_CPUID)
        return 1;
    if (request == ARCH_SET_CPUID)
        return -ENODEV;
    bool sets = request == ARCH_SET_FS || request == ARCH_SET_GS;
    if (!sets && request != ARCH_GET_FS && request != ARCH_GET_GS)
        return -EINVAL;
    if (sets && value >= USER_ADDRESS_END)
        return -EPERM;

    struct context *context = task_context(task);
    if (!context)
        return -ESRCH;
    uint64_t *base =
        request == ARCH_SET_FS || request == ARCH_GET_FS ? &context->bases.fs : &context->bases.gs;
    if (!sets)
        return guest_write(value, base, sizeof(*base));
    *base = value;
    task->resumption.parts |= CONTEXT_BASES;
    return 0;
}
