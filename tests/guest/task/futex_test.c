/* Futexes: plain, between processes, robust and priority-inheriting. */
#include "tests/guest/harness.h"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define THREADS 4
#define ROUNDS 300

struct shared {
    pthread_mutex_t mutex;
    volatile int word;
};

static long futex(volatile int *word, int operation, int value, const struct timespec *timeout)
{
    return syscall(SYS_futex, word, operation, value, timeout, NULL, 0);
}

static struct shared *make_shared(int protocol, int robustness)
{
    struct shared *shared =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutexattr_setrobust(&attributes, robustness);
    CHECK_EQUAL(pthread_mutex_init(&shared->mutex, &attributes), 0);
    return shared;
}

static void do_nothing(__attribute__((unused)) int signal)
{
}

TEST(a_wait_ends_on_a_wrong_value_a_timeout_or_a_signal)
{
    int word = 0;
    CHECK_FAILS(futex(&word, FUTEX_WAIT, 1, NULL), EAGAIN);
    CHECK_FAILS(futex(&word, FUTEX_WAIT, 0, &(struct timespec){0, 1000}), ETIMEDOUT);
    CHECK_FAILS(futex(test_bad_address(), FUTEX_WAIT, 0, NULL), EFAULT);
    CHECK_FAILS(futex(&word, 99, 0, NULL), ENOSYS);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    CHECK_FAILS(futex(&word, FUTEX_WAIT, 0, NULL), EINTR);
}

TEST(a_wake_crosses_processes)
{
    struct shared *shared = make_shared(PTHREAD_PRIO_NONE, PTHREAD_MUTEX_STALLED);
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(futex(&shared->word, FUTEX_WAIT, 0, NULL) != 0);
    while (CHECK_OK(futex(&shared->word, FUTEX_WAKE, 1, NULL)) == 0)
        test_sleep_milliseconds(1);
    CHECK_EQUAL(test_wait(child), 0);
}

static void *count_under_lock(void *argument)
{
    struct shared *shared = argument;
    for (int i = 0; i < ROUNDS; i++) {
        CHECK_EQUAL(pthread_mutex_lock(&shared->mutex), 0);
        int seen = shared->word;
        getpgrp();
        shared->word = seen + 1;
        CHECK_EQUAL(pthread_mutex_unlock(&shared->mutex), 0);
    }
    return NULL;
}

TEST(a_priority_inheriting_mutex_excludes)
{
    struct shared *shared = make_shared(PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, count_under_lock, shared);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    CHECK_EQUAL(shared->word, THREADS * ROUNDS);
}

TEST(a_robust_mutex_tells_of_its_owners_death)
{
    for (int protocol = PTHREAD_PRIO_NONE; protocol <= PTHREAD_PRIO_INHERIT; protocol++) {
        struct shared *shared = make_shared(protocol, PTHREAD_MUTEX_ROBUST);
        pid_t child = CHECK_OK(fork());
        if (child == 0) {
            pthread_mutex_lock(&shared->mutex);
            shared->word = 1;
            test_sleep_milliseconds(10);
            raise(SIGKILL);
        }
        while (!shared->word)
            test_sleep_milliseconds(1);
        CHECK_EQUAL(pthread_mutex_lock(&shared->mutex), EOWNERDEAD);
        CHECK_EQUAL(test_wait(child), SIGKILL);
    }
}

static void *raise_barrier(void *unused)
{
    CHECK_OK(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
    return unused;
}

TEST(membarrier_needs_registering)
{
    pthread_t thread;
    CHECK_FAILS(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0), EPERM);
    CHECK_OK(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0));
    pthread_create(&thread, NULL, raise_barrier, NULL);
    pthread_join(thread, NULL);
}
