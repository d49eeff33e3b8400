/* epoll. */
#include "tests/guest/readiness.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#define MANY 300

static struct epoll_event events[MANY];

static int control(int epoll, int operation, int descriptor, uint32_t mask)
{
    return epoll_ctl(epoll, operation, descriptor,
                     &(struct epoll_event){.events = mask, .data.fd = descriptor});
}

static int epoll_over(int descriptor, uint32_t mask)
{
    int epoll = CHECK_OK(epoll_create1(0));
    CHECK_OK(control(epoll, EPOLL_CTL_ADD, descriptor, mask));
    return epoll;
}

static int ready_now(int epoll)
{
    return CHECK_OK(epoll_wait(epoll, events, MANY, 0));
}

TEST(a_level_is_reported_while_it_lasts)
{
    eventfd_t count;
    int counter = CHECK_OK(eventfd(1, 0));
    int epoll = epoll_over(counter, EPOLLIN);
    CHECK_EQUAL(ready_now(epoll), 1);
    CHECK_EQUAL(ready_now(epoll), 1);
    CHECK_EQUAL(events[0].events, EPOLLIN);
    CHECK_EQUAL(events[0].data.fd, counter);
    CHECK_OK(eventfd_read(counter, &count));
    CHECK_EQUAL(ready_now(epoll), 0);
}

TEST(each_write_is_an_edge)
{
    int ends[2];
    CHECK_OK(pipe(ends));
    int epoll = epoll_over(ends[0], EPOLLIN | EPOLLET);
    for (int i = 0; i < 2; i++) {
        send_text(ends[1], "x");
        CHECK_EQUAL(ready_now(epoll), 1);
        CHECK_EQUAL(ready_now(epoll), 0);
    }
    close(ends[1]);
    CHECK_EQUAL(ready_now(epoll), 1);
    CHECK_EQUAL(events[0].events, EPOLLIN | EPOLLHUP);
}

TEST(one_shot_is_silent_until_rearmed)
{
    int ends[2];
    CHECK_OK(pipe(ends));
    int epoll = epoll_over(ends[0], EPOLLIN | EPOLLONESHOT);
    send_text(ends[1], "x");
    CHECK_EQUAL(ready_now(epoll), 1);
    close(ends[1]);
    CHECK_EQUAL(ready_now(epoll), 0);
    CHECK_OK(control(epoll, EPOLL_CTL_MOD, ends[0], EPOLLONESHOT));
    CHECK_EQUAL(ready_now(epoll), 1);
    CHECK_EQUAL(events[0].events, EPOLLHUP);
}

TEST(an_event_outlasts_a_fault)
{
    int epoll = epoll_over(CHECK_OK(eventfd(1, 0)), EPOLLIN | EPOLLONESHOT);
    CHECK_FAILS(epoll_wait(epoll, test_bad_address(), 1, 0), EFAULT);
    CHECK_EQUAL(ready_now(epoll), 1);
}

TEST(ready_items_take_turns)
{
    int counters[MANY];
    int epoll = CHECK_OK(epoll_create(1));
    for (int i = 0; i < MANY; i++) {
        counters[i] = CHECK_OK(eventfd(1, 0));
        CHECK_OK(control(epoll, EPOLL_CTL_ADD, counters[i], EPOLLIN));
    }
    CHECK_EQUAL(ready_now(epoll), MANY);
    for (int i = 0; i < MANY + 2; i++) {
        CHECK_EQUAL(epoll_wait(epoll, events, 1, -1), 1);
        CHECK_EQUAL(events[0].data.fd, counters[i % MANY]);
    }
}

TEST(an_item_goes_with_the_last_descriptor)
{
    int counter = CHECK_OK(eventfd(1, 0));
    int copy = CHECK_OK(dup(counter));
    int epoll = epoll_over(counter, EPOLLIN);
    CHECK_OK(control(epoll, EPOLL_CTL_ADD, copy, EPOLLIN));
    close(counter);
    CHECK_EQUAL(ready_now(epoll), 2);
    close(copy);
    CHECK_EQUAL(ready_now(epoll), 0);
}

TEST(bad_arguments)
{
    int counter = CHECK_OK(eventfd(0, 0));
    int other = CHECK_OK(eventfd(0, 0));
    int epoll = epoll_over(counter, EPOLLIN | EPOLLEXCLUSIVE);
    CHECK_FAILS(epoll_create(0), EINVAL);
    CHECK_FAILS(epoll_create1(O_NONBLOCK), EINVAL);
    CHECK_FAILS(control(epoll, EPOLL_CTL_ADD, counter, 0), EEXIST);
    CHECK_FAILS(control(epoll, EPOLL_CTL_MOD, counter, 0), EINVAL);
    CHECK_FAILS(control(epoll, EPOLL_CTL_MOD, other, 0), ENOENT);
    CHECK_FAILS(control(epoll, EPOLL_CTL_DEL, other, 0), ENOENT);
    CHECK_FAILS(control(epoll, EPOLL_CTL_ADD, other, EPOLLEXCLUSIVE | EPOLLONESHOT), EINVAL);
    CHECK_FAILS(control(epoll, EPOLL_CTL_ADD, epoll, 0), EINVAL);
    CHECK_FAILS(control(epoll, 9, other, 0), EINVAL);
    CHECK_FAILS(control(counter, EPOLL_CTL_ADD, other, 0), EINVAL);
    CHECK_FAILS(control(epoll, EPOLL_CTL_ADD, -1, 0), EBADF);
    CHECK_FAILS(control(epoll, EPOLL_CTL_ADD, CHECK_OK(creat("file", 0600)), 0), EPERM);
    CHECK_FAILS(epoll_ctl(epoll, EPOLL_CTL_ADD, other, test_bad_address()), EFAULT);
    CHECK_FAILS(epoll_wait(counter, events, 1, 0), EINVAL);
    CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_DEL, counter, NULL));
}

TEST(nesting_is_bounded_and_has_no_loops)
{
    pid_t child;
    int chain[6] = {CHECK_OK(eventfd(0, 0))};
    for (int i = 1; i < 6; i++)
        chain[i] = epoll_over(chain[i - 1], EPOLLIN);
    CHECK_FAILS(control(chain[1], EPOLL_CTL_ADD, chain[3], EPOLLIN), ELOOP);
    /* Which of the two limits is met first depends on the release. */
    CHECK(control(CHECK_OK(epoll_create1(0)), EPOLL_CTL_ADD, chain[5], EPOLLIN) < 0);
    CHECK(errno == ELOOP || errno == EINVAL);
    CHECK_EQUAL(events_now(chain[5]), 0);
    ONCE_ASLEEP(child, eventfd_write(chain[0], 1));
    CHECK_EQUAL(epoll_wait(chain[5], events, 1, -1), 1);
    CHECK_EQUAL(events_now(chain[5]), POLLIN);
    CHECK_CHILD(child);
}

TEST(an_exclusive_wakeup_reaches_one_sleeper)
{
    int counter = CHECK_OK(eventfd(0, 0));
    int first = epoll_over(counter, EPOLLIN | EPOLLEXCLUSIVE);
    int second = epoll_over(counter, EPOLLIN | EPOLLEXCLUSIVE);
    pid_t child;
    ONCE_ASLEEP(child, test_sleep_milliseconds(50), eventfd_write(counter, 1));
    CHECK_EQUAL(epoll_wait(first, events, 1, -1), 1);
    CHECK_CHILD(child);
    CHECK_EQUAL(ready_now(second), 0);
    CHECK_OK(eventfd_write(counter, 1));
    CHECK_EQUAL(ready_now(second), 1);
}

TEST(a_level_wakes_every_sleeper_in_turn)
{
    int counter = CHECK_OK(eventfd(0, 0));
    int epoll = epoll_over(counter, EPOLLIN);
    pid_t sleepers[3];
    for (int i = 0; i < 3; i++) {
        sleepers[i] = CHECK_OK(fork());
        if (sleepers[i] == 0)
            _exit(epoll_wait(epoll, events, 1, PATIENCE_MILLISECONDS) != 1);
        await_state(sleepers[i], 'S');
    }
    CHECK_OK(eventfd_write(counter, 1));
    for (int i = 0; i < 3; i++)
        CHECK_CHILD(sleepers[i]);
}

TEST(waiting_ends_at_the_timeout_or_a_signal)
{
    sigset_t blocked, none;
    int epoll = CHECK_OK(epoll_create1(0));
    int64_t start = milliseconds_now();
    CHECK_EQUAL(epoll_wait(epoll, events, 1, 30), 0);
    CHECK(milliseconds_now() - start >= 30);

    count_signal(SIGUSR1, SA_RESTART);
    sigfillset(&blocked);
    CHECK_OK(sigprocmask(SIG_BLOCK, &blocked, &none));
    raise(SIGUSR1);
    CHECK_FAILS(epoll_pwait(epoll, events, 1, PATIENCE_MILLISECONDS, &none), EINTR);
    raise(SIGUSR1);
    CHECK_EQUAL(signals_seen[SIGUSR1], 1);
}

TEST(a_write_is_no_edge_for_the_writer)
{
    int ends[2];
    CHECK_OK(pipe(ends));
    int epoll = CHECK_OK(epoll_create1(0));
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLET};
    CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[1], &event));
    CHECK_EQUAL(epoll_wait(epoll, &event, 1, 0), 1);
    send_text(ends[1], "x");
    CHECK_EQUAL(epoll_wait(epoll, &event, 1, 0), 0);
}
