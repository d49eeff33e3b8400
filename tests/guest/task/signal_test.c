/* Signal delivery: frames, masks, stacks, queues and restarts. */
#include "tests/guest/harness.h"

#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

typedef void handler(int signal, siginfo_t *info, void *context);

static volatile sig_atomic_t count;
static siginfo_t seen[8];
static volatile pid_t taker;

static void record(__attribute__((unused)) int signal, siginfo_t *info,
                   __attribute__((unused)) void *context)
{
    taker = gettid();
    seen[count % 8] = *info;
    count++;
}

static void handle(int signal, handler *function, int flags)
{
    struct sigaction action = {.sa_sigaction = function, .sa_flags = SA_SIGINFO | flags};
    CHECK_OK(sigaction(signal, &action, NULL));
}

static sigset_t mask(int how, int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    pthread_sigmask(how, &set, NULL);
    return set;
}

static void tick_every(int microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

TEST(classic_signals_merge_and_real_time_ones_queue)
{
    handle(SIGUSR1, record, 0);
    handle(SIGRTMIN, record, 0);
    mask(SIG_BLOCK, SIGUSR1);
    mask(SIG_BLOCK, SIGRTMIN);
    for (int i = 1; i <= 3; i++) {
        CHECK_OK(kill(getpid(), SIGUSR1));
        CHECK_OK(sigqueue(getpid(), SIGRTMIN, (union sigval){i}));
    }
    CHECK_EQUAL(count, 0);
    mask(SIG_UNBLOCK, SIGUSR1);
    CHECK(count == 1 && seen[0].si_code == SI_USER && seen[0].si_pid == getpid());
    mask(SIG_UNBLOCK, SIGRTMIN);
    CHECK_EQUAL(count, 4);
    for (int i = 1; i <= 3; i++)
        CHECK_EQUAL(seen[i].si_value.sival_int, i);
}

static int restart_pipe[2];

static void feed_pipe(int signal, siginfo_t *info, void *context)
{
    record(signal, info, context);
    if (count == 3)
        CHECK_EQUAL(write(restart_pipe[1], "x", 1), 1);
}

TEST(sa_restart_restarts_read_but_never_poll)
{
    char byte;
    CHECK_OK(pipe(restart_pipe));
    handle(SIGALRM, feed_pipe, SA_RESTART);
    tick_every(2000);
    CHECK_EQUAL(read(restart_pipe[0], &byte, 1), 1);
    CHECK_FAILS(poll(NULL, 0, -1), EINTR);
    handle(SIGALRM, feed_pipe, 0);
    CHECK_FAILS(read(restart_pipe[0], &byte, 1), EINTR);
}

TEST(sigsuspend_restores_the_mask_after_the_handler)
{
    sigset_t none;
    sigemptyset(&none);
    handle(SIGUSR1, record, SA_RESETHAND);
    sigset_t set = mask(SIG_BLOCK, SIGUSR1);
    raise(SIGUSR1);
    CHECK_FAILS(sigsuspend(&none), EINTR);
    CHECK_EQUAL(count, 1);
    raise(SIGUSR1);
    CHECK_EQUAL(sigtimedwait(&set, NULL, &(struct timespec){0}), SIGUSR1);
    CHECK_FAILS(sigtimedwait(&set, NULL, &(struct timespec){0, 1000}), EAGAIN);
    CHECK(signal(SIGUSR1, SIG_IGN) == SIG_DFL);
}

static void allow_access(int signal, siginfo_t *info, void *context)
{
    record(signal, info, context);
    mprotect((char *)info->si_addr - 5, 4096, PROT_READ | PROT_WRITE);
}

TEST(a_fault_gives_its_address_and_can_be_retried)
{
    volatile char *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGSEGV, allow_access, 0);
    page[5] = 9;
    CHECK(count == 1 && seen[0].si_code == SEGV_ACCERR && seen[0].si_addr == page + 5);
    CHECK_EQUAL(page[5], 9);
}

TEST(a_blocked_fault_kills)
{
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        handle(SIGSEGV, record, 0);
        mask(SIG_BLOCK, SIGSEGV);
        _exit(*(volatile char *)test_bad_address());
    }
    CHECK_EQUAL(WTERMSIG(test_wait(child)), SIGSEGV);
}

static void skip_instruction(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    record(signal, info, context);
    registers[REG_RIP] += 2;
    registers[REG_RBX] = 42;
}

TEST(a_handler_can_change_the_registers)
{
    long value = 0;
    handle(SIGILL, skip_instruction, 0);
    __asm__ volatile("ud2" : "+b"(value));
    CHECK_EQUAL(value, 42);
}

static void stop_checking_alignment(__attribute__((unused)) int signal,
                                    __attribute__((unused)) siginfo_t *info, void *context)
{
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~0x40000;
    count++;
}

TEST(calls_work_while_alignment_is_checked)
{
    handle(SIGBUS, stop_checking_alignment, 0);
    for (int round = 1; round <= 50; round++) {
        long result = SYS_access;
        __asm__ volatile("sub $128, %%rsp; pushf; orl $0x40000, (%%rsp); popf; add $128, %%rsp;"
                         "movl $0, %%esi; syscall; mov 1(%%rsp), %%ecx"
                         : "+a"(result)
                         : "D"(&"x/no/such/file"[1])
                         : "rcx", "rsi", "r11", "memory", "cc");
        CHECK(result == -ENOENT && count == round);
    }
}

static sigjmp_buf escape;

static void leave_overflow(int signal, siginfo_t *info, void *context)
{
    stack_t stack;
    record(signal, info, context);
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_ONSTACK);
    CHECK_FAILS(sigaltstack(&stack, NULL), EPERM);
    siglongjmp(escape, 1);
}

TEST(stack_overflow_is_caught_on_the_alternate_stack)
{
    static char bytes[65536];
    CHECK_OK(sigaltstack(&(stack_t){bytes, 0, sizeof(bytes)}, NULL));
    handle(SIGSEGV, leave_overflow, SA_ONSTACK);
    if (!sigsetjmp(escape, 1))
        __asm__ volatile("1: push %rax; jmp 1b");
    CHECK_EQUAL(count, 1);
}

/* pthread_create blocks every signal in its caller for a moment. */
static _Atomic bool creation_is_over;

static void *signal_process(void *unused)
{
    while (!creation_is_over)
        sched_yield();
    kill(getpid(), SIGUSR1);
    while (!count)
        getpgrp();
    return unused;
}

TEST(a_process_signal_prefers_the_main_thread_unless_that_blocks_it)
{
    handle(SIGUSR1, record, 0);
    for (int blocked = 0; blocked < 2; blocked++) {
        pthread_t thread;
        pthread_attr_t attributes;
        sigset_t none;
        sigemptyset(&none);
        pthread_attr_init(&attributes);
        pthread_attr_setsigmask_np(&attributes, &none);
        count = 0;
        mask(blocked ? SIG_BLOCK : SIG_UNBLOCK, SIGUSR1);
        creation_is_over = false;
        pthread_create(&thread, &attributes, signal_process, NULL);
        creation_is_over = true;
        pthread_join(thread, NULL);
        CHECK_EQUAL(taker != getpid(), blocked);
    }
}

static void clobber(int signal, siginfo_t *info, void *context)
{
    record(signal, info, context);
    __asm__ volatile("pcmpeqd %%xmm7, %%xmm7" : : : "xmm7");
}

/* The site is hot, so it is patched; the signals land before, inside and after the stub. */
TEST(vector_registers_flags_and_the_red_zone_survive_calls_and_signals)
{
    handle(SIGALRM, clobber, 0);
    tick_every(200);
    for (long round = 1; count < 200 || round < 1000; round++) {
        long number = round % 2 ? SYS_getpid : SYS_getpgrp;
        long vector;
        long zone;
        char carry;
        __asm__ volatile(
            "movq %[round], %%xmm7; mov %[round], -120(%%rsp); stc;"
            "movl $0x12345678, %%ecx; syscall;"
            "setc %[carry]; movq %%xmm7, %[vector]; mov -120(%%rsp), %[zone]"
            : "+a"(number), [vector] "=&r"(vector), [zone] "=&r"(zone), [carry] "=&r"(carry)
            : [round] "r"(round)
            : "rcx", "r11", "xmm7", "memory", "cc");
        CHECK(number > 0 && carry && vector == round && zone == round);
    }
}

TEST(a_sleep_goes_on_after_a_stop)
{
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(nanosleep(&(struct timespec){0, 50000000}, NULL) != 0);
    test_sleep_milliseconds(5);
    kill(child, SIGSTOP);
    kill(child, SIGCONT);
    CHECK_EQUAL(test_wait(child), 0);
}

TEST(bad_arguments_are_refused)
{
    struct sigaction action = {.sa_handler = SIG_IGN};
    CHECK_FAILS(sigaction(SIGKILL, &action, NULL), EINVAL);
    CHECK_FAILS(kill(getpid(), 65), EINVAL);
    CHECK_FAILS(syscall(SYS_rt_sigaction, SIGUSR1, test_bad_address(), NULL, 8), EFAULT);
    CHECK_FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, test_bad_address(), NULL, 8), EFAULT);
    CHECK_FAILS(syscall(SYS_rt_sigprocmask, 9, &action.sa_mask, NULL, 8), EINVAL);
    CHECK_FAILS(sigaltstack(&(stack_t){&action, 0, 100}, NULL), ENOMEM);
}

TEST(waiting_for_a_signal_does_not_block_it)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGALRM);
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        ualarm(50000, 0);
        _exit(sigwaitinfo(&set, NULL));
    }
    CHECK_EQUAL(test_wait(child), SIGALRM);
}

static void *wait_through_ignored_signals(void *leader)
{
    CHECK_EQUAL(pthread_join(*(pthread_t *)leader, NULL), 0);
    test_sleep_milliseconds(50);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGWINCH};
    CHECK_OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
    CHECK_OK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 20000000}, NULL));
    sigset_t none;
    sigemptyset(&none);
    CHECK_FAILS(sigtimedwait(&none, NULL, &(struct timespec){.tv_nsec = 100000000}), EAGAIN);
    _exit(0);
}

TEST(an_ignored_signal_interrupts_nobody_once_the_leader_has_gone)
{
    static pthread_t leader;
    pthread_t thread;
    leader = pthread_self();
    CHECK_EQUAL(pthread_create(&thread, NULL, wait_through_ignored_signals, &leader), 0);
    pthread_exit(NULL);
}
