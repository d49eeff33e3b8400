/* Clocks, sleeps, and timers that send signals. Nothing here has an upper bound on a delay. */
#include "tests/guest/privilege.h"
#include "tests/guest/readiness.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/timex.h>
#include <sys/wait.h>

#define MILLISECOND 1000000L
#define HOUR 3600

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    CHECK_OK(syscall(SYS_clock_gettime, clock, &now));
    return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

static void spin_a_little(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

static void spin(clockid_t clock, int milliseconds)
{
    for (int64_t end = read_clock(clock) + milliseconds * MILLISECOND; read_clock(clock) < end;)
        spin_a_little();
}

static sigset_t block(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    CHECK_OK(sigprocmask(SIG_BLOCK, &set, NULL));
    return set;
}

static siginfo_t take(int signal)
{
    sigset_t set = block(signal);
    siginfo_t info;
    CHECK_EQUAL(sigtimedwait(&set, &info, &(struct timespec){20, 0}), signal);
    return info;
}

static bool is_pending(int signal)
{
    sigset_t set;
    CHECK_OK(sigpending(&set));
    return sigismember(&set, signal);
}

static void spin_until_pending(int signal)
{
    while (!is_pending(signal))
        spin_a_little();
}

static void do_nothing(int signal)
{
    (void)signal;
}

static timer_t make_timer(clockid_t clock, int how, int signal)
{
    struct sigevent event = {.sigev_notify = how, .sigev_signo = signal, .sigev_value = {77}};
    event._sigev_un._tid = how == SIGEV_THREAD_ID ? gettid() : 0;
    timer_t timer;
    CHECK_OK(timer_create(clock, &event, &timer));
    return timer;
}

static void arm(timer_t timer, long value, long interval)
{
    CHECK_OK(timer_settime(timer, 0, &(struct itimerspec){{0, interval}, {0, value}}, NULL));
}

TEST(the_calls_agree_with_the_vdso)
{
    const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW,
                                CLOCK_TAI,      CLOCK_BOOTTIME,  CLOCK_MONOTONIC_COARSE};
    for (size_t i = 0; i < sizeof clocks / sizeof clocks[0]; i++) {
        struct timespec fast, slow;
        int64_t before = read_clock(clocks[i]);
        CHECK_OK(clock_gettime(clocks[i], &fast));
        int64_t between = fast.tv_sec * 1000 * MILLISECOND + fast.tv_nsec;
        CHECK(before <= between && between <= read_clock(clocks[i]));
        CHECK_OK(clock_getres(clocks[i], &fast));
        CHECK_OK(syscall(SYS_clock_getres, clocks[i], &slow));
        CHECK_EQUAL(slow.tv_nsec, fast.tv_nsec);
    }
    time_t before = time(NULL), between = syscall(SYS_time, NULL);
    struct timeval after;
    CHECK_OK(syscall(SYS_gettimeofday, &after, NULL));
    CHECK(before <= between && between <= after.tv_sec);
    struct timex state = {0};
    CHECK_OK(adjtimex(&state));
    CHECK(state.time.tv_sec >= after.tv_sec);
}

TEST(bad_clocks_and_times)
{
    struct timespec time = {0, 1};
    CHECK_FAILS(syscall(SYS_clock_gettime, 100, &time), EINVAL);
    CHECK_FAILS(syscall(SYS_clock_gettime, CLOCK_REALTIME, test_bad_address()), EFAULT);
    CHECK_FAILS(clock_settime(CLOCK_MONOTONIC, &time), EINVAL);
    CHECK_FAILS(nanosleep(&(struct timespec){0, 1000 * MILLISECOND}, NULL), EINVAL);
    CHECK_FAILS(nanosleep(&(struct timespec){-1, 0}, NULL), EINVAL);
    CHECK_EQUAL(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, &time, NULL), EOPNOTSUPP);
    CHECK_FAILS(setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 1000000}}, NULL), EINVAL);
    CHECK_FAILS(syscall(SYS_getitimer, 3, &(struct itimerval){0}), EINVAL);
    CHECK_FAILS(syscall(SYS_timer_delete, 5), EINVAL);
    struct sigevent elsewhere = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    elsewhere._sigev_un._tid = getppid();
    CHECK_FAILS(timer_create(CLOCK_MONOTONIC, &elsewhere, &(timer_t){0}), EINVAL);
}

TEST(a_sleep_is_never_short)
{
    int64_t start = read_clock(CLOCK_MONOTONIC);
    CHECK_OK(syscall(SYS_nanosleep, &(struct timespec){0, 10 * MILLISECOND}, NULL));
    CHECK(read_clock(CLOCK_MONOTONIC) >= start + 10 * MILLISECOND);
    int64_t end = read_clock(CLOCK_REALTIME) + 10 * MILLISECOND;
    struct timespec until = {end / (1000 * MILLISECOND), end % (1000 * MILLISECOND)};
    CHECK_EQUAL(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL), 0);
    CHECK(read_clock(CLOCK_REALTIME) >= end);
}

TEST(a_handler_ends_a_sleep_even_with_restart)
{
    signal(SIGALRM, do_nothing);
    CHECK_OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL));
    struct timespec left;
    CHECK_FAILS(nanosleep(&(struct timespec){HOUR, 0}, &left), EINTR);
    CHECK(left.tv_sec > HOUR - 60 && left.tv_sec <= HOUR);
    CHECK_FAILS(nanosleep(&(struct timespec){INT64_MAX, 0}, NULL), EINTR);
}

TEST(a_sleep_goes_on_after_a_stop)
{
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(nanosleep(&(struct timespec){0, 100 * MILLISECOND}, NULL));
    test_sleep_milliseconds(10);
    CHECK_OK(kill(child, SIGSTOP));
    CHECK_OK(waitid(P_PID, child, &(siginfo_t){0}, WSTOPPED | WEXITED | WNOWAIT));
    CHECK_OK(kill(child, SIGCONT));
    CHECK_EQUAL(test_wait(child), 0);
}

/* Linux looks at CPU timers only on a tick that finds the process running. */
static void *spin_as_thread(void *sleeper_woke)
{
    spin(CLOCK_THREAD_CPUTIME_ID, 50);
    while (!*(_Atomic bool *)sleeper_woke)
        continue;
    return NULL;
}

TEST(each_thread_has_its_own_cpu_time)
{
    spin(CLOCK_THREAD_CPUTIME_ID, 5);
    int64_t own = read_clock(CLOCK_THREAD_CPUTIME_ID);
    pthread_t thread;
    _Atomic bool woke = false;
    CHECK_EQUAL(pthread_create(&thread, NULL, spin_as_thread, &woke), 0);
    int64_t end = own + 30 * MILLISECOND;
    struct timespec until = {end / (1000 * MILLISECOND), end % (1000 * MILLISECOND)};
    CHECK_EQUAL(clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, TIMER_ABSTIME, &until, NULL), 0);
    woke = true;
    CHECK_EQUAL(pthread_join(thread, NULL), 0);
    int64_t later = read_clock(CLOCK_THREAD_CPUTIME_ID);
    CHECK(later >= own);
    CHECK(read_clock(CLOCK_PROCESS_CPUTIME_ID) >= later + 50 * MILLISECOND);
}

static void spin_as_child(void)
{
    spin(CLOCK_PROCESS_CPUTIME_ID, 50);
}

static long milliseconds_used(int who)
{
    struct rusage usage;
    CHECK_OK(getrusage(who, &usage));
    timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
    return usage.ru_utime.tv_sec * 1000 + usage.ru_utime.tv_usec / 1000;
}

TEST(usage_is_counted)
{
    CHECK_EQUAL(milliseconds_used(RUSAGE_CHILDREN), 0);
    in_child(spin_as_child);
    CHECK(milliseconds_used(RUSAGE_CHILDREN) >= 49);
    spin(CLOCK_PROCESS_CPUTIME_ID, 30);
    CHECK(milliseconds_used(RUSAGE_SELF) >= 29 && milliseconds_used(RUSAGE_THREAD) >= 20);
    struct tms ticks;
    CHECK_OK(times(&ticks));
    CHECK(ticks.tms_cutime + ticks.tms_cstime >= 3 && ticks.tms_utime + ticks.tms_stime >= 1);
    struct rusage usage;
    CHECK_OK(getrusage(RUSAGE_SELF, &usage));
    CHECK(usage.ru_maxrss > 0 && usage.ru_minflt > 0);
    CHECK_FAILS(getrusage(5, &usage), EINVAL);
}

static void check_no_alarm(void)
{
    CHECK_EQUAL(alarm(0), 0);
}

HELPER(after_exec)
{
    unsigned left = alarm(0);
    CHECK(left > HOUR - 60 && left <= HOUR);
    CHECK_FAILS(syscall(SYS_timer_getoverrun, 0), EINVAL);
}

TEST(an_alarm_outlives_exec_but_not_fork)
{
    alarm(HOUR);
    make_timer(CLOCK_MONOTONIC, SIGEV_NONE, 0);
    CHECK_OK(syscall(SYS_timer_getoverrun, 0));
    in_child(check_no_alarm);
    become_helper("helper_after_exec");
}

TEST(interval_timers_count_cpu_time)
{
    const int timers[][2] = {{ITIMER_VIRTUAL, SIGVTALRM}, {ITIMER_PROF, SIGPROF}};
    for (int i = 0; i < 2; i++) {
        block(timers[i][1]);
        CHECK_OK(setitimer(timers[i][0], &(struct itimerval){{0, 5000}, {0, 5000}}, NULL));
        for (int round = 0; round < 3; round++) {
            spin_until_pending(timers[i][1]);
            CHECK_EQUAL(take(timers[i][1]).si_code, SI_KERNEL);
        }
        struct itimerval old;
        CHECK_OK(setitimer(timers[i][0], &(struct itimerval){0}, &old));
        CHECK_EQUAL(old.it_interval.tv_usec, 5000);
    }
}

TEST(a_timer_sends_one_signal_and_counts_the_rest)
{
    block(SIGRTMIN);
    timer_t timer = make_timer(CLOCK_REALTIME, SIGEV_SIGNAL, SIGRTMIN);
    arm(timer, MILLISECOND, MILLISECOND);
    test_sleep_milliseconds(30);
    siginfo_t info = take(SIGRTMIN);
    CHECK(info.si_code == SI_TIMER && info.si_int == 77 && info.si_overrun >= 28);
    CHECK_EQUAL(timer_getoverrun(timer), info.si_overrun);
    take(SIGRTMIN);
    CHECK_OK(timer_delete(timer));
    CHECK_FAILS(timer_delete(timer), EINVAL);
}

TEST(two_timers_may_share_a_signal)
{
    block(SIGUSR1);
    arm(make_timer(CLOCK_MONOTONIC, SIGEV_SIGNAL, SIGUSR1), 1, 0);
    arm(make_timer(CLOCK_BOOTTIME, SIGEV_SIGNAL, SIGUSR1), 1, 0);
    test_sleep_milliseconds(10);
    int first = take(SIGUSR1).si_timerid;
    CHECK(take(SIGUSR1).si_timerid != first);
}

TEST(a_timer_outlasts_being_ignored)
{
    signal(SIGUSR1, SIG_IGN);
    arm(make_timer(CLOCK_MONOTONIC, SIGEV_SIGNAL, SIGUSR1), 1, 1);
    test_sleep_milliseconds(10);
    block(SIGUSR1);
    signal(SIGUSR1, do_nothing);
    CHECK_EQUAL(take(SIGUSR1).si_code, SI_TIMER);
}

TEST(a_silent_timer_can_be_read)
{
    timer_t timer = make_timer(CLOCK_MONOTONIC, SIGEV_NONE, 0);
    struct itimerspec setting = {{5, 0}, {HOUR, 0}};
    CHECK_OK(timer_settime(timer, 0, &setting, NULL));
    CHECK_OK(timer_settime(timer, TIMER_ABSTIME, &(struct itimerspec){{0, 0}, {0, 1}}, &setting));
    CHECK(setting.it_interval.tv_sec == 5 && setting.it_value.tv_sec > HOUR - 60);
    CHECK_OK(timer_gettime(timer, &setting));
    CHECK(setting.it_value.tv_sec == 0 && setting.it_value.tv_nsec == 0);
}

static void *profile_self(void *unused)
{
    int64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    arm(make_timer(CLOCK_THREAD_CPUTIME_ID, SIGEV_THREAD_ID, SIGPROF), 10 * MILLISECOND,
        10 * MILLISECOND);
    for (int round = 0; round < 3; round++) {
        spin_until_pending(SIGPROF);
        take(SIGPROF);
    }
    CHECK(read_clock(CLOCK_THREAD_CPUTIME_ID) >= start + 30 * MILLISECOND);
    return unused;
}

TEST(a_thread_can_profile_itself)
{
    block(SIGPROF);
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, profile_self, NULL), 0);
    CHECK_EQUAL(pthread_join(thread, NULL), 0);
    CHECK(!is_pending(SIGPROF));
}

TEST(the_cpu_limit_warns_and_then_kills)
{
    block(SIGXCPU);
    CHECK_OK(setrlimit(RLIMIT_CPU, &(struct rlimit){0, HOUR}));
    spin_until_pending(SIGXCPU);
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_CPU, &limit));
    CHECK_EQUAL(limit.rlim_cur, 1);
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        CHECK_OK(setrlimit(RLIMIT_CPU, &(struct rlimit){0, 0}));
        spin(CLOCK_PROCESS_CPUTIME_ID, 5000);
        _exit(0);
    }
    CHECK_EQUAL(test_wait(child), SIGKILL);
}
