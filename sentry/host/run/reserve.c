/*
 * Each pool is sampled again before guests could have used up what lies above its reserve. The host
 * may run short by itself, so a guest is killed only if the sandbox goes on growing once it is.
 *
 * Nothing grows without the CPU. After a quiet second sampling stops, and a timer on the CPU time
 * of each of the sandbox's processes starts it again, as does the sentry's word of a new one.
 */
#include "reserve.h"

#include "room.h"
#include "usage.h"

#include <time.h>

#define MEMORY_SHARE 10
#define MEMORY_BYTES_MAX GIB
/* Half of the sentry's reserve, which it leaves alone itself. */
#define DISK_SHARE 40
#define DISK_BYTES_MAX (512 * MIB)
#define GROWTH_SHARE 4 /* of the reserve, that is forgiven */

#define BYTES_PER_MILLISECOND (16 * MIB) /* more than guests can touch */
#define FIRST_MILLISECONDS 25
#define SHORTEST_MILLISECONDS 5
#define QUIET_MILLISECONDS (2 * NEW_PROCESS_MILLISECONDS)
#define TIMERS_MAX 16384

struct watched_pool {
    struct pool pool;
    struct room first;
    uint64_t reserve;
    bool is_short;
    uint64_t held;      /* the least that the sandbox has held since then */
    uint64_t available; /* and the most that there has been */
};

struct reserve {
    struct strings written;
    struct watched_pool *pools;
    size_t count;
    int64_t due;
    int64_t quiet_at;
    timer_t *timers;
    size_t timer_count;
};

struct reserve *reserve_create(struct strings written)
{
    struct reserve *reserve = allocate(1, sizeof(*reserve));
    *reserve = (struct reserve){.written = written, .due = INT64_MAX};
    return reserve;
}

static void add_pool(struct reserve *reserve, struct pool pool)
{
    struct room room = room_measure(&pool);
    /* A host that is nearly full already must still be of use. */
    uint64_t bytes =
        pool.kind == POOL_DISK
            ? MIN(MIN(room.total / DISK_SHARE, DISK_BYTES_MAX), room.available / 4)
            : MIN(MIN(room.total / MEMORY_SHARE, MEMORY_BYTES_MAX), room.available / 2);
    reserve->pools = grow(reserve->pools, reserve->count, sizeof(*reserve->pools));
    reserve->pools[reserve->count++] = (struct watched_pool){pool, room, .reserve = bytes};
}

static void find_pools(struct reserve *reserve)
{
    size_t count;
    const struct pool *memory = room_find_memory(&count);
    for (size_t i = 0; i < count; i++)
        add_pool(reserve, memory[i]);
    for (size_t i = 0; i < reserve->written.count; i++)
        add_pool(reserve, (struct pool){POOL_DISK, reserve->written.items[i]});
}

static void delete_timers(struct reserve *reserve)
{
    while (reserve->timer_count > 0)
        timer_delete(reserve->timers[--reserve->timer_count]);
}

void reserve_note_stir(struct reserve *reserve, int64_t now)
{
    delete_timers(reserve);
    reserve->quiet_at = MAX(reserve->quiet_at, now + QUIET_MILLISECONDS);
    if (reserve->due == INT64_MAX)
        reserve->due = now + (reserve->count ? 0 : FIRST_MILLISECONDS);
}

int64_t reserve_due(const struct reserve *reserve)
{
    return reserve->due;
}

static int add_timer(pid_t pid, void *context)
{
    struct reserve *reserve = context;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = RESERVE_STIRRED};
    clockid_t clock;
    if (clock_getcpuclockid(pid, &clock) != 0)
        return 0; /* it has gone */
    timer_t *timer = &reserve->timers[reserve->timer_count];
    if (reserve->timer_count == TIMERS_MAX || timer_create(clock, &event, timer) < 0)
        return -1;
    reserve->timer_count++;
    timer_settime(*timer, 0, &(struct itimerspec){.it_value = {.tv_nsec = 1}}, NULL);
    return 0;
}

/* Returns whether every process has its timer. */
static bool set_timers(struct reserve *reserve, const struct sentry_process *process)
{
    if (!reserve->timers)
        reserve->timers = allocate(TIMERS_MAX, sizeof(*reserve->timers));
    if (usage_each_process(process, add_timer, reserve) == 0)
        return true;
    delete_timers(reserve);
    return false;
}

/* Returns whether a process was killed. */
static bool enforce(struct watched_pool *watched, struct room room,
                    const struct sentry_process *process)
{
    uint64_t forgiven = watched->reserve / GROWTH_SHARE;
    bool was_short = watched->is_short;
    watched->is_short = room.total && room.available < watched->reserve + forgiven;
    if (!watched->is_short)
        return false;
    enum usage_kind kind = watched->pool.kind == POOL_DISK ? USAGE_OF_DISK : USAGE_OF_MEMORY;
    if (kind == USAGE_OF_MEMORY)
        sentry_process_send(process, &(struct control_message){.kind = CONTROL_MEMORY_SHORT});
    /* Shared memory that a guest has unmapped is on no process's account. */
    uint64_t held = usage_total(process, kind) + room.shared;
    watched->held = was_short ? MIN(watched->held, held) : held;
    watched->available = was_short ? MAX(watched->available, room.available) : room.available;
    /* The quick count takes a fork for growth, so the host must have felt it too. */
    bool has_shrunk = room.available + forgiven <= watched->available || room.available < forgiven;
    if (room.available >= watched->reserve || held <= watched->held + forgiven || !has_shrunk)
        return false;
    watched->held = held;
    watched->available = room.available;
    return usage_kill_largest(process, kind);
}

static const char *describe(const struct watched_pool *watched)
{
    const char *size = text_size(watched->reserve);
    if (watched->pool.kind == POOL_DISK)
        return text_format("disk (the last %s at %s are left to the host), so the process that "
                           "wrote most through mappings was killed",
                           size, watched->pool.path);
    const char *whose = watched->pool.kind == POOL_MACHINE
                            ? ""
                            : text_format(" of the cgroup's %s", text_size(watched->first.total));
    return text_format("memory (the last %s%s are left to the host), so the largest process was "
                       "killed",
                       size, whose);
}

/* Not the time of day, which under load would make sampling rarer just when it matters. */
static int64_t microseconds_worked(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

const char *reserve_serve(struct reserve *reserve, const struct sentry_process *process,
                          int64_t now)
{
    if (reserve->count == 0)
        find_pools(reserve);
    int64_t start = microseconds_worked();
    uint64_t pause = QUIET_MILLISECONDS;
    const char *limit = NULL;
    for (size_t i = 0; i < reserve->count; i++) {
        struct watched_pool *watched = &reserve->pools[i];
        struct room room = room_measure(&watched->pool);
        if (!limit && enforce(watched, room, process))
            limit = describe(watched);
        uint64_t spare = room.available - MIN(room.available, watched->reserve);
        if (room.total)
            pause = MIN(pause, spare / BYTES_PER_MILLISECOND);
    }
    /* With many processes this is slow. Sampling may take a tenth of a core, timers a thousandth.
     */
    int64_t sampled = microseconds_worked();
    reserve->due = now + MAX(MAX((int64_t)pause, SHORTEST_MILLISECONDS), (sampled - start) / 100);
    if (now >= reserve->quiet_at) {
        if (set_timers(reserve, process))
            reserve->due = INT64_MAX;
        int64_t worked = microseconds_worked() - sampled;
        reserve->quiet_at = now + MAX(QUIET_MILLISECONDS, worked);
    }
    return limit;
}

const char *reserve_explain_kills(const struct reserve *reserve)
{
    for (size_t i = 0; i < reserve->count; i++) {
        const struct watched_pool *watched = &reserve->pools[i];
        bool is_cgroup = watched->pool.kind != POOL_MACHINE && watched->pool.kind != POOL_DISK;
        if (is_cgroup && room_measure(&watched->pool).kills > watched->first.kills)
            return text_format(
                "memory (the host's cgroup allows %s), so its kernel killed a process",
                text_size(watched->first.total));
    }
    return NULL;
}
