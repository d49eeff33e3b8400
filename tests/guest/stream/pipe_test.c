/* Pipes and FIFOs. */
#include "tests/guest/privilege.h"
#include "tests/guest/readiness.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define PAGE 4096

static char buffer[1 << 20];
static int ends[2];

static void make_pipe(int flags)
{
    CHECK_OK(pipe2(ends, flags));
}

TEST(ends_and_flags)
{
    struct stat first, second;
    make_pipe(O_CLOEXEC | O_NONBLOCK);
    CHECK_EQUAL(fcntl(ends[0], F_GETFL), O_RDONLY | O_NONBLOCK);
    CHECK_EQUAL(fcntl(ends[1], F_GETFL), O_WRONLY | O_NONBLOCK);
    CHECK_EQUAL(fcntl(ends[1], F_GETFD), FD_CLOEXEC);
    CHECK_OK(fstat(ends[0], &first));
    CHECK_OK(fstat(ends[1], &second));
    CHECK_EQUAL(first.st_mode, S_IFIFO | 0600);
    CHECK_EQUAL(first.st_ino, second.st_ino);
    CHECK_FAILS(read(ends[1], buffer, 1), EBADF);
    CHECK_FAILS(write(ends[0], buffer, 1), EBADF);
    CHECK_FAILS(lseek(ends[0], 0, SEEK_SET), ESPIPE);
    CHECK_FAILS(pwrite(ends[1], buffer, 1, 0), ESPIPE);
    CHECK_FAILS(pipe2(ends, O_APPEND), EINVAL);
}

TEST(a_failed_call_leaves_no_descriptor)
{
    int lowest = CHECK_OK(dup(0));
    close(lowest);
    CHECK_FAILS(syscall(SYS_pipe, test_bad_address()), EFAULT);
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){lowest + 1, lowest + 1}));
    CHECK_FAILS(pipe(ends), EMFILE);
    CHECK_EQUAL(dup(0), lowest);
}

TEST(end_of_file_follows_the_data)
{
    make_pipe(O_NONBLOCK);
    CHECK_FAILS(read(ends[0], buffer, 1), EAGAIN);
    CHECK_EQUAL(read(ends[0], buffer, 0), 0);
    send_text(ends[1], "one ");
    send_text(ends[1], "two");
    CHECK_EQUAL(bytes_waiting(ends[1]), 7);
    close(ends[1]);
    CHECK_EQUAL(events_now(ends[0]), POLLIN | POLLHUP);
    CHECK_STRING(read_once(ends[0]), "one two");
    CHECK_EQUAL(events_now(ends[0]), POLLHUP);
    CHECK_STRING(read_once(ends[0]), "");
}

TEST(no_reader_raises_sigpipe)
{
    count_signal(SIGPIPE, 0);
    make_pipe(0);
    close(ends[0]);
    CHECK_EQUAL(events_now(ends[1]), POLLOUT | POLLERR);
    CHECK_EQUAL(write(ends[1], buffer, 0), 0);
    CHECK_FAILS(write(ends[1], buffer, 1), EPIPE);
    CHECK_EQUAL(signals_seen[SIGPIPE], 1);
}

TEST(capacity_is_counted_in_pages)
{
    make_pipe(O_NONBLOCK);
    CHECK_EQUAL(fcntl(ends[0], F_SETPIPE_SZ, 2 * PAGE), 2 * PAGE);
    CHECK_EQUAL(write(ends[1], buffer, 3000), 3000);
    CHECK_EQUAL(write(ends[1], buffer, 3000), 3000);
    CHECK_EQUAL(events_now(ends[1]), 0);
    CHECK_FAILS(write(ends[1], buffer, 2000), EAGAIN);
    CHECK_EQUAL(write(ends[1], buffer, PAGE + 1000), 1000);
    CHECK_EQUAL(read(ends[0], buffer, 2999), 2999);
    CHECK_EQUAL(events_now(ends[1]), 0);
    CHECK_EQUAL(read(ends[0], buffer, 1), 1);
    CHECK_EQUAL(events_now(ends[1]), POLLOUT);
}

TEST(resizing_keeps_the_data)
{
    make_pipe(O_NONBLOCK);
    CHECK_EQUAL(fcntl(ends[0], F_GETPIPE_SZ), 16 * PAGE);
    CHECK_EQUAL(write(ends[1], buffer, sizeof buffer), 16 * PAGE);
    CHECK_FAILS(fcntl(ends[0], F_SETPIPE_SZ, PAGE), EBUSY);
    CHECK_FAILS(fcntl(ends[0], F_SETPIPE_SZ, (1UL << 31) + 1), EINVAL);
    CHECK_EQUAL(fcntl(ends[0], F_SETPIPE_SZ, 16 * PAGE + 1), 32 * PAGE);
    send_text(ends[1], "last");
    CHECK_EQUAL(read(ends[0], buffer, 16 * PAGE), 16 * PAGE);
    CHECK_EQUAL(fcntl(ends[0], F_SETPIPE_SZ, 0), PAGE);
    CHECK_STRING(read_once(ends[0]), "last");
    leave_root();
    CHECK_FAILS(fcntl(ends[0], F_SETPIPE_SZ, 1 << 30), EPERM);
}

TEST(packets_keep_their_bounds)
{
    make_pipe(O_DIRECT);
    send_text(ends[1], "first");
    send_text(ends[1], "second");
    CHECK_EQUAL(write(ends[1], buffer, PAGE + 1), PAGE + 1);
    CHECK_STRING(read_once(ends[0]), "first");
    CHECK_EQUAL(read(ends[0], buffer, 2), 2);
    CHECK_EQUAL(read(ends[0], buffer, sizeof buffer), PAGE);
    CHECK_EQUAL(read(ends[0], buffer, sizeof buffer), 1);
}

TEST(a_fault_loses_nothing)
{
    char *pages = test_bad_address();
    make_pipe(O_NONBLOCK);
    CHECK_FAILS(write(ends[1], pages, 10), EFAULT);
    send_text(ends[1], "kept");
    CHECK_FAILS(read(ends[0], pages, 10), EFAULT);
    CHECK_STRING(read_once(ends[0]), "kept");
    CHECK_OK(mprotect(pages, PAGE, PROT_READ));
    CHECK_EQUAL(write(ends[1], pages, 2 * PAGE), PAGE);
}

TEST(small_writes_are_never_split)
{
    enum {
        WRITERS = 3,
        RECORDS = 200,
        RECORD_BYTES = PIPE_BUF - 7,
    };
    pid_t writers[WRITERS];
    make_pipe(0);
    for (int i = 0; i < WRITERS; i++) {
        writers[i] = CHECK_OK(fork());
        if (writers[i] > 0)
            continue;
        memset(buffer, 'a' + i, RECORD_BYTES);
        for (int record = 0; record < RECORDS; record++)
            CHECK_EQUAL(write(ends[1], buffer, RECORD_BYTES), RECORD_BYTES);
        _exit(0);
    }
    close(ends[1]);
    FILE *stream = fdopen(ends[0], "r");
    int records = 0;
    for (; fread(buffer, RECORD_BYTES, 1, stream) == 1; records++)
        CHECK(memcmp(buffer, buffer + 1, RECORD_BYTES - 1) == 0);
    CHECK_EQUAL(records, WRITERS * RECORDS);
    for (int i = 0; i < WRITERS; i++)
        CHECK_CHILD(writers[i]);
}

TEST(bytes_arrive_in_order_whatever_the_sizes)
{
    unsigned seed = 1;
    for (size_t i = 0; i < sizeof buffer; i++)
        buffer[i] = (char)rand_r(&seed);
    make_pipe(0);
    pid_t child = CHECK_OK(fork());
    static char received[sizeof buffer];
    for (size_t done = 0; done < sizeof buffer;) {
        size_t length = 1 + rand_r(&seed) % (child ? 9000 : 90000);
        length = length < sizeof buffer - done ? length : sizeof buffer - done;
        done += CHECK_OK(child ? read(ends[0], received + done, length)
                               : write(ends[1], buffer + done, length));
    }
    if (child == 0)
        _exit(0);
    CHECK(memcmp(buffer, received, sizeof buffer) == 0);
    CHECK_CHILD(child);
}

TEST(a_signal_cuts_a_long_write_short)
{
    pid_t child;
    count_signal(SIGUSR1, SA_RESTART);
    make_pipe(0);
    ONCE_ASLEEP(child, await_events(ends[0], POLLIN), kill(getppid(), SIGUSR1));
    CHECK_EQUAL(write(ends[1], buffer, sizeof buffer), 16 * PAGE);
    CHECK_CHILD(child);
}

TEST(an_end_can_be_opened_the_other_way_round)
{
    char path[64];
    make_pipe(0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    int writer = CHECK_OK(open(path, O_WRONLY));
    close(ends[1]);
    send_text(writer, "again");
    CHECK_EQUAL(events_now(ends[0]), POLLIN);
    CHECK_STRING(read_once(ends[0]), "again");
}

TEST(a_fifo_opened_without_blocking)
{
    CHECK_OK(mkfifo("fifo", 0600));
    CHECK_FAILS(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
    int reader = CHECK_OK(open("fifo", O_RDONLY | O_NONBLOCK));
    CHECK_EQUAL(events_now(reader), 0);
    CHECK_STRING(read_once(reader), "");
    int writer = CHECK_OK(open("fifo", O_WRONLY | O_NONBLOCK));
    send_text(writer, "dropped with the last end");
    close(writer);
    CHECK_EQUAL(events_now(reader), POLLIN | POLLHUP);
    close(reader);
    CHECK_EQUAL(events_now(CHECK_OK(open("fifo", O_RDWR))), POLLOUT);
}

TEST(opening_a_fifo_waits_for_the_other_end)
{
    pid_t child;
    CHECK_OK(mkfifo("fifo", 0600));
    ONCE_ASLEEP(child, send_text(CHECK_OK(open("fifo", O_WRONLY)), "hello"));
    CHECK_STRING(read_once(CHECK_OK(open("fifo", O_RDONLY))), "hello");
    CHECK_CHILD(child);
}

TEST(an_interrupted_open_leaves_no_reader)
{
    count_signal(SIGUSR1, 0);
    CHECK_OK(mkfifo("fifo", 0600));
    pid_t child = start_interrupting(SIGUSR1);
    CHECK_FAILS(open("fifo", O_RDONLY), EINTR);
    stop_interrupting(child);
    CHECK_FAILS(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
}
