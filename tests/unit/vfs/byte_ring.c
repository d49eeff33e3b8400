/* The queue of bytes under pipes and terminals, where it wraps and grows. */
#include "vfs/file/byte_ring.h"
#include "tests/fuzz/lone_task.h"
#include "tests/unit/unit.h"

static struct byte_ring ring;
static char shown[4096];

/* Leaves "abc" in the last bytes of the memory, and "def" in the first. */
static void wrap(void)
{
    ck_assert_int_eq(byte_ring_reserve(&ring, 1), 0);
    size_t capacity = ring.capacity;
    byte_ring_add(&ring, shown, capacity - 3);
    byte_ring_add(&ring, BYTES("ab"));
    byte_ring_drop(&ring, capacity - 3);
    byte_ring_add(&ring, BYTES("cdef"));
    ck_assert_uint_eq(ring.capacity, capacity);
}

FIXTURE(wrap, NULL)

TEST(looking_reads_across_the_end_and_takes_nothing)
{
    struct io io;
    io_from_local(&io, shown, 5);
    ck_assert_int_eq(byte_ring_show(&ring, &io, 100), 5);
    ck_assert_str_eq(shown, "abcde");
    ck_assert_uint_eq(byte_ring_peek(&ring, shown, 100), 6);
    ck_assert_str_eq(shown, "abcdef");
}

TEST(dropping_past_the_end_goes_on_at_the_start)
{
    byte_ring_drop(&ring, 4);
    ck_assert_uint_eq(byte_ring_peek(&ring, shown, 100), 2);
    ck_assert_str_eq(shown, "ef");
}

TEST(a_full_ring_grows_for_one_more_byte_and_keeps_the_order)
{
    size_t capacity = ring.capacity;
    byte_ring_add(&ring, shown, capacity - 6);
    ck_assert_uint_eq(ring.capacity, capacity);
    byte_ring_add(&ring, BYTES("z"));
    ck_assert_uint_eq(byte_ring_peek(&ring, shown, sizeof(shown)), capacity + 1);
    ck_assert_str_eq(shown, "abcdef");
    ck_assert_str_eq(shown + capacity, "z");
}

TEST(a_source_that_ends_early_adds_only_what_it_had)
{
    struct io io;
    io_from_local(&io, (char[]){"gh"}, 2);
    ck_assert_int_eq(byte_ring_append(&ring, &io, 10), 2);
    ck_assert_uint_eq(byte_ring_peek(&ring, shown, 100), 8);
}
