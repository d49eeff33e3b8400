/* The sentry's side of a slot: giving commands, and taking events. */
#include "exchange.h"

#include "platform/host_call.h"
#include "platform/sched/scheduler.h"

#include <string.h>

#define STUB_PATIENCE (5 * NANOSECONDS_PER_SECOND)

struct thread *thread_current(void)
{
    return fiber_current->thread;
}

void thread_set_current(struct thread *thread)
{
    fiber_current->thread = thread;
}

guest_address thread_address_of(const struct thread *thread, const void *in_slot)
{
    return STUB_SHARED_AREA + ((const char *)in_slot - (const char *)thread->space->shared_area);
}

void exchange_answer_bell(unsigned bell)
{
    struct thread *thread = thread_of_bell(bell);
    if (!thread || !thread->answered || thread->slot->state != SLOT_POSTED)
        return;
    thread->answered = thread->interruptible = thread->kicked = false;
    thread->unread = true;
    if (thread->waiting)
        fiber_wake(thread->waiting);
    else
        exchange_mark_parked(thread);
}

void exchange_mark_parked(struct thread *thread)
{
    if (!thread->answered)
        atomic_store_explicit(&thread->slot->state, SLOT_PARKED, memory_order_relaxed);
}

/* Returns whether the thread has to be woken. */
static bool hand_over(struct thread *thread, enum slot_command command)
{
    thread->slot->command = command;
    thread->slot->state = SLOT_ANSWERED;
    return thread->slot->sleeping;
}

void exchange_send(struct thread *thread, enum slot_command command)
{
    struct slot *slot = thread->slot;
    for (unsigned i = 0; i < thread->write_count; i++)
        slot->writes[i] = thread->writes[i];
    slot->write_count = thread->write_count;
    thread->write_count = thread->window_count = 0;
    thread->data_used = 0;
    thread->answered = true;
    thread->commands++;
    if (hand_over(thread, command))
        scheduler_wake_later(&slot->state);
}

static bool await_post(struct thread *thread)
{
    thread->waiting = fiber_current;
    while (!thread->unread && !thread->space->dead)
        fiber_park();
    thread->waiting = NULL;
    thread->unread = false;
    return !thread->space->dead;
}

static void take_windows(struct thread *thread)
{
    unsigned count = *(volatile uint8_t *)&thread->slot->window_count;
    for (unsigned i = 0; i < MIN(count, SLOT_WINDOWS); i++) {
        struct window window = *(volatile struct window *)&thread->slot->windows[i];
        size_t end = (size_t)window.offset + window.length;
        if (end > SEND_AHEAD_BYTES || window.address > USER_ADDRESS_END)
            break;
        thread->windows[thread->window_count++] = window;
        thread->data_used = MAX(thread->data_used, end);
    }
}

enum slot_event thread_await(struct thread *thread)
{
    if (!await_post(thread))
        return thread->event = EVENT_GONE;

    const struct slot *slot = thread->slot;
    uint32_t event = *(const volatile uint32_t *)&slot->event;
    thread->event = event < EVENT_DONE ? event : EVENT_KICKED;
    thread->registers = slot->registers;
    thread->unseen_traps = slot->unseen_traps;
    if (thread->unseen_traps)
        thread->slot->unseen_traps = 0;
    if (event == EVENT_FAULT)
        thread->fault = slot->fault;
    take_windows(thread);
    atomic_signal_fence(memory_order_seq_cst);

    struct space *space = thread->space;
    if (!space->is_born && space->pid) {
        space->is_born = true;
        shared_area_note_birth(space);
        thread->approval_count = 0;
    }
    return thread->event;
}

bool thread_await_birth(struct thread *thread)
{
    if (thread_await(thread) != EVENT_READY)
        return false;
    exchange_mark_parked(thread);
    return true;
}

static enum slot_event resume(struct thread *thread, enum slot_command command)
{
    if (thread->space->dead)
        return thread->event = EVENT_GONE;
    thread->interruptible = true;
    thread->lost_write = false;
    exchange_send(thread, command);
    return thread_await(thread);
}

enum slot_event thread_return(struct thread *thread, int64_t result)
{
    thread->slot->result = thread->lost_write ? -EFAULT : result;
    return resume(thread, COMMAND_RETURN);
}

enum slot_event thread_jump(struct thread *thread, unsigned parts, const struct context *context)
{
    struct slot *slot = thread->slot;
    size_t offset = 0;
    if (parts & CONTEXT_VECTOR_STATE) {
        offset = guest_memory_reserve(thread, context->vector_length, 64);
        memcpy(slot->data + offset, context->vector_state, context->vector_length);
    }
    if (parts & CONTEXT_BASES)
        slot->bases = context->bases;
    slot->registers = thread->registers;
    slot->operands[0] = parts;
    slot->operands[1] = offset;
    return resume(thread, COMMAND_SET_CONTEXT);
}

uint64_t thread_absence(const struct thread *thread)
{
    bool is_away =
        thread->interruptible && thread->slot->state == SLOT_ANSWERED && !thread->slot->sleeping;
    return is_away ? thread->commands : 0;
}

void thread_kick(struct thread *thread)
{
    if (!thread->interruptible || thread->kicked || thread->space->dead)
        return;
    thread->kicked = true;
    HOST(tgkill, thread->space->pid, thread->tid, KICK_SIGNAL);
}

int64_t exchange_command(struct thread *thread, enum slot_command command)
{
    if (!thread->space->dead)
        exchange_send(thread, command);
    bool alive = await_post(thread);
    thread->approvals = NULL;
    thread->approval_count = 0;
    return alive ? *(volatile int64_t *)&thread->slot->result : -ESRCH;
}

int64_t exchange_command_now(struct thread *thread, enum slot_command command)
{
    struct slot *slot = thread->slot;
    if (thread->space->dead)
        return -ESRCH;
    slot->write_count = 0;
    if (hand_over(thread, command))
        HOST(futex, &slot->state, FUTEX_WAKE, 1);
    int64_t deadline = deadline_after(STUB_PATIENCE);
    while (slot->state != SLOT_POSTED) {
        if (clock_monotonic() > deadline) {
            space_kill(thread->space);
            return -ESRCH;
        }
        HOST(sched_yield, 0);
    }
    return *(volatile int64_t *)&slot->result;
}

int thread_get_context(struct thread *thread, struct context *context)
{
    int64_t length = exchange_command(thread, COMMAND_GET_CONTEXT);
    if (length <= 0 || length > VECTOR_STATE_MAX)
        return -ESRCH;
    context->bases = thread->slot->bases;
    context->vector_length = length;
    memcpy(context->vector_state, thread->slot->data, length);
    return 0;
}

long thread_futex(struct thread *thread, const uint64_t arguments[6],
                  const struct timespec *timeout)
{
    struct approval approval = {.step.number = __NR_futex};
    memcpy(approval.step.arguments, arguments, sizeof(approval.step.arguments));
    if (timeout) {
        unsigned char *copy =
            thread->slot->data + guest_memory_reserve(thread, sizeof(*timeout), sizeof(uint64_t));
        memcpy(copy, timeout, sizeof(*timeout));
        approval.step.arguments[3] = thread_address_of(thread, copy);
    }
    memcpy(thread->slot->operands, approval.step.arguments, sizeof(thread->slot->operands));
    thread->approvals = &approval;
    thread->approval_count = 1;
    thread->interruptible = true;
    return exchange_command(thread, COMMAND_FUTEX);
}

int64_t thread_compare_exchange(struct thread *thread, guest_address address, uint32_t expected,
                                uint32_t desired)
{
    thread->slot->operands[0] = address;
    thread->slot->operands[1] = expected;
    thread->slot->operands[2] = desired;
    int64_t old = exchange_command(thread, COMMAND_COMPARE_EXCHANGE);
    return old < 0 ? -EFAULT : (int64_t)(uint32_t)old;
}
