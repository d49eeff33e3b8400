/* At each limit the guest gets Linux's error, and the user is told the limit's name. */
#define MORE_RECORDS \
    { \
        "limit", 3, \
        { \
            "memory", "16777216", "" \
        } \
    }
#include "tree.h"

#include "kernel/streams.h"

#include <signal.h>

static char bytes[MIB];

static void start(void)
{
    tree_start();
    ck_assert_int_eq(open_path("file", O_RDWR | O_CREAT), 0);
}

FIXTURE(start, tree_stop)

/* Returns how many whole mebibytes went in before the disk was full. */
static int fill(int descriptor)
{
    int count = 0;
    while (count < 100 && write_bytes(descriptor, bytes, MIB) == MIB)
        count++;
    ck_assert_int_eq(write_bytes(descriptor, bytes, MIB), -ENOSPC);
    return count;
}

TEST(the_descriptor_limit_is_one_more_than_the_highest_number)
{
    task.limits[RLIMIT_NOFILE] = 2;
    ck_assert_int_eq(descriptor_install(file_at(0), false), 1);
    ck_assert_int_eq(descriptor_install(file_at(0), false), -EMFILE);
    ck_assert_int_eq(descriptor_install_at(file_at(0), 2, false), -EBADF);
    ck_assert_ptr_nonnull(strstr(task.last_limit, "ulimit -n 2"));
}

TEST(open_files_are_bounded_across_all_processes)
{
    struct file *file;
    int count = 1;
    int error = 0;
    for (; count < 100000 && !(error = eventfd_create_file(0, 0, &file)); count++)
        install(file);
    ck_assert_int_eq(error, -ENFILE);
    ck_assert_int_eq(count, 16384);
    ck_assert_str_eq(task.last_limit, "open files of all processes (16384)");
    descriptor_close(1);
    ck_assert_int_eq(open_path("file", O_RDONLY), 1);
}

TEST(descriptor_tables_are_bounded_together_and_give_their_room_back)
{
    static struct descriptor_table *copies[1000];
    size_t count = 0;
    ck_assert_int_eq(descriptor_install_at(file_at(0), 4095, false), 4095);
    while (count < ARRAY_SIZE(copies) && (copies[count] = descriptor_table_copy(task.descriptors)))
        count++;
    ck_assert_str_eq(task.last_limit, "descriptor tables (8 MiB)");
    while (count > 0)
        descriptor_table_put(copies[--count]);
    ck_assert_int_eq(descriptor_install_at(file_at(0), 8191, false), 8191);
}

TEST(a_write_stops_at_the_size_limit_and_the_next_one_signals)
{
    task.limits[RLIMIT_FSIZE] = 10;
    ck_assert_int_eq(write_bytes(0, bytes, 15), 10);
    ck_assert_int_eq(task.last_signal, 0);
    ck_assert_int_eq(write_bytes(0, bytes, 1), -EFBIG);
    ck_assert_int_eq(task.last_signal, SIGXFSZ);
}

TEST(a_file_over_the_size_limit_may_shrink_but_not_grow)
{
    ck_assert_int_eq(file_truncate(file_at(0), 30), 0);
    task.limits[RLIMIT_FSIZE] = 10;
    ck_assert_int_eq(file_truncate(file_at(0), 20), 0);
    ck_assert_int_eq(file_truncate(file_at(0), 21), -EFBIG);
}

TEST(every_tmpfs_draws_on_one_allowance)
{
    ck_assert_int_eq(fill(0), 16);
    ck_assert_ptr_nonnull(strstr(task.last_limit, "--memory"));
    ck_assert_int_eq(fill(open_path("/mnt/file", O_WRONLY | O_CREAT)), 0);
}

TEST(a_removed_file_keeps_its_room_until_it_is_closed)
{
    int second = open_path("second", O_WRONLY | O_CREAT);
    fill(0);
    ck_assert_int_eq(vfs_remove(AT_FDCWD, "file", false), 0);
    ck_assert_int_eq(fill(second), 0);
    descriptor_close(0);
    ck_assert_int_eq(fill(second), 16);
}

TEST(neither_holes_nor_overwriting_use_up_the_allowance)
{
    for (int i = 0; i < 40; i++) {
        ck_assert_int_eq(file_seek(file_at(0), GIB, SEEK_SET), GIB);
        ck_assert_int_eq(write_bytes(0, bytes, MIB), MIB);
    }
}
