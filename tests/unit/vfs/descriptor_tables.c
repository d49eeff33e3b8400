/* Descriptor numbers, as dup(2), fcntl(2) and fork(2) describe them. */
#include "tree.h"

static struct file *file;

static void start(void)
{
    tree_start();
    file = file_at(open_path("file", O_RDWR | O_CREAT));
}

FIXTURE(start, tree_stop)

TEST(the_lowest_free_number_comes_first)
{
    for (int expected = 1; expected < 70; expected++)
        ck_assert_int_eq(descriptor_install(file, false), expected);
    descriptor_close(3);
    descriptor_close(65);
    ck_assert_int_eq(descriptor_install(file, false), 3);
    ck_assert_int_eq(descriptor_install(file, false), 65);
}

TEST(asking_for_a_high_number_leaves_the_low_ones_free)
{
    ck_assert_int_eq(descriptor_install_from(file, 128, false), 128);
    ck_assert_int_eq(descriptor_install_from(file, 128, false), 129);
    ck_assert_int_eq(descriptor_install(file, false), 1);
    ck_assert_int_eq(descriptor_table_next(task.descriptors, 2), 128);
}

TEST(a_descriptor_that_is_replaced_loses_its_file_and_its_flag)
{
    bool close_on_exec;
    int other = open_path("/", O_RDONLY);
    descriptor_set_close_on_exec(other, true);
    ck_assert_int_eq(descriptor_install_at(file, other, false), other);
    ck_assert_ptr_eq(descriptor_table_peek(task.descriptors, other, &close_on_exec), file);
    ck_assert(!close_on_exec);
}

TEST(a_child_inherits_the_flags_and_its_exec_leaves_the_parent_alone)
{
    ck_assert_int_eq(descriptor_install_at(file, 200, true), 200);
    struct descriptor_table *child = descriptor_table_copy(task.descriptors);
    descriptor_table_close_on_exec(child);
    ck_assert_ptr_eq(descriptor_table_peek(child, 0, NULL), file);
    ck_assert_ptr_null(descriptor_table_peek(child, 200, NULL));
    ck_assert_ptr_eq(file_at(200), file);
    descriptor_table_put(child);
}
