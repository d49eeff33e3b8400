/* What Unix and TCP streams have in common. */
#include "sockets.h"

#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>

/* Three cases, whose body sees a connected `pair`. */
#define TEST_STREAMS(name) \
    static void with_pair_##name(struct pair pair); \
    TEST(name##_unix) \
    { \
        with_pair_##name(unix_pair(SOCK_STREAM)); \
    } \
    TEST_BOTH_FAMILIES(name) \
    { \
        with_pair_##name(tcp_pair(family)); \
    } \
    static void with_pair_##name(struct pair pair)

static void await_bytes(int descriptor, int count)
{
    for (int waited = 0; bytes_waiting(descriptor) < count; waited++) {
        CHECK(waited < PATIENCE_MILLISECONDS);
        test_sleep_milliseconds(1);
    }
}

TEST_STREAMS(bytes_have_no_boundaries)
{
    CHECK_FAILS(receive_now(pair.far), EAGAIN);
    send_text(pair.near, "one");
    CHECK_EQUAL(writev(pair.near, (struct iovec[]){{"tw", 2}, {"", 0}, {"o", 1}}, 3), 3);
    await_bytes(pair.far, 6);
    CHECK_STRING(receive_text(pair.far, 4, 0), "onet");
    CHECK_STRING(read_once(pair.far), "wo");
    CHECK_EQUAL(write(pair.near, "", 0), 0);
    CHECK_EQUAL(events_now(pair.far), POLLOUT);
}

TEST_STREAMS(is_a_socket_to_file_calls)
{
    struct stat status;
    char link[64] = "";
    char expected[64];
    CHECK_OK(fstat(pair.near, &status));
    CHECK_EQUAL(status.st_mode, S_IFSOCK | 0777);
    snprintf(expected, sizeof expected, "/proc/self/fd/%d", pair.near);
    CHECK_OK(readlink(expected, link, sizeof link - 1));
    CHECK_FAILS(open(expected, O_RDONLY), ENXIO);
    snprintf(expected, sizeof expected, "socket:[%lu]", status.st_ino);
    CHECK_STRING(link, expected);
    CHECK_FAILS(lseek(pair.near, 0, SEEK_SET), ESPIPE);
    CHECK_FAILS(pwrite(pair.near, "x", 1, 0), ESPIPE);
    CHECK_FAILS(fsync(pair.near), EINVAL);
    CHECK_EQUAL(isatty(pair.near), 0);
    CHECK_EQUAL(fcntl(pair.near, F_GETFL), O_RDWR);
    CHECK_OK(ioctl(pair.near, FIONBIO, &(int){1}));
    CHECK_FAILS(read(pair.near, link, 1), EAGAIN);
}

TEST_STREAMS(peeking_leaves_the_bytes)
{
    send_text(pair.near, "abc");
    send_text(pair.near, "def");
    await_bytes(pair.far, 6);
    CHECK_STRING(receive_text(pair.far, 4, MSG_PEEK), "abcd");
    CHECK_STRING(receive_text(pair.far, 9, MSG_PEEK), "abcdef");
    CHECK_STRING(read_once(pair.far), "abcdef");
}

TEST_STREAMS(wait_all_collects_several_writes)
{
    pid_t child;
    send_text(pair.near, "ab");
    ONCE_ASLEEP(child, send_text(pair.near, "cdef"));
    CHECK_STRING(receive_text(pair.far, 5, MSG_WAITALL), "abcde");
    CHECK_CHILD(child);
    close(pair.near);
    CHECK_STRING(receive_text(pair.far, 5, MSG_WAITALL), "f");
}

TEST_STREAMS(half_close_keeps_the_other_direction)
{
    send_text(pair.near, "question");
    CHECK_OK(shutdown(pair.near, SHUT_WR));
    await_events(pair.far, POLLRDHUP);
    CHECK_EQUAL(events_now(pair.far), POLLIN | POLLOUT);
    CHECK_STRING(read_once(pair.far), "question");
    CHECK_STRING(read_once(pair.far), "");
    send_text(pair.far, "answer");
    CHECK_OK(shutdown(pair.far, SHUT_WR));
    await_events(pair.near, POLLRDHUP);
    CHECK_EQUAL(events_now(pair.near), POLLIN | POLLOUT | POLLHUP);
    CHECK_STRING(read_once(pair.near), "answer");
    CHECK_STRING(read_once(pair.near), "");
}

TEST_STREAMS(writing_after_shutdown_raises_sigpipe)
{
    count_signal(SIGPIPE, 0);
    CHECK_FAILS(shutdown(pair.near, 3), EINVAL);
    CHECK_OK(shutdown(pair.near, SHUT_WR));
    CHECK_FAILS(send(pair.near, "x", 1, MSG_NOSIGNAL), EPIPE);
    CHECK_EQUAL(signals_seen[SIGPIPE], 0);
    CHECK_FAILS(write(pair.near, "x", 1), EPIPE);
    CHECK_EQUAL(signals_seen[SIGPIPE], 1);
}

TEST_STREAMS(shutdown_wakes_a_reader)
{
    pid_t child;
    ONCE_ASLEEP(child, CHECK_OK(shutdown(pair.far, SHUT_RD)));
    CHECK_STRING(read_once(pair.far), "");
    CHECK_CHILD(child);
}

TEST_STREAMS(closing_with_unread_bytes_resets)
{
    send_text(pair.near, "unread");
    await_events(pair.far, POLLIN);
    close(pair.far);
    await_events(pair.near, POLLERR);
    CHECK_EQUAL(events_now(pair.near), POLLIN | POLLOUT | POLLERR | POLLHUP);
    CHECK_FAILS(receive_now(pair.near), ECONNRESET);
    CHECK_EQUAL(receive_now(pair.near), 0);
    CHECK_FAILS(send(pair.near, "x", 1, MSG_NOSIGNAL), EPIPE);
}

TEST_STREAMS(a_writer_is_held_back_and_loses_nothing)
{
    size_t total = fill(pair.near);
    CHECK(total >= 65536 && total <= 32 << 20);
    close(pair.near);
    drain(pair.far, total);
    CHECK_STRING(read_once(pair.far), "");
}

TEST_STREAMS(one_large_write_arrives_in_order)
{
    enum {
        WORDS = 1 << 20
    };
    static uint32_t words[WORDS];
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        for (uint32_t i = 0; i < WORDS; i++)
            words[i] = i * 2654435761U;
        _exit(write(pair.near, words, sizeof words) != sizeof words);
    }
    for (size_t at = 0, step = 1; at < sizeof words; step = step * 7 % 200003) {
        size_t left = sizeof words - at;
        at += CHECK_OK(read(pair.far, (char *)words + at, step < left ? step : left));
    }
    for (uint32_t i = 0; i < WORDS; i++)
        CHECK(words[i] == i * 2654435761U);
    CHECK_CHILD(child);
}

TEST_STREAMS(each_arrival_is_one_edge)
{
    int epoll = watch_edges(pair.far, EPOLLIN | EPOLLRDHUP);
    CHECK_EQUAL(next_edge(epoll, 0), 0);
    for (int i = 0; i < 2; i++) {
        send_text(pair.near, "ab");
        CHECK_EQUAL(next_edge(epoll, PATIENCE_MILLISECONDS), EPOLLIN);
        CHECK_STRING(receive_text(pair.far, 1, 0), i ? "b" : "a");
        CHECK_EQUAL(next_edge(epoll, 0), 0);
    }
    CHECK_OK(shutdown(pair.near, SHUT_WR));
    CHECK_EQUAL(next_edge(epoll, PATIENCE_MILLISECONDS), EPOLLIN | EPOLLRDHUP);
}

TEST_STREAMS(room_after_a_full_buffer_is_an_edge)
{
    int epoll = watch_edges(pair.near, EPOLLOUT);
    CHECK_EQUAL(next_edge(epoll, 0), EPOLLOUT);
    CHECK_EQUAL(next_edge(epoll, 0), 0);
    drain(pair.far, fill(pair.near));
    CHECK_EQUAL(next_edge(epoll, PATIENCE_MILLISECONDS), EPOLLOUT);
}

TEST_STREAMS(timeouts_end_a_wait)
{
    char byte;
    set_timeout(pair.far, SO_RCVTIMEO, 20);
    int64_t start = milliseconds_at_last_tick();
    CHECK_FAILS(read(pair.far, &byte, 1), EAGAIN);
    CHECK(milliseconds_now() - start >= 10);
    set_timeout(pair.near, SO_SNDTIMEO, 20);
    do {
        fill(pair.near);
    } while (write(pair.near, "x", 1) == 1);
    CHECK_EQUAL(errno, EAGAIN);
}

TEST_STREAMS(only_a_wait_with_no_timeout_restarts)
{
    pid_t child;
    char byte;
    count_signal(SIGUSR1, SA_RESTART);
    ONCE_ASLEEP(child, kill(getppid(), SIGUSR1), test_sleep_milliseconds(20),
                send_text(pair.near, "late"));
    CHECK_STRING(read_once(pair.far), "late");
    CHECK_CHILD(child);
    CHECK_EQUAL(signals_seen[SIGUSR1], 1);
    set_timeout(pair.far, SO_RCVTIMEO, PATIENCE_MILLISECONDS);
    child = start_interrupting(SIGUSR1);
    CHECK_FAILS(read(pair.far, &byte, 1), EINTR);
    stop_interrupting(child);
}

TEST_STREAMS(a_bad_buffer_loses_nothing)
{
    CHECK_FAILS(write(pair.near, test_bad_address(), 10), EFAULT);
    send_text(pair.near, "kept");
    CHECK_FAILS(read(pair.far, test_bad_address(), 10), EFAULT);
    CHECK_STRING(read_once(pair.far), "kept");
}

TEST_STREAMS(urgent_data_is_read_apart)
{
    int at_mark = -1;
    count_signal(SIGURG, SA_RESTART);
    CHECK_OK(fcntl(pair.far, F_SETOWN, getpid()));
    if (send(pair.near, "ab!", 3, MSG_OOB) < 0 && errno == EOPNOTSUPP)
        test_skip("no urgent data on Unix sockets");
    while (poll(&(struct pollfd){.fd = pair.far, .events = POLLPRI}, 1, -1) < 0)
        CHECK_EQUAL(errno, EINTR);
    CHECK_EQUAL(signals_seen[SIGURG], 1);
    send_text(pair.near, "cd");
    CHECK_STRING(read_once(pair.far), "ab");
    CHECK_OK(ioctl(pair.far, SIOCATMARK, &at_mark));
    CHECK_EQUAL(at_mark, 1);
    CHECK_STRING(receive_text(pair.far, 1, MSG_OOB), "!");
    CHECK_FAILS(recv(pair.far, &at_mark, 1, MSG_OOB), EINVAL);
    CHECK_STRING(read_once(pair.far), "cd");
}

TEST_STREAMS(asynchronous_mode_raises_sigio)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGIO);
    sigprocmask(SIG_BLOCK, &set, NULL);
    CHECK_OK(fcntl(pair.far, F_SETOWN, getpid()));
    CHECK_OK(fcntl(pair.far, F_SETFL, O_ASYNC));
    send_text(pair.near, "x");
    CHECK_EQUAL(sigtimedwait(&set, NULL, &(struct timespec){.tv_sec = 20}), SIGIO);
}

TEST_STREAMS(asynchronous_mode_tells_of_room)
{
    count_signal(SIGIO, SA_RESTART);
    CHECK_OK(fcntl(pair.near, F_SETOWN, getpid()));
    CHECK_OK(fcntl(pair.near, F_SETFL, O_ASYNC));
    drain(pair.far, fill(pair.near));
    for (int waited = 0; !signals_seen[SIGIO]; waited++) {
        CHECK(waited < PATIENCE_MILLISECONDS);
        test_sleep_milliseconds(1);
    }
}

TEST_STREAMS(sendfile_and_splice_reach_it)
{
    int pipe_ends[2];
    int file = CHECK_OK(open("file", O_RDWR | O_CREAT, 0600));
    send_text(file, "from a file");
    CHECK_EQUAL(sendfile(pair.near, file, &(off_t){5}, 100), 6);
    await_bytes(pair.far, 6);
    CHECK_OK(pipe(pipe_ends));
    CHECK_EQUAL(splice(pair.far, NULL, pipe_ends[1], NULL, 100, 0), 6);
    CHECK_EQUAL(splice(pipe_ends[0], NULL, pair.far, NULL, 100, 0), 6);
    CHECK_STRING(read_once(pair.near), "a file");
}
