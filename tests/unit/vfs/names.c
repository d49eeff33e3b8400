/* Renaming, linking and removing, with the errors of rename(2), link(2), unlink(2) and rmdir(2). */
#include "tree.h"

#include <limits.h>

static void plant(void)
{
    tree_start();
    make_directory("full");
    make_directory("full/inner");
    make_directory("empty");
    make_file("file");
}

FIXTURE(plant, tree_stop)

static int rename_path(const char *from, const char *to, unsigned flags)
{
    return vfs_rename(AT_FDCWD, from, AT_FDCWD, to, flags);
}

static int link_file(int descriptor, const char *path)
{
    return vfs_link(file_at(descriptor)->dentry, AT_FDCWD, path);
}

TEST(a_rename_replaces_only_its_own_kind_and_no_full_directory)
{
    ck_assert_int_eq(rename_path("file", "empty", 0), -EISDIR);
    ck_assert_int_eq(rename_path("empty", "file", 0), -ENOTDIR);
    ck_assert_int_eq(rename_path("empty", "full", 0), -ENOTEMPTY);
    ck_assert_int_eq(rename_path("file", "new/", 0), -ENOTDIR);
    ck_assert_int_eq(rename_path("full", "empty/", 0), 0);
    ck_assert(S_ISDIR(status_of("empty/inner").stx_mode));
}

TEST(a_directory_moves_neither_below_itself_nor_over_its_parent)
{
    ck_assert_int_eq(rename_path("full", "full/inner/new", 0), -EINVAL);
    ck_assert_int_eq(rename_path("full/inner", "full", 0), -ENOTEMPTY);
    ck_assert_int_eq(rename_path("full/inner", "full", RENAME_EXCHANGE), -EINVAL);
}

TEST(a_rename_between_two_names_of_one_file_leaves_both)
{
    ck_assert_int_eq(link_file(open_path("file", O_PATH), "twin"), 0);
    ck_assert_int_eq(rename_path("file", "twin", RENAME_NOREPLACE), -EEXIST);
    ck_assert_int_eq(rename_path("file", "twin", 0), 0);
    ck_assert_int_eq(status_of("file").stx_nlink, 2);
}

TEST(an_exchange_swaps_unlike_kinds_and_the_parents_link_counts)
{
    ck_assert_int_eq(rename_path("file", "missing", RENAME_EXCHANGE), -ENOENT);
    ck_assert_int_eq(rename_path("file", "full/inner", RENAME_EXCHANGE), 0);
    ck_assert(S_ISDIR(status_of("file").stx_mode));
    ck_assert(S_ISREG(status_of("full/inner").stx_mode));
    ck_assert_int_eq(status_of("full").stx_nlink, 2);
}

TEST(no_name_crosses_a_mount_and_no_mount_moves)
{
    ck_assert_int_eq(rename_path("file", "mnt/file", 0), -EXDEV);
    ck_assert_int_eq(link_file(open_path("file", O_PATH), "mnt/file"), -EXDEV);
    ck_assert_int_eq(rename_path("mnt", "other", 0), -EBUSY);
    ck_assert_int_eq(vfs_remove(AT_FDCWD, "mnt", true), -EBUSY);
}

TEST(an_open_file_outlives_being_replaced)
{
    char path[PATH_MAX];
    int descriptor = open_path("file", O_RDONLY);
    ck_assert_int_eq(write_bytes(open_path("file", O_WRONLY), BYTES("old")), 3);
    make_file("new");
    ck_assert_int_eq(rename_path("new", "file", 0), 0);
    ck_assert_str_eq(read_text(descriptor), "old");
    ck_assert_int_gt(file_describe(file_at(descriptor), path, sizeof(path)), 0);
    ck_assert_str_eq(path, "/file (deleted)");
    ck_assert_int_eq(link_file(descriptor, "again"), -ENOENT);
}

TEST(each_wrong_removal_has_its_own_error)
{
    make_symlink("link", "empty");
    ck_assert_int_eq(vfs_remove(AT_FDCWD, "empty/.", true), -EINVAL);
    ck_assert_int_eq(vfs_remove(AT_FDCWD, "empty/..", true), -ENOTEMPTY);
    ck_assert_int_eq(vfs_remove(AT_FDCWD, "/", true), -EBUSY);
    ck_assert_int_eq(vfs_remove(AT_FDCWD, "link/", true), -ENOTDIR);
    ck_assert_int_eq(vfs_remove(AT_FDCWD, "empty", false), -EISDIR);
    ck_assert_int_eq(vfs_remove(AT_FDCWD, "file/", false), -ENOTDIR);
}

TEST(nothing_can_be_made_in_a_removed_directory)
{
    ck_assert_int_eq(vfs_change_directory("empty"), 0);
    ck_assert_int_eq(vfs_remove(AT_FDCWD, "/empty", true), 0);
    ck_assert_int_eq(open_path("new", O_WRONLY | O_CREAT), -ENOENT);
    ck_assert_int_eq(vfs_working_directory((char[PATH_MAX]){0}), -ENOENT);
}

TEST(a_temporary_file_can_be_named_unless_it_is_exclusive)
{
    ck_assert_int_eq(link_file(open_path(".", O_TMPFILE | O_RDWR | O_EXCL), "new"), -ENOENT);
    ck_assert_int_eq(link_file(open_path(".", O_TMPFILE | O_RDWR), "new"), 0);
    ck_assert_int_eq(status_of("new").stx_nlink, 1);
}

TEST(a_temporary_file_gets_its_first_name_only_once)
{
    int descriptor = open_path(".", O_TMPFILE | O_RDWR);
    ck_assert_int_eq(link_file(descriptor, "new"), 0);
    ck_assert_int_eq(vfs_remove(AT_FDCWD, "new", false), 0);
    ck_assert_int_eq(link_file(descriptor, "new"), -ENOENT);
}

TEST(only_a_directory_is_made_under_a_name_that_ends_in_a_slash)
{
    ck_assert_int_eq(vfs_create(AT_FDCWD, "new/", S_IFIFO | 0600, 0, NULL), -ENOENT);
    make_directory("new/");
}

TEST(a_directory_must_be_writable_to_change_its_parent)
{
    make("fixed", S_IFDIR | 0555);
    ck_assert_int_eq(rename_path("fixed", "empty/fixed", 0), -EACCES);
    ck_assert_int_eq(rename_path("fixed", "renamed", 0), 0);
}

/* fs.protected_hardlinks, in proc(5). */
TEST(a_link_to_anothers_file_needs_the_right_to_read_and_write_it)
{
    make("open", S_IFREG | 0666);
    become(OTHER, 0);
    ck_assert_int_eq(link_file(open_path("file", O_PATH), "new"), -EPERM);
    ck_assert_int_eq(link_file(open_path("open", O_PATH), "new"), 0);
}
