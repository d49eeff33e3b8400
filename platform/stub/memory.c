/*
 * Changes to the memory map. Each is made and entered in the map log under one lock, so the sentry
 * sees them in the order in which the host made them.
 */
#include "platform/abi/guest_calls.h"
#include "platform/abi/x86_64/trampoline.h"
#include "stub.h"

#define LOWEST_FIXED_ADDRESS 0x10000

enum {
    LOCK_FREE,
    LOCK_HELD,
    LOCK_CONTENDED
};

static _Atomic uint32_t memory_lock;
static _Atomic uint32_t patch_count;
static uint64_t trampoline_chunks[TRAMPOLINE_CHUNKS_MAX];
static _Atomic unsigned trampoline_chunk_count;

static void lock(void)
{
    uint32_t expected = LOCK_FREE;
    if (atomic_compare_exchange_strong(&memory_lock, &expected, LOCK_HELD))
        return;
    for (int spins = 0; spins < 400 && memory_lock != LOCK_FREE; spins++)
        cpu_relax();
    while (atomic_exchange(&memory_lock, LOCK_CONTENDED) != LOCK_FREE)
        gate_call(__NR_futex, (long)&memory_lock, FUTEX_WAIT_PRIVATE, LOCK_CONTENDED, 0, 0, 0);
}

static void unlock(void)
{
    if (atomic_exchange(&memory_lock, LOCK_FREE) == LOCK_CONTENDED)
        gate_call(__NR_futex, (long)&memory_lock, FUTEX_WAKE_PRIVATE, 1, 0, 0, 0);
}

static void record(long number, const uint64_t a[6], int64_t result)
{
    uint32_t head = atomic_load_explicit(&SHARED_AREA->map_log_head, memory_order_relaxed);
    SHARED_AREA->map_log[head % MAP_LOG_ENTRIES] =
        (struct map_log_entry){number, (int32_t)a[4], {a[0], a[1], a[2], a[3]}, a[5], result};
    atomic_store_explicit(&SHARED_AREA->map_log_head, head + 1, memory_order_release);
}

/* A kick can interrupt the wait for an approval, but is no reason to give up. */
static int64_t call_host(long number, const uint64_t a[6])
{
    long result;
    do
        result = gate_call(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    while (result == -EINTR);
    return result;
}

static bool is_logged(long number, const uint64_t arguments[6])
{
    if (number == __NR_madvise)
        return arguments[2] == MADV_DONTFORK || arguments[2] == MADV_DOFORK;
    return number == __NR_mmap || number == __NR_munmap || number == __NR_mprotect ||
           number == __NR_mremap;
}

static int64_t call_and_record(long number, const uint64_t arguments[6])
{
    int64_t result = call_host(number, arguments);
    /* An mprotect that meets a hole has changed what lay before it. */
    bool partial = number == __NR_mprotect && result == -ENOMEM;
    if (is_logged(number, arguments) && (partial || !result_is_error(result)))
        record(number, arguments, result);
    return result;
}

static int64_t move_break(uint64_t end)
{
    uint64_t old_top = page_up(SHARED_AREA->break_end);
    uint64_t top = page_up(end);
    if (end < SHARED_AREA->break_start || end >= USER_ADDRESS_END)
        return SHARED_AREA->break_end;
    int64_t result = 0;
    if (top > old_top)
        result = call_and_record(
            __NR_mmap, (uint64_t[6]){old_top, top - old_top, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1});
    else if (top < old_top)
        result = call_and_record(__NR_munmap, (uint64_t[6]){top, old_top - top});
    if (!result_is_error(result))
        SHARED_AREA->break_end = end;
    return SHARED_AREA->break_end;
}

static bool is_plain(long number, const uint64_t a[6])
{
    switch (number) {
    case __NR_mmap:
        if ((a[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) &&
            (a[0] < LOWEST_FIXED_ADDRESS || range_meets_stub(a[0], a[1])))
            return false;
        return (a[3] & MAP_ANONYMOUS) && !(a[3] & ~GUEST_MAP_FLAGS) && !(a[2] & ~GUEST_PROTECTIONS);
    case __NR_munmap:
        return !range_meets_stub(a[0], a[1]);
    case __NR_mprotect:
        return !range_meets_stub(a[0], a[1]) && !(a[2] & ~GUEST_PROTECTIONS);
    case __NR_mremap:
        return !range_meets_stub(a[0], a[1]) && !(a[3] & ~MREMAP_MAYMOVE);
    case __NR_madvise:
        return !range_meets_stub(a[0], a[1]) && VALUE_IS_AMONG(a[2], GUEST_ADVICE);
    default:
        return number == __NR_brk;
    }
}

/* The rest of the map log is kept for one batch. A crossing empties it. */
static bool map_log_has_room(void)
{
    return SHARED_AREA->map_log_head - SHARED_AREA->map_log_tail <
           MAP_LOG_ENTRIES - BATCH_STEPS_MAX;
}

bool stub_memory_shortcut(long number, const uint64_t arguments[6], int64_t *result)
{
    if (!is_plain(number, arguments) || !SHARED_AREA->memory_shortcuts)
        return false;
    if (number == __NR_madvise && !is_logged(number, arguments)) {
        *result = call_host(number, arguments);
        return true;
    }
    lock();
    bool has_room = map_log_has_room();
    if (has_room)
        *result =
            number == __NR_brk ? move_break(arguments[0]) : call_and_record(number, arguments);
    unlock();
    return has_room;
}

bool stub_protect_unwritten(uint32_t since, uint64_t address, uint64_t length, uint64_t protection)
{
    const uint64_t arguments[6] = {address, length, protection};
    if (!is_plain(__NR_mprotect, arguments) || !SHARED_AREA->memory_shortcuts)
        return false;
    lock();
    uint32_t head = SHARED_AREA->map_log_head;
    bool is_possible = head - since < MAP_LOG_ENTRIES && map_log_has_room();
    for (uint32_t at = since; is_possible && at != head; at++) {
        const struct map_log_entry *entry = &SHARED_AREA->map_log[at % MAP_LOG_ENTRIES];
        const uint64_t *a = entry->arguments;
        is_possible =
            entry->number == __NR_mprotect && (!(a[2] & PROT_WRITE) || a[0] + a[1] <= address);
    }
    bool done = is_possible && call_and_record(__NR_mprotect, arguments) == 0;
    unlock();
    return done;
}

static int64_t run_step(struct slot *slot, const struct step *step)
{
    const uint64_t *a = step->arguments;
    switch (step->number) {
    case STEP_COPY:
        return stub_copy((void *)a[0], slot->data + a[2], a[1]) ? -EFAULT : 0;
    case STEP_SCATTER: {
        const struct edit *edits = (const struct edit *)(void *)(slot->data + a[2]);
        for (size_t i = 0; i < a[1] / sizeof(*edits); i++) {
            if (stub_copy((void *)edits[i].address, edits[i].bytes, edits[i].length))
                return -EFAULT;
        }
        return 0;
    }
    case STEP_ZERO: {
        static const char zeroes[256];
        for (uint64_t done = 0; done < a[1]; done += sizeof(zeroes)) {
            if (stub_copy((void *)(a[0] + done), zeroes, MIN(a[1] - done, sizeof(zeroes))))
                return -EFAULT;
        }
        return 0;
    }
    case STEP_TRAMPOLINES:
        if (trampoline_chunk_count == TRAMPOLINE_CHUNKS_MAX)
            return -ENOMEM;
        trampoline_chunks[trampoline_chunk_count] = a[0];
        trampoline_chunk_count++;
        return 0;
    default:
        return call_and_record(step->number, a);
    }
}

int64_t stub_run_batch(struct slot *slot, const uint64_t operands[6])
{
    const struct step *steps = (const struct step *)(void *)(slot->data + operands[1]);
    unsigned lent = 0;
    int64_t result = 0;

    lock();
    if ((operands[2] & BATCH_IF_UNCHANGED) && SHARED_AREA->map_log_head != operands[3])
        result = -EAGAIN;
    else if (operands[2] & BATCH_PATCH)
        patch_count++;
    for (size_t i = 0; i < operands[0] && !result_is_error(result); i++) {
        result = run_step(slot, &steps[i]);
        if (steps[i].number == __NR_close && result >= 0)
            lent |= 1U << result;
    }
    for (unsigned descriptor = 0; descriptor < LENT_DESCRIPTORS; descriptor++) {
        if (lent & 1U << descriptor)
            call_host(__NR_close, (uint64_t[6]){descriptor});
    }
    unlock();
    return result;
}

int64_t stub_fork(uint64_t ticket)
{
    const uint64_t arguments[6] = {GUEST_FORK_FLAGS};
    lock();
    uint64_t break_start = SHARED_AREA->break_start;
    uint64_t break_end = SHARED_AREA->break_end;
    int64_t result = call_host(__NR_clone, arguments);
    if (result != 0) {
        if (result > 0)
            record(__NR_clone, arguments, result);
        unlock();
        return result;
    }

    /* The child's own shared area goes over its parent's. */
    memory_lock = LOCK_FREE;
    if (call_host(__NR_close, (uint64_t[6]){LEND_REQUEST, 0, ticket}) != 0 ||
        call_host(__NR_mmap, SHARED_AREA_MAP_ARGUMENTS) != STUB_SHARED_AREA)
        gate_call(__NR_exit, TEMPLATE_FAILED, 0, 0, 0, 0, 0);
    call_host(__NR_close, (uint64_t[6]){0});
    SHARED_AREA->break_start = break_start;
    SHARED_AREA->break_end = break_end;
    return 0;
}

bool stub_patch_intervened(struct stub_thread *self)
{
    if (self->patches_seen == patch_count)
        return false;
    lock();
    self->patches_seen = patch_count;
    unlock();
    return true;
}

uint64_t stub_find_trampoline(uint64_t address)
{
    for (unsigned i = 0; i < trampoline_chunk_count; i++) {
        if (address - trampoline_chunks[i] < TRAMPOLINE_CHUNK_BYTES)
            return address - address % sizeof(struct trampoline);
    }
    return 0;
}
