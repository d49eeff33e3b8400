/* eventfd and timerfd. */
#include "tests/guest/readiness.h"

#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <sys/uio.h>

#define MILLISECOND 1000000L

static uint64_t read_count(int descriptor)
{
    uint64_t count[2];
    CHECK_EQUAL(read(descriptor, count, sizeof count), sizeof *count);
    return *count;
}

TEST(a_counter_adds_up)
{
    char bytes[8] = {0};
    int counter = CHECK_OK(eventfd(3, EFD_NONBLOCK));
    CHECK_EQUAL(fcntl(counter, F_GETFL), O_RDWR | O_NONBLOCK);
    CHECK_OK(eventfd_write(counter, 4));
    CHECK_EQUAL(events_now(counter), POLLIN | POLLOUT);
    CHECK_FAILS(read(counter, bytes, 7), EINVAL);
    CHECK_FAILS(write(counter, bytes, 7), EINVAL);
    CHECK_EQUAL(read_count(counter), 7);
    CHECK_FAILS(read(counter, bytes, 8), EAGAIN);
    CHECK_FAILS(eventfd(0, O_APPEND), EINVAL);
}

TEST(a_semaphore_counts_down)
{
    int counter = CHECK_OK(eventfd(2, EFD_SEMAPHORE));
    CHECK_EQUAL(read_count(counter), 1);
    CHECK_EQUAL(read_count(counter), 1);
    CHECK_EQUAL(events_now(counter), POLLOUT);
}

TEST(a_full_counter_holds_writers_up)
{
    pid_t child;
    int counter = CHECK_OK(eventfd(0, 0));
    CHECK_FAILS(eventfd_write(counter, UINT64_MAX), EINVAL);
    CHECK_OK(eventfd_write(counter, UINT64_MAX - 1));
    CHECK_EQUAL(events_now(counter), POLLIN);
    ONCE_ASLEEP(child, CHECK_EQUAL(read_count(counter), UINT64_MAX - 1));
    CHECK_OK(eventfd_write(counter, 5));
    CHECK_EQUAL(read_count(counter), 5);
    CHECK_CHILD(child);
}

static void set_timer(int timer, int flags, struct timespec value, long interval)
{
    struct itimerspec setting = {.it_value = value, .it_interval = {0, interval}};
    CHECK_OK(timerfd_settime(timer, flags, &setting, NULL));
}

TEST(a_timer_is_never_early)
{
    static const clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_REALTIME, CLOCK_BOOTTIME};
    for (size_t i = 0; i < sizeof clocks / sizeof *clocks; i++) {
        struct timespec time;
        int timer = CHECK_OK(timerfd_create(clocks[i], 0));
        CHECK_OK(clock_gettime(clocks[i], &time));
        long due = time.tv_sec * 1000 * MILLISECOND + time.tv_nsec + 20 * MILLISECOND;
        set_timer(timer, TFD_TIMER_ABSTIME,
                  (struct timespec){due / (1000 * MILLISECOND), due % (1000 * MILLISECOND)}, 0);
        CHECK_EQUAL(read_count(timer), 1);
        CHECK_OK(clock_gettime(clocks[i], &time));
        CHECK(time.tv_sec * 1000 * MILLISECOND + time.tv_nsec >= due);
        CHECK_EQUAL(events_now(timer), 0);
    }
}

TEST(missed_periods_are_counted)
{
    struct itimerspec left;
    int timer = CHECK_OK(timerfd_create(CLOCK_MONOTONIC, 0));
    set_timer(timer, 0, (struct timespec){0, MILLISECOND}, 5 * MILLISECOND);
    test_sleep_milliseconds(50);
    CHECK_OK(timerfd_gettime(timer, &left));
    CHECK_EQUAL(left.it_interval.tv_nsec, 5 * MILLISECOND);
    CHECK(left.it_value.tv_sec == 0 && left.it_value.tv_nsec <= 5 * MILLISECOND);
    CHECK(read_count(timer) >= 10);
    await_events(timer, POLLIN);
}

TEST(setting_a_timer_forgets_its_expirations)
{
    struct itimerspec old;
    int timer = CHECK_OK(timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK));
    set_timer(timer, TFD_TIMER_ABSTIME, (struct timespec){1, 0}, 0);
    await_events(timer, POLLIN);
    set_timer(timer, 0, (struct timespec){1000, 0}, 0);
    CHECK_FAILS(read(timer, &old, 8), EAGAIN);
    CHECK_OK(timerfd_settime(timer, 0, &(struct itimerspec){0}, &old));
    CHECK(old.it_value.tv_sec > 900 && old.it_value.tv_sec <= 1000);
    CHECK_OK(timerfd_gettime(timer, &old));
    CHECK_EQUAL(old.it_value.tv_sec + old.it_value.tv_nsec, 0);
}

TEST(timers_refuse_bad_arguments)
{
    struct itimerspec setting = {0};
    int timer = CHECK_OK(timerfd_create(CLOCK_MONOTONIC, 0));
    CHECK_FAILS(timerfd_create(CLOCK_PROCESS_CPUTIME_ID, 0), EINVAL);
    CHECK_FAILS(timerfd_create(CLOCK_MONOTONIC, O_APPEND), EINVAL);
    CHECK_FAILS(timerfd_settime(timer, 4, &setting, NULL), EINVAL);
    CHECK_FAILS(timerfd_settime(timer, 0, test_bad_address(), NULL), EFAULT);
    CHECK_FAILS(timerfd_settime(-1, 0, &setting, NULL), EBADF);
    CHECK_FAILS(timerfd_gettime(CHECK_OK(eventfd(0, 0)), &setting), EINVAL);
    CHECK_FAILS(timerfd_gettime(timer, test_bad_address()), EFAULT);
    CHECK_FAILS(write(timer, &setting, 8), EINVAL);
    setting.it_value.tv_nsec = -1;
    CHECK_FAILS(timerfd_settime(timer, 0, &setting, NULL), EINVAL);
}

TEST(each_buffer_of_a_writev_is_a_value)
{
    uint64_t values[] = {2, 3};
    int counter = CHECK_OK(eventfd(0, 0));
    CHECK_EQUAL(writev(counter, (struct iovec[]){{values, 8}, {values + 1, 8}}, 2), 16);
    CHECK_OK(eventfd_read(counter, values));
    CHECK_EQUAL(values[0], 5);
}

TEST(a_seek_does_nothing)
{
    int counter = CHECK_OK(eventfd(1, 0));
    CHECK_EQUAL(lseek(counter, 5, SEEK_SET), 0);
    CHECK_FAILS(pread(counter, &(uint64_t){0}, 8, 0), ESPIPE);
}
