/* Batches: host calls that the sentry orders and the stub makes, in one crossing. */
#include "exchange.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

void batch_begin(struct batch *batch)
{
    batch->count = batch->byte_count = 0;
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
    if (length > sizeof(batch->bytes) - batch->byte_count) {
        batch->overflowed = true;
        return;
    }
    memcpy(batch->bytes + batch->byte_count, from, length);
    batch_add(batch, STEP_COPY, to, length, batch->byte_count, 0, 0, 0);
    batch->byte_count += length;
}

int64_t thread_run_batch(struct thread *thread, struct batch *batch)
{
    if (batch->overflowed)
        return -ENOMEM;
    struct slot *slot = thread->slot;
    size_t steps_size = batch->count * sizeof(struct step);
    size_t offset = guest_memory_reserve(thread, steps_size + batch->byte_count, sizeof(uint64_t));
    for (size_t i = 0; i < batch->count; i++) {
        struct step step = batch->steps[i].step;
        if (step.number == STEP_COPY)
            step.arguments[2] += offset + steps_size;
        memcpy(slot->data + offset + i * sizeof(step), &step, sizeof(step));
    }
    memcpy(slot->data + offset + steps_size, batch->bytes, batch->byte_count);

    slot->operands[0] = batch->count;
    slot->operands[1] = offset;
    slot->operands[2] = batch->flags;
    slot->operands[3] = thread->space->journal_tail;
    thread->approvals = batch->steps;
    thread->approval_count = batch->count;
    return exchange_command(thread, COMMAND_BATCH);
}

bool space_next_change(struct space *space, struct journal_entry *entry)
{
    struct commons *commons = space->commons;
    uint32_t waiting = commons->journal_head - space->journal_tail;
    if (waiting == 0 || waiting > JOURNAL_ENTRIES)
        return false;
    *entry = commons->journal[space->journal_tail++ % JOURNAL_ENTRIES];
    atomic_store_explicit(&commons->journal_tail, space->journal_tail, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}
