/* Batches: host calls that the sentry orders and the stub makes, in one crossing. */
#include "exchange.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

void batch_begin(struct batch *batch)
{
    batch->count = 0;
    batch->flags = 0;
    batch->overflowed = false;
}

void batch_add(struct batch *batch, long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
               uint64_t e, uint64_t f)
{
    if (batch->count == BATCH_STEPS_MAX)
        batch->overflowed = true;
    else
        batch->steps[batch->count++] = (struct approval){{number, {a, b, c, d, e, f}}, -1, false};
}

void batch_lend(struct batch *batch, int number, int descriptor)
{
    batch_add(batch, __NR_close, LEND_REQUEST, number, 0, 0, 0, 0);
    if (!batch->overflowed)
        batch->steps[batch->count - 1].lend = descriptor;
}

void batch_copy(struct batch *batch, guest_address to, const void *from, size_t length)
{
    batch_add(batch, STEP_COPY, to, length, (uintptr_t)from, 0, 0, 0);
}

void batch_scatter(struct batch *batch, const struct edit *edits, size_t count)
{
    batch_add(batch, STEP_SCATTER, 0, count * sizeof(*edits), (uintptr_t)edits, 0, 0, 0);
}

static size_t payload_size(const struct step *step)
{
    bool has_one = step->number == STEP_COPY || step->number == STEP_SCATTER;
    return has_one ? (step->arguments[1] + 7) & ~7UL : 0;
}

int64_t thread_run_batch(struct thread *thread, struct batch *batch)
{
    struct slot *slot = thread->slot;
    size_t size = batch->count * sizeof(struct step);
    for (size_t i = 0; i < batch->count; i++)
        size += payload_size(&batch->steps[i].step);
    if (batch->overflowed || size > SEND_AHEAD_BYTES)
        return -ENOMEM;
    size_t offset = guest_memory_reserve(thread, size, sizeof(uint64_t));
    size_t payload = offset + batch->count * sizeof(struct step);
    for (size_t i = 0; i < batch->count; i++) {
        struct step step = batch->steps[i].step;
        if (payload_size(&step)) {
            memcpy(slot->data + payload, (const void *)step.arguments[2], step.arguments[1]);
            step.arguments[2] = payload;
            payload += payload_size(&step);
        }
        memcpy(slot->data + offset + i * sizeof(step), &step, sizeof(step));
    }

    slot->operands[0] = batch->count;
    slot->operands[1] = offset;
    slot->operands[2] = batch->flags;
    slot->operands[3] = thread->space->map_log_tail;
    thread->approvals = batch->steps;
    thread->approval_count = batch->count;
    return exchange_command(thread, COMMAND_BATCH);
}

bool space_next_change(struct space *space, struct map_log_entry *entry)
{
    struct shared_area *shared_area = space->shared_area;
    uint32_t waiting = shared_area->map_log_head - space->map_log_tail;
    if (waiting == 0 || waiting > MAP_LOG_ENTRIES)
        return false;
    *entry = shared_area->map_log[space->map_log_tail++ % MAP_LOG_ENTRIES];
    atomic_store_explicit(&shared_area->map_log_tail, space->map_log_tail, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}
