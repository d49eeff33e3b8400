/* The kernel lock, fibers and the ready queue. */
#include "scheduler.h"

#include "kernel/report.h"
#include "platform/guest/exchange.h"
#include "platform/host_call.h"
#include "platform/sched/x86_64/switch.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef INTERPOSE_SANITIZE
#include <sanitizer/asan_interface.h>
#define STACK_BYTES (4 * FIBER_STACK_BYTES)
#else
#define STACK_BYTES FIBER_STACK_BYTES
#endif

#define LOCK_SPINS 5000
#define CONTENTION_MEMORY 32
#define SPARE_FIBERS_MAX 32
#define LATE_WAKES_MAX 16
#define LATE_CLOSES_MAX 40
#define HOST_THREAD_STACK_BYTES MIB

enum {
    LOCK_FREE,
    LOCK_HELD,
    LOCK_CONTENDED
};

/* A host thread that runs fibers. */
struct runner {
    void *stack_pointer;
    struct fiber *fiber;
    const void *stack_bottom; /* for ASan */
    size_t stack_size;
};

struct fiber *fiber_current;

static _Atomic uint32_t lock_word;
static __thread struct runner own_runner;
static struct runner *runner; /* the lock holder's */
static struct list ready;
static struct list spare;
static size_t spare_count;
static _Atomic uint32_t *late_wakes[LATE_WAKES_MAX];
static size_t late_wake_count;
static int late_closes[LATE_CLOSES_MAX];
static size_t late_close_count;
static unsigned contended_for; /* more takings of the lock */

/* Not inlined: the address of a thread-local must not be carried across a switch. */
__attribute__((noinline)) void kernel_lock(void)
{
    bool held = false;
    int spins = 0;
    for (; !held && spins < LOCK_SPINS; spins++) {
        uint32_t expected = LOCK_FREE;
        held = atomic_load_explicit(&lock_word, memory_order_relaxed) == LOCK_FREE &&
               atomic_compare_exchange_strong(&lock_word, &expected, LOCK_HELD);
        if (!held)
            cpu_relax();
    }
    while (!held && atomic_exchange(&lock_word, LOCK_CONTENDED) != LOCK_FREE)
        HOST(futex, &lock_word, FUTEX_WAIT_PRIVATE, LOCK_CONTENDED);
    contended_for = spins > 1 ? CONTENTION_MEMORY : contended_for - (contended_for > 0);
    runner = &own_runner;
    fiber_current = runner->fiber;
}

void kernel_unlock(void)
{
    _Atomic uint32_t *wakes[LATE_WAKES_MAX];
    size_t count = late_wake_count;
    for (size_t i = 0; i < count; i++)
        wakes[i] = late_wakes[i];
    late_wake_count = 0;
    int closes[LATE_CLOSES_MAX];
    size_t close_count = late_close_count;
    for (size_t i = 0; i < close_count; i++)
        closes[i] = late_closes[i];
    late_close_count = 0;

    if (atomic_exchange(&lock_word, LOCK_FREE) == LOCK_CONTENDED)
        HOST(futex, &lock_word, FUTEX_WAKE_PRIVATE, 1);
    /* The word may have been unmapped since. The wake then fails, or is a spurious one. */
    for (size_t i = 0; i < count; i++)
        HOST(futex, wakes[i], FUTEX_WAKE, 1);
    for (size_t i = 0; i < close_count; i++)
        host_close(closes[i]);
}

bool kernel_lock_is_contended(void)
{
    return contended_for > 0;
}

void kernel_close_now(void)
{
    while (late_close_count)
        host_close(late_closes[--late_close_count]);
}

void kernel_close_later(int descriptor)
{
    if (late_close_count == LATE_CLOSES_MAX)
        kernel_close_now();
    late_closes[late_close_count++] = descriptor;
}

void scheduler_wake_later(_Atomic uint32_t *word)
{
    if (late_wake_count < LATE_WAKES_MAX)
        late_wakes[late_wake_count++] = word;
    else
        HOST(futex, word, FUTEX_WAKE, 1);
}

static void switch_stacks(void **save, void *load, UNUSED const void *bottom, UNUSED size_t size)
{
#ifdef INTERPOSE_SANITIZE
    void *fake_stack = NULL;
    __sanitizer_start_switch_fiber(&fake_stack, bottom, size);
    fiber_switch(save, load);
    __sanitizer_finish_switch_fiber(fake_stack, &runner->stack_bottom, &runner->stack_size);
#else
    fiber_switch(save, load);
#endif
}

static void switch_to_runner(void)
{
    switch_stacks(&fiber_current->stack_pointer, runner->stack_pointer, runner->stack_bottom,
                  runner->stack_size);
}

static void fiber_start(void)
{
#ifdef INTERPOSE_SANITIZE
    __sanitizer_finish_switch_fiber(NULL, &runner->stack_bottom, &runner->stack_size);
#endif
    fiber_current->entry(fiber_current->owner);
    fiber_exit();
}

void fiber_exit(void)
{
    fiber_current->finished = true;
    switch_to_runner();
    abort();
}

static struct fiber *fiber_allocate(void)
{
    struct fiber *fiber = malloc(sizeof(*fiber));
    if (!fiber)
        return NULL;
    long stack = host_map(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (!result_is_error(stack) && HOST(mprotect, stack, PAGE_BYTES, PROT_NONE) == 0) {
        fiber->stack = (char *)stack;
        return fiber;
    }
    if (!result_is_error(stack))
        host_unmap((void *)stack, STACK_BYTES);
    free(fiber);
    return NULL;
}

struct fiber *fiber_create(void (*entry)(void *owner), void *owner)
{
    struct fiber *fiber = LIST_ITEM(list_pop(&spare), struct fiber, link);
    if (fiber)
        spare_count--;
    else if (!(fiber = fiber_allocate()))
        return NULL;
    char *stack = fiber->stack;
    *fiber = (struct fiber){
        .stack_pointer = fiber_first_frame(stack + STACK_BYTES, fiber_start),
        .stack = stack,
        .parked = true,
        .entry = entry,
        .owner = owner,
    };
    return fiber;
}

void fiber_discard(struct fiber *fiber)
{
#ifdef INTERPOSE_SANITIZE
    ASAN_UNPOISON_MEMORY_REGION(fiber->stack, STACK_BYTES);
#endif
    if (spare_count < SPARE_FIBERS_MAX) {
        list_insert(&spare, spare.first, &fiber->link);
        spare_count++;
    } else {
        host_unmap(fiber->stack, STACK_BYTES);
        free(fiber);
    }
}

void fiber_wake(struct fiber *fiber)
{
    if (fiber->parked) {
        fiber->parked = false;
        list_append(&ready, &fiber->link);
    } else if (!list_is_linked(&fiber->link)) {
        fiber->woken = true;
    }
}

void fiber_park(void)
{
    struct fiber *fiber = fiber_current;
    if (fiber->woken) {
        fiber->woken = false;
        return;
    }
    if (fiber->thread)
        exchange_mark_parked(fiber->thread);
    fiber->parked = true;
    switch_to_runner();
}

void fiber_yield(void)
{
    list_append(&ready, &fiber_current->link);
    switch_to_runner();
}

static void run(struct fiber *fiber)
{
    struct runner *self = runner;
    fiber_current = self->fiber = fiber;
    switch_stacks(&self->stack_pointer, fiber->stack_pointer, fiber->stack, STACK_BYTES);
    fiber_current = self->fiber = NULL;
    if (fiber->finished)
        fiber_discard(fiber);
}

void scheduler_run_and_unlock(void)
{
    for (;;) {
        struct fiber *fiber = LIST_ITEM(list_pop(&ready), struct fiber, link);
        if (fiber)
            run(fiber);
        if (list_is_empty(&ready))
            break;
        /* A fiber that yields does so to let others in, and a sleeper should not wait on it. */
        if (late_wake_count || ready.first == &fiber->link) {
            servers_collect_all();
            kernel_unlock();
            kernel_lock();
        }
    }
    kernel_unlock();
}

struct spawned {
    void (*run)(void *argument);
    void *argument;
    bool pinned;
    uint64_t cpus[CPUS_MAX / 64];
};

static _Atomic uint32_t starting_count;

static void *spawned_main(void *argument)
{
    struct spawned spawned = *(struct spawned *)argument;
    free(argument);
    /* Unpinned, a server still serves: only more slowly. */
    if (spawned.pinned)
        HOST(sched_setaffinity, 0, sizeof(spawned.cpus), spawned.cpus);
    if (atomic_fetch_sub(&starting_count, 1) == 1)
        HOST(futex, &starting_count, FUTEX_WAKE_PRIVATE, 1);
    spawned.run(spawned.argument);
    return NULL;
}

void scheduler_spawn(void (*entry)(void *argument), void *argument, const uint64_t *cpus)
{
    struct spawned *spawned = malloc(sizeof(*spawned));
    if (!spawned)
        report_fatal("the sentry is out of memory");
    *spawned = (struct spawned){entry, argument, cpus != NULL, {0}};
    if (cpus)
        memcpy(spawned->cpus, cpus, sizeof(spawned->cpus));

    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, HOST_THREAD_STACK_BYTES);
    starting_count++;
    int error = pthread_create(&thread, &attributes, spawned_main, spawned);
    pthread_attr_destroy(&attributes);
    if (error)
        report_fatal("cannot start a thread: %s; raise the limit on processes (ulimit -u)",
                     strerror(error));
}

void scheduler_await_spawned(void)
{
    for (uint32_t count = starting_count; count; count = starting_count)
        HOST(futex, &starting_count, FUTEX_WAIT_PRIVATE, count);
}
