/* The contents of a file in memory, which start in the sentry's heap and move out as they grow. */
#include "tree.h"

static void start(void)
{
    tree_start();
    ck_assert_int_eq(open_path("file", O_RDWR | O_CREAT), 0);
    write_bytes(0, BYTES("abcdef"));
}

FIXTURE(start, tree_stop)

static void expect_start(const char *bytes, size_t length)
{
    char found[16];
    ck_assert_int_eq(read_bytes(open_path("file", O_RDONLY), found, length), length);
    ck_assert_mem_eq(found, bytes, length);
}

TEST(what_was_cut_off_comes_back_as_zeros)
{
    ck_assert_int_eq(file_truncate(file_at(0), 2), 0);
    write_bytes(0, BYTES("g"));
    expect_start(BYTES("ab\0\0\0\0g"));
}

TEST(a_file_that_grows_large_keeps_its_contents_and_its_hole)
{
    ck_assert_int_eq(file_truncate(file_at(0), GIB), 0);
    expect_start(BYTES("abcdef\0\0"));
    ck_assert_int_eq(file_seek(file_at(0), GIB / 2, SEEK_DATA), -ENXIO);
}

TEST(an_append_goes_to_the_end_that_another_writer_left)
{
    int appender = open_path("file", O_WRONLY | O_APPEND);
    write_bytes(0, BYTES("g"));
    write_bytes(appender, BYTES("h"));
    expect_start(BYTES("abcdefgh"));
}
