/*
 * The sentry's half of the waiting policy: a server pinned to each CPU, which answers the doorbell
 * of that CPU, polls briefly for the next call, and then sleeps. An idle sandbox uses no CPU.
 *
 * A server whose yields come straight back has its CPU to itself. It then offers itself as a
 * polling server, and guests on other CPUs reach it with no switch of context. Each call pays for a
 * little more of that polling, so sparse calls do not keep a CPU busy. A server that is kept busy
 * by its own CPU's guests invites a sleeping one to try that.
 */
#include "platform/guest/exchange.h"
#include "platform/host_call.h"
#include "scheduler.h"

#define POLL_MICROSECONDS 20
#define CALL_WORTH_MICROSECONDS 60 /* of time as a polling server */
#define SAVINGS_MICROSECONDS_MAX 1000
#define CALLS_TO_HALVE_CROWDING 64
#define POLLING_YIELD_MICROSECONDS 10 /* between its yields */
#define LONE_YIELD_MICROSECONDS 2     /* a yield that takes longer has run something else */
#define BUSY_CALLS 16
#define BUSY_MICROSECONDS (BUSY_CALLS * CALL_WORTH_MICROSECONDS)
#define INVITATION_MICROSECONDS_MIN 250
#define INVITATION_MICROSECONDS_MAX 8000

struct server {
    struct doorbell *bell;
    uint32_t bit;
    bool is_polling_server;
    uint64_t yielded_at;
    uint64_t savings; /* the ticks that it may still spend as a polling server */
    unsigned polled_calls;
    unsigned calls;
    uint64_t counted_since;
    uint64_t invite_at, invitation_interval;
    unsigned last_invited;
};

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

static uint64_t ticks(unsigned microseconds)
{
    return (uint64_t)microseconds * published->ticks_per_microsecond;
}

static void set_polling_server(struct server *server, bool is_polling_server)
{
    bool was =
        atomic_load_explicit(&doorbells->polling_servers, memory_order_relaxed) & server->bit;
    if (is_polling_server && !was)
        atomic_fetch_or(&doorbells->polling_servers, server->bit);
    else if (was && !is_polling_server)
        atomic_fetch_and(&doorbells->polling_servers, ~server->bit);
    server->is_polling_server = is_polling_server;
}

static void poll_briefly(struct server *server)
{
    const struct doorbell *bell = server->bell;
    uint64_t start = cpu_ticks();
    bool is_wanted = server->is_polling_server || bell->invited;
    uint64_t patience = MAX(is_wanted ? server->savings : 0, ticks(POLL_MICROSECONDS));
    uint64_t now = start;
    for (; !bell->summary && now - start < patience; now = cpu_ticks()) {
        if (server->is_polling_server &&
            now - server->yielded_at < ticks(POLLING_YIELD_MICROSECONDS)) {
            cpu_relax();
            continue;
        }
        HOST(sched_yield, 0);
        server->yielded_at = cpu_ticks();
        set_polling_server(server, server_count > 1 &&
                                       server->yielded_at - now < ticks(LONE_YIELD_MICROSECONDS));
    }
    server->savings -= MIN(server->savings, now - start);
    if (!bell->summary)
        return;
    server->savings += ticks(CALL_WORTH_MICROSECONDS);
    server->savings = MIN(server->savings, ticks(SAVINGS_MICROSECONDS_MAX));
    if (++server->polled_calls % CALLS_TO_HALVE_CROWDING == 0 && doorbells->crowded_for)
        doorbells->crowded_for = doorbells->crowded_for / 2;
}

static void await_ring(struct server *server)
{
    struct doorbell *bell = server->bell;
    for (;;) {
        if (cpu_ticks() >= atomic_load_explicit(&doorbells->crowded_until, memory_order_relaxed))
            poll_briefly(server);
        else
            set_polling_server(server, false);
        if (bell->summary)
            return;
        set_polling_server(server, false);
        bell->invited = false;
        bell->asleep = true;
        if (!bell->summary)
            HOST(futex, &bell->asleep, FUTEX_WAIT, true);
        atomic_store_explicit(&bell->asleep, false, memory_order_relaxed);
        if (bell->invited)
            server->savings = ticks(SAVINGS_MICROSECONDS_MAX) / 4;
        if (bell->summary)
            return;
    }
}

/* An invitation that comes to nothing costs a wake, so they grow rarer while they keep failing. */
static void invite_if_busy(struct server *server)
{
    if (server->is_polling_server || server_count < 2 || ++server->calls < BUSY_CALLS)
        return;
    uint64_t now = cpu_ticks();
    bool is_busy = now - server->counted_since < ticks(BUSY_MICROSECONDS);
    server->calls = 0;
    server->counted_since = now;
    if (!is_busy || now < server->invite_at)
        return;
    bool has_failed =
        now - server->invite_at < server->invitation_interval + ticks(BUSY_MICROSECONDS);
    server->invitation_interval =
        has_failed ? MIN(2 * server->invitation_interval + 1, ticks(INVITATION_MICROSECONDS_MAX))
                   : ticks(INVITATION_MICROSECONDS_MIN);
    server->invite_at = now + server->invitation_interval;
    for (unsigned i = 0; i < server_count; i++) {
        struct doorbell *other = &doorbells->bells[++server->last_invited % server_count];
        if (other->asleep && atomic_exchange(&other->asleep, false)) {
            other->invited = true;
            HOST(futex, &other->asleep, FUTEX_WAKE, 1);
            return;
        }
    }
}

static void serve(void *argument)
{
    struct doorbell *bell = argument;
    struct server server = {.bell = bell, .bit = 1U << (bell - doorbells->bells)};
    for (;;) {
        await_ring(&server);
        invite_if_busy(&server);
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
