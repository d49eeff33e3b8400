/* The areas of an address space split and merge as the lines of Linux's /proc/PID/maps do. */
#include "kernel/report.h"
#include "sentry/mm/areas.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

#define PAGE(number) ((number)*PAGE_BYTES)
#define READ_WRITE (PROT_READ | PROT_WRITE)

static struct mm mm;
static struct file mapped;

struct file *file_get(struct file *file)
{
    file->references++;
    return file;
}

void file_put(struct file *file)
{
    if (file)
        file->references--;
}

void report_limit(UNUSED const char *format, ...)
{
}

void space_kill(UNUSED struct space *space)
{
    abort();
}

static void release(void)
{
    areas_release(&mm);
    ck_assert_int_eq(mapped.references, 0);
}

FIXTURE(NULL, release)

static void map(int start, int end, int protection)
{
    areas_insert(&mm, &(struct area){PAGE(start), PAGE(end), .protection = protection});
}

static void map_file(int start, int end, int offset)
{
    areas_insert(&mm, &(struct area){PAGE(start), PAGE(end), .offset = PAGE(offset),
                                     .file = &mapped, .protection = PROT_READ});
}

/* In pages: "1-3 ", or with an offset in the file "1-3@7 ". */
static const char *layout(struct mm *shown)
{
    static char text[256];
    char *end = text;
    *end = '\0';
    for (struct area *area = mm_find(shown, 0); area; area = mm_next(shown, area)) {
        end += sprintf(end, "%lu-%lu", area->start / PAGE_BYTES, area->end / PAGE_BYTES);
        end += area->file ? sprintf(end, "@%lu ", area->offset / PAGE_BYTES) : sprintf(end, " ");
    }
    return text;
}

TEST(filling_a_gap_joins_like_neighbours_on_both_sides)
{
    map(5, 6, PROT_READ);
    map(1, 2, PROT_READ);
    map(6, 7, READ_WRITE);
    ck_assert_str_eq(layout(&mm), "1-2 5-6 6-7 ");
    map(2, 5, PROT_READ);
    ck_assert_str_eq(layout(&mm), "1-6 6-7 ");
}

TEST(mappings_of_a_file_join_only_where_the_offsets_run_on)
{
    map_file(1, 3, 0);
    map_file(3, 4, 2);
    map_file(4, 5, 9);
    map(5, 6, PROT_READ);
    ck_assert_str_eq(layout(&mm), "1-4@0 4-5@9 5-6 ");
}

TEST(a_hole_leaves_the_upper_part_at_its_own_offset)
{
    map_file(1, 9, 10);
    areas_remove(&mm, PAGE(3), PAGE(5));
    ck_assert_str_eq(layout(&mm), "1-3@10 5-9@14 ");
    ck_assert_int_eq(mapped.references, 2);
}

TEST(a_new_mapping_replaces_all_that_it_covers)
{
    map_file(1, 3, 0);
    map_file(4, 5, 0);
    map_file(6, 9, 0);
    map(2, 7, READ_WRITE);
    ck_assert_str_eq(layout(&mm), "1-2@0 2-7 7-9@1 ");
}

TEST(protecting_splits_and_protecting_back_joins)
{
    map(1, 9, READ_WRITE);
    areas_protect(&mm, PAGE(3), PAGE(4), PROT_NONE);
    ck_assert_str_eq(layout(&mm), "1-3 3-4 4-9 ");
    areas_protect(&mm, PAGE(3), PAGE(4), READ_WRITE);
    ck_assert_str_eq(layout(&mm), "1-9 ");
}

TEST(a_range_is_covered_only_without_holes_and_with_every_right)
{
    map(1, 2, READ_WRITE);
    map(2, 3, PROT_READ);
    map(4, 5, PROT_READ);
    ck_assert(mm_covers(&mm, PAGE(1), PAGE(2), PROT_READ));
    ck_assert(mm_covers(&mm, PAGE(2), 1, PROT_READ));
    ck_assert(!mm_covers(&mm, PAGE(1), PAGE(2), READ_WRITE));
    ck_assert(!mm_covers(&mm, PAGE(1), PAGE(4), PROT_READ));
    ck_assert(!mm_covers(&mm, PAGE(4), PAGE(1) + 1, PROT_READ));
    ck_assert(!mm_covers(&mm, PAGE(1), SIZE_MAX, PROT_READ));
    ck_assert_uint_eq(mm_find(&mm, PAGE(2))->start, PAGE(2));
}

TEST(locked_bytes_count_only_within_the_range)
{
    map(1, 9, PROT_READ);
    mm.has_locked = true;
    mm_change_flags(&mm, PAGE(2), PAGE(6), AREA_LOCKED, 0);
    ck_assert_uint_eq(mm_locked_bytes(&mm, PAGE(3), PAGE(5)), PAGE(2));
    ck_assert_uint_eq(mm_locked_bytes(&mm, 0, PAGE(20)), PAGE(4));
}

TEST(a_fork_inherits_neither_locks_nor_what_is_marked_dont_fork)
{
    map_file(1, 9, 0);
    mm_change_flags(&mm, PAGE(1), PAGE(3), AREA_LOCKED, 0);
    mm_change_flags(&mm, PAGE(3), PAGE(5), AREA_DONT_FORK, 0);
    struct mm child = {0};
    areas_copy(&child, &mm);
    ck_assert_str_eq(layout(&child), "1-3@0 5-9@4 ");
    ck_assert_uint_eq(mm_total_bytes(&child, AREA_LOCKED, 0), 0);
    areas_release(&child);
}

TEST(two_shared_anonymous_mappings_stay_apart)
{
    areas_insert(&mm, &(struct area){PAGE(1), PAGE(2), .flags = AREA_SHARED});
    areas_insert(&mm, &(struct area){PAGE(2), PAGE(3), .flags = AREA_SHARED});
    ck_assert_str_eq(layout(&mm), "1-2 2-3 ");
}
