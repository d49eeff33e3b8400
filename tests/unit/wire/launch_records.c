/* Launch records, from the builder to the reader. */
#include "tests/unit/unit.h"
#include "wire/launch.h"

#include <unistd.h>

static struct launch_builder builder;

static void hand_over(void)
{
    int descriptor = launch_finish(&builder);
    ck_assert_int_ge(descriptor, 0);
    ck_assert_int_eq(launch_load(descriptor), 0);
    close(descriptor);
}

TEST(empty_and_odd_fields_arrive_as_they_were)
{
    LAUNCH_ADD(&builder, "argument", "", "a\nb \xff", "");
    hand_over();
    const struct launch_record *record = launch_next("argument", NULL);
    ck_assert_int_eq(record->count, 3);
    ck_assert_str_eq(record->fields[0], "");
    ck_assert_str_eq(record->fields[1], "a\nb \xff");
    ck_assert_str_eq(record->fields[LAUNCH_FIELDS_MAX - 1], "");
}

TEST(many_records_of_one_key_keep_their_order)
{
    for (int i = 0; i < 600; i++) {
        char number[16];
        snprintf(number, sizeof(number), "%d", i);
        LAUNCH_ADD(&builder, i % 2 ? "mask" : "masks", number);
    }
    hand_over();
    int expected = 1;
    LAUNCH_FOR_EACH(record, "mask") {
        ck_assert_int_eq(atoi(record->fields[0]), expected);
        expected += 2;
    }
    ck_assert_int_eq(expected, 601);
}

TEST(one_field_too_many_fails_the_whole_set)
{
    LAUNCH_ADD(&builder, "key", "1", "2", "3", "4", "5", "6", "7");
    hand_over();
    LAUNCH_ADD(&builder, "key", "1", "2", "3", "4", "5", "6", "7", "8");
    LAUNCH_ADD(&builder, "key", "1");
    ck_assert_int_eq(launch_finish(&builder), -E2BIG);
}

TEST(a_record_that_is_cut_short_or_too_wide_is_refused)
{
    static const char whole[] = "\2key\0a\0b";
    for (size_t length = 1; length < sizeof(whole); length++)
        ck_assert_int_eq(launch_set_parse(&launch_records, whole, length), -EINVAL);
    ck_assert_int_eq(launch_set_parse(&launch_records, whole, sizeof(whole)), 0);
    ck_assert_int_eq(launch_set_parse(&launch_records, BYTES("\10key\0\0\0\0\0\0\0\0\0")), -EINVAL);
}

TEST(a_limit_marked_at_most_only_lowers_the_default)
{
    LAUNCH_ADD(&builder, "limit", "pids", "100", "at-most");
    LAUNCH_ADD(&builder, "limit", "disk", "8589934592");
    hand_over();
    ck_assert_uint_eq(launch_limit("pids", 50), 50);
    ck_assert_uint_eq(launch_limit("pids", 500), 100);
    ck_assert_uint_eq(launch_limit("pids", 0), 100);
    ck_assert_uint_eq(launch_limit("disk", 50), 8 * GIB);
    ck_assert_uint_eq(launch_limit("memory", 50), 50);
}
