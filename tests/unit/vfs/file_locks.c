/* Advisory locks, as fcntl(2) and flock(2) describe them. */
#include "tree.h"

#define MODEL_BYTES 24

/* Two processes, each with the file open as descriptor 0. */
static struct descriptor_table *tables[2];

static void run_as(int process)
{
    task.descriptors = tables[process];
    task.pid = 100 + process;
}

static void start(void)
{
    tree_start();
    tables[0] = task.descriptors;
    tables[1] = descriptor_table_create();
    for (int process = 1; process >= 0; process--) {
        run_as(process);
        ck_assert_int_eq(open_path("file", O_RDWR | O_CREAT), 0);
    }
}

static void stop(void)
{
    descriptor_table_put(tables[1]);
    run_as(0);
    tree_stop();
}

FIXTURE(start, stop)

static struct flock range(short type, int64_t start, int64_t length)
{
    return (struct flock){.l_type = type, .l_start = start, .l_len = length};
}

static int set(struct flock request, bool of_file, bool may_wait)
{
    return file_set_range_lock(file_at(0), 0, &request, of_file, may_wait);
}

static int lock(short type, int64_t start, int64_t length)
{
    return set(range(type, start, length), false, false);
}

/* What F_GETLK shows the second process: "W0+10 R20+0 ". */
static const char *held(void)
{
    static char text[256];
    char *end = text;
    *end = '\0';
    run_as(1);
    struct flock found = range(F_WRLCK, 0, 0);
    while (file_test_range_lock(file_at(0), &found, false) == 0 && found.l_type != F_UNLCK) {
        end += sprintf(end, "%c%ld+%ld ", found.l_type == F_RDLCK ? 'R' : 'W', found.l_start,
                       found.l_len);
        if (found.l_len == 0)
            break;
        found = range(F_WRLCK, found.l_start + found.l_len, 0);
    }
    run_as(0);
    return text;
}

TEST(locks_of_one_type_join_when_they_touch)
{
    lock(F_WRLCK, 0, 10);
    lock(F_WRLCK, 20, 10);
    lock(F_WRLCK, 31, 1);
    lock(F_RDLCK, 32, 1);
    lock(F_WRLCK, 10, 10);
    ck_assert_str_eq(held(), "W0+30 W31+1 R32+1 ");
}

TEST(a_change_in_the_middle_splits_a_lock)
{
    lock(F_WRLCK, 0, 0);
    lock(F_RDLCK, 10, 5);
    lock(F_UNLCK, 20, 5);
    ck_assert_str_eq(held(), "W0+10 R10+5 W15+5 W25+0 ");
}

TEST(a_negative_length_ends_before_the_start)
{
    ck_assert_int_eq(lock(F_WRLCK, 10, -4), 0);
    ck_assert_str_eq(held(), "W6+4 ");
    ck_assert_int_eq(lock(F_WRLCK, 3, -4), -EINVAL);
}

TEST(a_range_may_reach_the_last_offset_but_not_pass_it)
{
    ck_assert_int_eq(lock(F_WRLCK, INT64_MAX, 1), 0);
    ck_assert_int_eq(lock(F_WRLCK, INT64_MAX, 2), -EOVERFLOW);
}

TEST(a_range_may_start_from_the_offset_or_the_end)
{
    write_bytes(0, BYTES("0123456789"));
    ck_assert_int_eq(file_seek(file_at(0), 3, SEEK_SET), 3);
    set((struct flock){F_WRLCK, SEEK_CUR, .l_start = 1, .l_len = 1}, false, false);
    set((struct flock){F_WRLCK, SEEK_END, .l_start = -2, .l_len = 1}, false, false);
    ck_assert_str_eq(held(), "W4+1 W8+1 ");
}

TEST(readers_share_and_a_refused_upgrade_keeps_the_old_lock)
{
    lock(F_RDLCK, 0, 10);
    run_as(1);
    ck_assert_int_eq(lock(F_RDLCK, 9, 10), 0);
    run_as(0);
    ck_assert_int_eq(lock(F_WRLCK, 0, 10), -EAGAIN);
    ck_assert_str_eq(held(), "R0+10 ");
    ck_assert_int_eq(lock(F_WRLCK, 0, 9), 0);
}

TEST(closing_any_descriptor_of_the_file_drops_the_locks_of_the_process)
{
    lock(F_WRLCK, 0, 1);
    set(range(F_WRLCK, 5, 1), true, false);
    descriptor_close(open_path("file", O_PATH));
    ck_assert_str_eq(held(), "W0+1 W5+1 ");
    descriptor_close(open_path("file", O_RDONLY));
    ck_assert_str_eq(held(), "W5+1 ");
}

TEST(a_lock_of_an_open_file_stands_against_its_own_process)
{
    set(range(F_WRLCK, 0, 1), true, false);
    ck_assert_int_eq(lock(F_RDLCK, 0, 1), -EAGAIN);
    struct flock found = range(F_RDLCK, 0, 0);
    ck_assert_int_eq(file_test_range_lock(file_at(0), &found, false), 0);
    ck_assert_int_eq(found.l_pid, -1);
}

TEST(a_lock_needs_the_matching_access_mode)
{
    descriptor_close(0);
    ck_assert_int_eq(open_path("file", O_RDONLY), 0);
    ck_assert_int_eq(lock(F_WRLCK, 0, 0), -EBADF);
    ck_assert_int_eq(lock(F_RDLCK, 0, 0), 0);
}

TEST(flock_ignores_range_locks_and_lasts_until_the_last_close)
{
    struct file *second = file_at(open_path("file", O_RDONLY));
    ck_assert_int_eq(file_set_whole_lock(file_at(0), F_WRLCK, false), 0);
    ck_assert_str_eq(held(), "");
    int duplicate = descriptor_install(file_at(0), false);
    descriptor_close(0);
    ck_assert_int_eq(file_set_whole_lock(second, F_RDLCK, false), -EAGAIN);
    descriptor_close(duplicate);
    ck_assert_int_eq(file_set_whole_lock(second, F_RDLCK, false), 0);
}

static void close_the_circle_and_give_way(void)
{
    run_as(1);
    ck_assert_int_eq(set(range(F_WRLCK, 0, 1), false, true), -EDEADLK);
    lock(F_UNLCK, 0, 0);
    run_as(0);
}

TEST(a_wait_that_closes_a_circle_is_a_deadlock)
{
    run_as(1);
    lock(F_WRLCK, 1, 1);
    run_as(0);
    lock(F_WRLCK, 0, 1);
    task.while_waiting = close_the_circle_and_give_way;
    ck_assert_int_eq(set(range(F_WRLCK, 1, 1), false, true), 0);
    ck_assert_str_eq(held(), "W0+2 ");
}

TEST(any_changes_leave_what_a_map_of_the_bytes_says)
{
    static const short types[] = {F_RDLCK, F_WRLCK, F_UNLCK};
    char bytes[MODEL_BYTES + 1] = "";
    unsigned seed = 1;
    for (int step = 0; step < 300; step++) {
        int start = rand_r(&seed) % MODEL_BYTES;
        int length = 1 + rand_r(&seed) % (MODEL_BYTES - start);
        int kind = rand_r(&seed) % 3;
        lock(types[kind], start, length);
        memset(bytes + start, "RW"[kind], length);
        char expected[256] = "";
        for (int from = 0, to = 1; to <= MODEL_BYTES; to++) {
            if (bytes[to] == bytes[from])
                continue;
            if (bytes[from])
                sprintf(strchr(expected, '\0'), "%c%d+%d ", bytes[from], from, to - from);
            from = to;
        }
        ck_assert_str_eq(held(), expected);
    }
}

TEST(a_lock_of_an_open_file_goes_with_its_last_descriptor)
{
    set(range(F_WRLCK, 0, 1), true, false);
    descriptor_close(0);
    ck_assert_str_eq(held(), "");
}

TEST(at_the_limit_a_split_fails_and_changes_nothing)
{
    int error = 0;
    lock(F_WRLCK, 0, 10);
    for (int files = 0; !error && files < 2000; files++) {
        int descriptor = open_path(".", O_TMPFILE | O_RDWR);
        struct file *file = file_at(descriptor);
        for (struct flock next = range(F_WRLCK, 0, 1); !error && next.l_start < 128;
             next.l_start += 2)
            error = file_set_range_lock(file, descriptor, &next, false, false);
    }
    ck_assert_int_eq(error, -ENOLCK);
    ck_assert_ptr_nonnull(strstr(task.last_limit, "file locks"));
    ck_assert_int_eq(lock(F_UNLCK, 4, 1), -ENOLCK);
    ck_assert_str_eq(held(), "W0+10 ");
    ck_assert_int_eq(lock(F_UNLCK, 0, 10), 0);
}
