/* The sentry's timers, on a clock that the test moves. */
#include "kernel/report.h"
#include "platform/sched/scheduler.h"
#include "tests/unit/unit.h"

#include <poll.h>
#include <sys/timerfd.h>

#define TIMER_COUNT 64
#define HOUR (3600 * NANOSECONDS_PER_SECOND)

static int64_t now;
static struct host_watch *host_timer;
static struct timer timers[TIMER_COUNT];
static char fired[TIMER_COUNT + 1]; /* '0' for the first timer, and so on */

int64_t clock_monotonic(void)
{
    return now;
}

int host_watch_start(struct host_watch *watch, int descriptor)
{
    watch->descriptor = descriptor;
    host_timer = watch;
    return 0;
}

void report_fatal(UNUSED const char *format, ...)
{
    abort();
}

static void note(struct timer *timer)
{
    fired[strlen(fired)] = '0' + (timer - timers);
}

static void start(void)
{
    for (size_t i = 0; i < TIMER_COUNT; i++)
        timers[i].fire = note;
    timers_start();
}

FIXTURE(start, NULL)

static const char *advance_to(int64_t time)
{
    memset(fired, 0, sizeof(fired));
    now = time;
    host_timer->ready(host_timer, POLLIN);
    return fired;
}

static int64_t hours_from_now(int hours)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * NANOSECONDS_PER_SECOND + hours * HOUR + HOUR / 2;
}

static long hours_until_the_host_wakes(void)
{
    struct itimerspec setting;
    ck_assert_int_eq(timerfd_gettime(host_timer->descriptor, &setting), 0);
    return setting.it_value.tv_sec / 3600;
}

TEST(a_timer_fires_once_at_its_deadline_and_no_sooner)
{
    timer_start(&timers[0], 10);
    ck_assert_str_eq(advance_to(9), "");
    ck_assert_str_eq(advance_to(10), "0");
    ck_assert_str_eq(advance_to(11), "");
}

TEST(starting_an_armed_timer_moves_it)
{
    for (int i = 0; i < 3; i++)
        timer_start(&timers[i], 10 * (i + 1));
    timer_start(&timers[0], 40);
    timer_start(&timers[2], 5);
    ck_assert_str_eq(advance_to(100), "210");
}

static void restart_and_cancel_the_next(struct timer *timer)
{
    note(timer);
    timer_start(timer, now + 10);
    timer_cancel(timer + 1);
}

TEST(a_callback_may_restart_its_timer_and_cancel_one_that_is_due)
{
    timers[0].fire = restart_and_cancel_the_next;
    for (int i = 0; i < 3; i++)
        timer_start(&timers[i], i + 1);
    ck_assert_str_eq(advance_to(5), "02");
    ck_assert_str_eq(advance_to(15), "0");
}

TEST(the_host_is_set_to_wake_for_the_earliest)
{
    timer_start(&timers[0], hours_from_now(5));
    timer_start(&timers[1], hours_from_now(2));
    timer_start(&timers[2], hours_from_now(8));
    ck_assert_int_eq(hours_until_the_host_wakes(), 2);
    ck_assert_str_eq(advance_to(hours_from_now(3)), "1");
    ck_assert_int_eq(hours_until_the_host_wakes(), 5);
}

/* To timerfd_settime, a time of zero means never. */
TEST(a_deadline_of_zero_wakes_the_host)
{
    timer_start(&timers[0], 0);
    ck_assert_int_eq(poll(&(struct pollfd){host_timer->descriptor, POLLIN, 0}, 1, 10000), 1);
}

LOOP_TEST(any_starts_and_cancels_leave_the_rest_in_order, 3)
{
    unsigned seed = _i;
    int64_t deadlines[TIMER_COUNT] = {0};
    for (int64_t end = 100; end <= 5000; end += 100) {
        for (int step = 0; step < 40; step++) {
            int chosen = rand_r(&seed) % TIMER_COUNT;
            deadlines[chosen] = rand_r(&seed) % 3 ? now + 1 + rand_r(&seed) % 400 : 0;
            if (deadlines[chosen])
                timer_start(&timers[chosen], deadlines[chosen]);
            else
                timer_cancel(&timers[chosen]);
        }
        int64_t previous = 1;
        for (const char *at = advance_to(end); *at; at++) {
            int64_t *deadline = &deadlines[*at - '0'];
            ck_assert(*deadline >= previous && *deadline <= end);
            previous = *deadline;
            *deadline = 0;
        }
        int overdue = 0;
        for (size_t i = 0; i < TIMER_COUNT; i++)
            overdue += deadlines[i] && deadlines[i] <= end;
        ck_assert_int_eq(overdue, 0);
    }
}
