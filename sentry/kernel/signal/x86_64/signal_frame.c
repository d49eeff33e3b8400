/* Linux's signal frame on x86-64. */
#include "platform/abi/x86_64/vector_state.h"
#include "sentry/kernel/task/life.h"

#include <errno.h>
#include <string.h>

#define RED_ZONE_BYTES 128
#define FLAG_TRAP 0x100UL
#define FLAG_DIRECTION 0x400UL
#define FLAG_RESUME 0x10000UL

struct frame {
    guest_address restorer;
    struct signal_context context;
    siginfo_t info;
};

static struct signal_context describe(const struct task *task, guest_address vector_state,
                                      uint64_t old_mask)
{
    const struct thread *thread = task->thread;
    return (struct signal_context){
        .flags = SIGNAL_CONTEXT_FLAGS,
        .stack_base = task->signal_stack.base,
        .stack_flags = task->signal_stack.flags,
        .stack_size = task->signal_stack.size,
        .registers = thread->registers,
        .cs = USER_CODE_SEGMENT,
        .ss = USER_STACK_SEGMENT,
        .error_code = thread->fault.error_code,
        .trap_number = thread->fault.trap_number,
        .old_mask = old_mask,
        .fault_address = thread->fault.address,
        .vector_state = vector_state,
        .mask = old_mask,
    };
}

/* Keeps the copy true as well, for the frame of a second signal. */
static void reset_vector_state(struct resumption *resumption)
{
    struct context *context = &resumption->context;
    struct vector_layout layout = *vector_state_layout(context->vector_state);
    if (resumption->loaded && layout.size <= VECTOR_STATE_MAX - sizeof(uint32_t))
        vector_state_reset(context->vector_state, &layout);
    resumption->parts = (resumption->parts & ~CONTEXT_VECTOR_STATE) | CONTEXT_FRESH_VECTOR_STATE;
}

int signal_push_frame(struct task *task, const siginfo_t *info, const struct signal_action *action,
                      uint64_t old_mask)
{
    struct registers *registers = &task->thread->registers;
    struct signal_stack *stack = &task->signal_stack;
    const struct context *context = task_context(task);
    if (!context || !(action->flags & SIGNAL_HAS_RESTORER))
        return -EFAULT;

    bool on_stack = signal_is_on_stack(task, registers->rsp);
    guest_address top = registers->rsp - RED_ZONE_BYTES;
    if ((action->flags & SA_ONSTACK) && stack->size && !on_stack) {
        top = stack->base + stack->size;
        on_stack = true;
    }
    guest_address vector_state = (top - context->vector_length) & ~63UL;
    guest_address address = ((vector_state - sizeof(struct frame)) & ~15UL) - sizeof(uint64_t);
    if (on_stack && (address <= stack->base || address - stack->base > stack->size))
        return -EFAULT;
    struct frame frame = {action->restorer, describe(task, vector_state, old_mask), *info};
    if (guest_write(vector_state, context->vector_state, context->vector_length) < 0 ||
        guest_write(address, &frame, sizeof(frame)) < 0)
        return -EFAULT;

    if (stack->flags & SIGNAL_STACK_AUTODISARM)
        *stack = (struct signal_stack){.flags = SS_DISABLE};
    registers->rdi = info->si_signo;
    registers->rsi = address + offsetof(struct frame, info);
    registers->rdx = address + offsetof(struct frame, context);
    registers->rax = 0;
    registers->rsp = address;
    registers->rip = action->handler;
    registers->flags &= ~(FLAG_TRAP | FLAG_DIRECTION | FLAG_RESUME);
    reset_vector_state(&task->resumption);
    return 0;
}

/* The host checks the image as it loads it, and a bad one ends in SIGSEGV. */
static int restore_vector_state(struct resumption *resumption, guest_address address)
{
    struct context *context = &resumption->context;
    if (guest_read(context->vector_state, address, VECTOR_LEGACY_BYTES) < 0)
        return -EFAULT;
    const struct vector_layout *layout = vector_state_layout(context->vector_state);
    size_t length = VECTOR_LEGACY_BYTES;
    if (layout->magic == VECTOR_MAGIC && layout->extended_size > length &&
        layout->extended_size <= VECTOR_STATE_MAX)
        length = layout->extended_size;
    context->vector_length = length;
    resumption->parts = CONTEXT_VECTOR_STATE;
    return guest_read(context->vector_state + VECTOR_LEGACY_BYTES, address + VECTOR_LEGACY_BYTES,
                      length - VECTOR_LEGACY_BYTES);
}

int signal_pop_frame(struct task *task)
{
    struct registers *registers = &task->thread->registers;
    struct resumption *resumption = &task->resumption;
    struct signal_context context;
    if (guest_read(&context, registers->rsp, sizeof(context)) < 0)
        return -EFAULT;
    signal_set_mask(task, context.mask);
    *registers = context.registers;
    resumption->jump = true;
    struct signal_stack stack = {context.stack_base, context.stack_flags, 0, context.stack_size};
    signal_exchange_stack(task, &stack, NULL);

    if (!context.vector_state) {
        if (!task_context(task))
            return -EFAULT;
        reset_vector_state(resumption);
        return 0;
    }
    /* The bases stay unknown, which is safe while CONTEXT_BASES is not set. */
    resumption->loaded = true;
    return restore_vector_state(resumption, context.vector_state);
}
