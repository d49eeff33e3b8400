/* What a process has asked to happen on each signal, and the alternate stack for it. */
#include "sentry/kernel/task/task.h"

#include <errno.h>
#include <stdlib.h>

#define IGNORED_BY_DEFAULT \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))
#define SIGNAL_STACK_BYTES_MIN 2048

struct signal_actions *signal_actions_copy(const struct signal_actions *old)
{
    struct signal_actions *actions = malloc(sizeof(*actions));
    if (!actions)
        return NULL;
    *actions = old ? *old : (struct signal_actions){0};
    actions->references = 1;
    return actions;
}

void signal_actions_put(struct signal_actions *actions)
{
    if (--actions->references == 0)
        free(actions);
}

void signal_actions_reset_handlers(struct signal_actions *actions)
{
    for (int signal = 1; signal <= SIGNAL_COUNT; signal++) {
        bool ignored = actions->of[signal].handler == SIGNAL_IGNORE;
        actions->of[signal] = (struct signal_action){.handler = ignored ? SIGNAL_IGNORE : 0};
    }
}

bool signal_is_ignored(const struct process *process, int signal)
{
    guest_address handler = process->actions->of[signal].handler;
    if (handler == SIGNAL_DEFAULT)
        return (SIGNAL_BIT(signal) & IGNORED_BY_DEFAULT) || process->pid == 1;
    return handler == SIGNAL_IGNORE;
}

void signal_set_action(struct process *process, int signal, const struct signal_action *action)
{
    process->actions->of[signal] = *action;
    process->actions->of[signal].mask &= ~SIGNALS_UNBLOCKABLE;
    if (signal_is_ignored(process, signal))
        signal_drop_everywhere(process, SIGNAL_BIT(signal));
}

bool signal_is_on_stack(const struct task *task, guest_address pointer)
{
    const struct signal_stack *stack = &task->signal_stack;
    return !(stack->flags & SIGNAL_STACK_AUTODISARM) && pointer > stack->base &&
           pointer - stack->base <= stack->size;
}

int signal_exchange_stack(struct task *task, const struct signal_stack *stack,
                          struct signal_stack *old)
{
    struct signal_stack *own = &task->signal_stack;
    bool is_on = signal_is_on_stack(task, *registers_stack_pointer(&task->thread->registers));
    if (old) {
        *old = *own;
        old->flags &= SIGNAL_STACK_AUTODISARM;
        old->flags |= !own->size ? SS_DISABLE : is_on ? SS_ONSTACK : 0;
    }
    if (!stack)
        return 0;
    unsigned mode = stack->flags & ~SIGNAL_STACK_AUTODISARM;
    if (is_on)
        return -EPERM;
    if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE)
        return -EINVAL;
    if (mode != SS_DISABLE && stack->size < SIGNAL_STACK_BYTES_MIN)
        return -ENOMEM;
    *own = (struct signal_stack){.flags = stack->flags};
    if (mode != SS_DISABLE) {
        own->base = stack->base;
        own->size = stack->size;
    }
    return 0;
}
