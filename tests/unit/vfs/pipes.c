/* Pipes and FIFOs, as pipe(7) and fifo(7) describe them. */
#include "kernel/streams.h"
#include "tree.h"

#include <poll.h>
#include <signal.h>

enum {
    READER,
    WRITER
};

static char bytes[128 * KIB];

static void start(void)
{
    struct file *ends[2];
    tree_start();
    ck_assert_int_eq(pipe_create(O_NONBLOCK, ends), 0);
    install(ends[READER]);
    install(ends[WRITER]);
}

FIXTURE(start, tree_stop)

static long resize(uint64_t size)
{
    return file_at(WRITER)->operations->control(file_at(WRITER), F_SETPIPE_SZ, size);
}

TEST(a_pipe_holds_sixteen_pages_and_has_room_once_one_is_free)
{
    ck_assert_int_eq(write_bytes(WRITER, bytes, sizeof(bytes)), 65536);
    read_bytes(READER, bytes, 4095);
    ck_assert_int_eq(write_bytes(WRITER, bytes, 1), -EAGAIN);
    ck_assert_uint_eq(file_poll(file_at(WRITER)), 0);
    read_bytes(READER, bytes, 1);
    ck_assert_uint_eq(file_poll(file_at(WRITER)), POLLOUT | POLLWRNORM);
}

TEST(a_small_write_goes_in_whole_or_not_at_all)
{
    write_bytes(WRITER, bytes, 65536 - 10);
    ck_assert_int_eq(write_bytes(WRITER, bytes, 11), -EAGAIN);
    ck_assert_int_eq(write_bytes(WRITER, bytes, 10), 10);
}

TEST(what_was_written_is_read_before_the_end)
{
    ck_assert_str_eq(read_text(READER), "EAGAIN");
    write_bytes(WRITER, BYTES("last"));
    descriptor_close(WRITER);
    ck_assert_uint_eq(file_poll(file_at(READER)), POLLIN | POLLRDNORM | POLLHUP);
    ck_assert_str_eq(read_text(READER), "last");
    ck_assert_str_eq(read_text(READER), "");
}

TEST(with_no_reader_only_an_empty_write_succeeds)
{
    descriptor_close(READER);
    ck_assert_int_eq(write_bytes(WRITER, bytes, 0), 0);
    ck_assert_int_eq(task.last_signal, 0);
    ck_assert_int_eq(write_bytes(WRITER, bytes, 1), -EPIPE);
    ck_assert_int_eq(task.last_signal, SIGPIPE);
}

TEST(a_read_takes_one_packet_and_loses_what_does_not_fit)
{
    file_at(WRITER)->flags |= O_DIRECT;
    write_bytes(WRITER, BYTES("one"));
    write_bytes(WRITER, BYTES("two"));
    write_bytes(WRITER, BYTES("three"));
    ck_assert_int_eq(read_bytes(READER, bytes, 1), 1);
    ck_assert_str_eq(read_text(READER), "two");
}

TEST(a_new_size_is_a_power_of_two_that_holds_the_contents)
{
    write_bytes(WRITER, bytes, 4 * PAGE_BYTES + 1);
    read_bytes(READER, bytes, 2 * PAGE_BYTES);
    ck_assert_int_eq(resize(2 * PAGE_BYTES), -EBUSY);
    ck_assert_int_eq(resize(2 * PAGE_BYTES + 1), 4 * PAGE_BYTES);
    ck_assert_int_eq(read_bytes(READER, bytes, sizeof(bytes)), 2 * PAGE_BYTES + 1);
    ck_assert_int_eq(resize(MIB), MIB);
    ck_assert_int_eq(resize(MIB + 1), -EPERM);
}

TEST(a_fifo_hangs_up_only_after_it_has_had_a_writer)
{
    make("fifo", S_IFIFO | 0600);
    ck_assert_int_eq(open_path("fifo", O_WRONLY | O_NONBLOCK), -ENXIO);
    int reader = open_path("fifo", O_RDONLY | O_NONBLOCK);
    ck_assert_uint_eq(file_poll(file_at(reader)), 0);
    descriptor_close(open_path("fifo", O_WRONLY | O_NONBLOCK));
    ck_assert_uint_eq(file_poll(file_at(reader)), POLLHUP);
}
