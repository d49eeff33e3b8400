/*
 * The guest's half of the waiting policy.
 *
 * If there is a polling server, which has a CPU that nobody else wants, the thread rings that
 * one and spins, which takes no host call at all. Otherwise it rings the server that is pinned to
 * its own CPU and yields to it, since waking another core costs more than most calls. If a yield
 * loses the CPU for long, other programs want it, and for a while everyone sleeps instead. That
 * while doubles each time, and the servers shorten it again as polling goes well.
 */
#include "stub.h"

#include <linux/futex.h>

#define PICK_UP_MICROSECONDS 4
#define POLL_MICROSECONDS 100
#define SPIN_MICROSECONDS 400
#define SLOW_YIELD_MICROSECONDS 500
#define CROWDED_MICROSECONDS_MAX 64000U

static unsigned own_server(void)
{
    return PUBLISHED->server_of_cpu[cpu_number() % CPUS_MAX];
}

static struct doorbell *press(const struct slot *slot, unsigned server)
{
    struct doorbell *bell = &DOORBELLS->bells[server];
    unsigned word = slot->bell / 64 % BELL_WORDS;
    atomic_fetch_or(&bell->words[word], 1UL << slot->bell % 64);
    atomic_fetch_or(&bell->summary, 1UL << word / BELL_WORDS_PER_BIT);
    return bell;
}

static void ring(const struct slot *slot, bool force)
{
    struct doorbell *bell = press(slot, own_server());
    if (force || (atomic_load(&bell->asleep) && atomic_exchange(&bell->asleep, 0)))
        gate_call(__NR_futex, (long)&bell->asleep, FUTEX_WAKE, 1, 0, 0, 0);
}

/* Returns whether the polling server has taken the call. */
static bool try_polling_server(const struct slot *slot)
{
    uint32_t polling_servers =
        atomic_load_explicit(&DOORBELLS->polling_servers, memory_order_relaxed);
    if (!polling_servers || !(polling_servers &= ~(1U << own_server())))
        return false;
    uint32_t preferred = polling_servers & (~0U << own_server());
    unsigned server = __builtin_ctz(preferred ? preferred : polling_servers);
    const struct doorbell *bell = press(slot, server);
    uint64_t microsecond = PUBLISHED->ticks_per_microsecond;
    uint64_t start = cpu_ticks();
    for (bool taken = false; slot->state == SLOT_POSTED; cpu_relax()) {
        uint64_t waited = cpu_ticks() - start;
        if (waited > SPIN_MICROSECONDS * microsecond)
            break;
        if (taken || waited < PICK_UP_MICROSECONDS * microsecond)
            continue;
        taken = !(bell->words[slot->bell / 64 % BELL_WORDS] >> slot->bell % 64 & 1);
        if (!taken) {
            atomic_fetch_and(&DOORBELLS->polling_servers, ~(1U << server));
            return false;
        }
    }
    return true;
}

static void stop_polling(uint64_t now)
{
    uint32_t pause = 2 * DOORBELLS->crowded_for + SLOW_YIELD_MICROSECONDS;
    DOORBELLS->crowded_for = pause = MIN(pause, CROWDED_MICROSECONDS_MAX);
    DOORBELLS->crowded_until = now + (uint64_t)pause * PUBLISHED->ticks_per_microsecond;
}

static void poll_briefly(const struct slot *slot)
{
    uint64_t microsecond = PUBLISHED->ticks_per_microsecond;
    uint64_t start = cpu_ticks();
    if (start < atomic_load_explicit(&DOORBELLS->crowded_until, memory_order_relaxed))
        return;
    for (uint64_t now = start;
         slot->state == SLOT_POSTED && now - start < POLL_MICROSECONDS * microsecond;) {
        uint64_t before = now;
        gate_call(__NR_sched_yield, 0, 0, 0, 0, 0, 0);
        now = cpu_ticks();
        if (now - before > SLOW_YIELD_MICROSECONDS * microsecond)
            stop_polling(now);
    }
}

void stub_post_and_wait(struct slot *slot)
{
    /* Another guest may have wiped the bell, so one that nobody has picked up is rung again. */
    static const int64_t patience[2] = {0, NANOSECONDS_PER_SECOND / 10};

    atomic_store_explicit(&slot->state, SLOT_POSTED, memory_order_release);
    if (!try_polling_server(slot)) {
        ring(slot, false);
        poll_briefly(slot);
    }
    if (slot->state == SLOT_ANSWERED)
        return;

    slot->sleeping = true;
    for (uint32_t state = slot->state; state != SLOT_ANSWERED; state = slot->state) {
        long timeout = state == SLOT_POSTED ? (long)patience : 0;
        long result = gate_call(__NR_futex, (long)&slot->state, FUTEX_WAIT, state, timeout, 0, 0);
        if (result == -ETIMEDOUT && slot->state == SLOT_POSTED)
            ring(slot, true);
    }
    atomic_store_explicit(&slot->sleeping, false, memory_order_relaxed);
}
