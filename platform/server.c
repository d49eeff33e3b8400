/*
 * The sentry's half of the waiting policy: a server pinned to each CPU, which answers the doorbell
 * of that CPU, polls briefly for the next call, and then sleeps. An idle sandbox uses no CPU.
 */
#include "exchange.h"
#include "host_call.h"
#include "scheduler.h"

#define POLL_MICROSECONDS 20

static unsigned server_count;

static void collect(struct doorbell *bell)
{
    if (!atomic_load_explicit(&bell->summary, memory_order_relaxed))
        return;
    for (uint64_t summary = atomic_exchange(&bell->summary, 0); summary; summary &= summary - 1) {
        unsigned first = __builtin_ctzl(summary) * BELL_WORDS_PER_BIT;
        for (unsigned word = first; word < first + BELL_WORDS_PER_BIT; word++) {
            if (!atomic_load(&bell->words[word]))
                continue;
            for (uint64_t bits = atomic_exchange(&bell->words[word], 0); bits; bits &= bits - 1)
                exchange_answer_bell(word * 64 + __builtin_ctzl(bits));
        }
    }
}

void servers_collect_all(void)
{
    for (unsigned i = 0; i < server_count; i++)
        collect(&doorbells->bells[i]);
}

static void await_ring(struct doorbell *bell)
{
    uint64_t start = cpu_ticks();
    if (start >= atomic_load_explicit(&doorbells->crowded_until, memory_order_relaxed)) {
        uint64_t patience = (uint64_t)POLL_MICROSECONDS * published->ticks_per_microsecond;
        while (!bell->summary && cpu_ticks() - start < patience)
            HOST(sched_yield, 0);
    }
    while (!bell->summary) {
        bell->asleep = true;
        if (!bell->summary)
            HOST(futex, &bell->asleep, FUTEX_WAIT, true);
        atomic_store_explicit(&bell->asleep, false, memory_order_relaxed);
    }
}

static void serve(void *argument)
{
    struct doorbell *bell = argument;
    for (;;) {
        await_ring(bell);
        kernel_lock();
        collect(bell);
        scheduler_run_and_unlock();
    }
}

void servers_start(const uint64_t *cpus)
{
    uint64_t sets[SERVERS_MAX][CPUS_MAX / 64] = {{0}};
    unsigned seen = 0;
    for (unsigned cpu = 0; cpu < CPUS_MAX; cpu++) {
        if (!(cpus[cpu / 64] >> cpu % 64 & 1))
            continue;
        unsigned server = seen++ % SERVERS_MAX;
        published->server_of_cpu[cpu] = server;
        sets[server][cpu / 64] |= 1UL << cpu % 64;
    }
    server_count = MIN(seen, SERVERS_MAX);
    for (unsigned i = 0; i < server_count; i++)
        scheduler_spawn(serve, &doorbells->bells[i], sets[i]);
}
