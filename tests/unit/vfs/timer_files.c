/* Timers and counters that are read, as timerfd_create(2) and eventfd(2) describe them. */
#include "kernel/streams.h"
#include "tree.h"

#include <poll.h>
#include <sys/eventfd.h>

#define TIMER 0

static void start(void)
{
    struct file *file;
    tree_start();
    ck_assert_int_eq(timerfd_create_file(CLOCK_MONOTONIC, O_NONBLOCK, &file), 0);
    install(file);
    task.now = 1000;
}

FIXTURE(start, tree_stop)

static void arm(int64_t value, int64_t interval, bool absolute)
{
    ck_assert_int_eq(
        timerfd_set(file_at(TIMER), (struct timerfd_setting){value, interval}, absolute), 0);
}

static int64_t time_left(void)
{
    struct timerfd_setting setting;
    ck_assert_int_eq(timerfd_get(file_at(TIMER), &setting), 0);
    return setting.value;
}

static int64_t take_count(int descriptor)
{
    int64_t count = 0;
    ssize_t length = read_bytes(descriptor, &count, sizeof(count));
    return length < 0 ? length : count;
}

static int open_counter(uint64_t count, int flags)
{
    struct file *file;
    ck_assert_int_eq(eventfd_create_file(count, flags | EFD_NONBLOCK, &file), 0);
    return install(file);
}

static ssize_t add(int counter, uint64_t value)
{
    return write_bytes(counter, &value, sizeof(value));
}

TEST(a_timer_with_no_interval_expires_once)
{
    arm(10, 0, false);
    task.now = 1009;
    ck_assert_int_eq(take_count(TIMER), -EAGAIN);
    task.now = 1010;
    ck_assert_int_eq(take_count(TIMER), 1);
    task.now = 2000;
    ck_assert_int_eq(take_count(TIMER), -EAGAIN);
    ck_assert_int_eq(time_left(), 0);
}

TEST(a_late_read_counts_what_was_missed_and_keeps_the_beat)
{
    arm(10, 100, false);
    task.now = 1240;
    ck_assert_int_eq(take_count(TIMER), 3);
    ck_assert_int_eq(time_left(), 70);
}

TEST(an_absolute_time_in_the_past_has_expired_already)
{
    arm(750, 100, true);
    ck_assert_int_eq(take_count(TIMER), 3);
    ck_assert_int_eq(time_left(), 50);
}

TEST(disarming_forgets_what_was_not_read)
{
    arm(1, 1, false);
    task.now += 50;
    arm(0, 1, false);
    ck_assert_uint_eq(file_poll(file_at(TIMER)), 0);
}

TEST(the_longest_delay_does_not_wrap_into_the_past)
{
    arm(INT64_MAX, 0, false);
    ck_assert_int_eq(take_count(TIMER), -EAGAIN);
}

TEST(a_counter_stops_one_short_of_the_largest_number)
{
    int counter = open_counter(1, 0);
    ck_assert_int_eq(add(counter, UINT64_MAX), -EINVAL);
    ck_assert_int_eq(add(counter, UINT64_MAX - 1), -EAGAIN);
    ck_assert_int_eq(add(counter, UINT64_MAX - 2), 8);
    ck_assert_uint_eq(file_poll(file_at(counter)), POLLIN);
}

TEST(a_semaphore_gives_one_at_a_time)
{
    int counter = open_counter(2, EFD_SEMAPHORE);
    ck_assert_int_eq(read_bytes(counter, (char[7]){0}, 7), -EINVAL);
    ck_assert_int_eq(take_count(counter), 1);
    ck_assert_int_eq(take_count(counter), 1);
    ck_assert_int_eq(take_count(counter), -EAGAIN);
}
