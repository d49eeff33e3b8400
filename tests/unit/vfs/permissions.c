/* Modes, owners and capabilities, as inode(7), chown(2) and capabilities(7) describe them. */
#include "tree.h"

FIXTURE(tree_start, tree_stop)

static int may(const char *path, int access)
{
    return vfs_access(AT_FDCWD, path, access, AT_EACCESS);
}

static struct dentry *dentry_at(const char *path)
{
    return file_at(open_path(path, O_PATH))->dentry;
}

static mode_t mode_of(const char *path)
{
    return status_of(path).stx_mode & ALLPERMS;
}

TEST(only_the_first_class_that_fits_counts)
{
    make("file", S_IFREG | 0042);
    ck_assert_int_eq(may("file", R_OK), -EACCES);
    become(OTHER, 0);
    ck_assert_int_eq(may("file", W_OK), 0);
    me.fsgid = ME;
    ck_assert_int_eq(may("file", R_OK), 0);
    ck_assert_int_eq(may("file", R_OK | W_OK), -EACCES);
}

TEST(not_even_root_runs_a_file_that_nobody_may_run)
{
    make("data", S_IFREG);
    make("program", S_IFREG | 0010);
    make("directory", S_IFDIR);
    become(0, UINT64_MAX);
    ck_assert_int_eq(may("data", R_OK | W_OK), 0);
    ck_assert_int_eq(may("data", X_OK), -EACCES);
    ck_assert_int_eq(may("program", X_OK), 0);
    ck_assert_int_eq(may("directory", W_OK | X_OK), 0);
}

TEST(the_capability_to_read_and_search_does_not_write)
{
    make("file", S_IFREG);
    make("directory", S_IFDIR);
    become(0, CAPABILITY(CAP_DAC_READ_SEARCH));
    ck_assert_int_eq(may("file", R_OK), 0);
    ck_assert_int_eq(may("directory", R_OK | X_OK), 0);
    ck_assert_int_eq(may("file", R_OK | W_OK), -EACCES);
    ck_assert_int_eq(may("directory", W_OK), -EACCES);
}

TEST(access_goes_by_the_real_user)
{
    make("file", S_IFREG | 0600);
    me.uid = OTHER;
    me.effective = UINT64_MAX;
    ck_assert_int_eq(vfs_access(AT_FDCWD, "file", R_OK, 0), -EACCES);
}

TEST(a_sticky_directory_keeps_others_from_removing)
{
    make("shared", S_IFDIR | 01777);
    become(OTHER, 0);
    make("shared/one", S_IFREG | 0666);
    make("shared/two", S_IFREG | 0666);
    ck_assert_int_eq(vfs_remove(AT_FDCWD, "shared/two", false), 0);
    become(OTHER + 1, 0);
    ck_assert_int_eq(vfs_remove(AT_FDCWD, "shared/one", false), -EPERM);
    become(ME, 0);
    ck_assert_int_eq(vfs_remove(AT_FDCWD, "shared/one", false), 0);
}

TEST(a_set_group_directory_hands_its_group_down)
{
    make_directory("team");
    ck_assert_int_eq(vfs_set_mode(dentry_at("team"), 02777), 0);
    become(OTHER, 0);
    make_directory("team/inner");
    make("team/program", S_IFREG | 02755);
    ck_assert_int_eq(mode_of("team/inner"), 02755);
    ck_assert_int_eq(mode_of("team/program"), 0755);
    ck_assert_int_eq(status_of("team/program").stx_gid, ME);
}

TEST(the_umask_spares_symlinks_and_the_open_that_creates)
{
    fs_context_set_umask(task.fs, 0277);
    make_symlink("link", "file");
    ck_assert_int_eq(mode_of("link"), 0777);
    ck_assert_int_ge(open_path("file", O_RDWR | O_CREAT), 0);
    ck_assert_int_eq(mode_of("file"), 0400);
    ck_assert_int_eq(open_path("file", O_RDONLY | O_TRUNC), -EACCES);
}

TEST(a_write_or_a_new_owner_clears_the_set_id_bits)
{
    make("written", S_IFREG | 06755);
    make("given", S_IFREG | 06755);
    ck_assert_int_eq(write_bytes(open_path("written", O_WRONLY), BYTES("x")), 1);
    ck_assert_int_eq(mode_of("written"), 0755);
    ck_assert_int_eq(vfs_set_owner(dentry_at("given"), OTHER, -1), -EPERM);
    ck_assert_int_eq(vfs_set_owner(dentry_at("given"), -1, OTHER), -EPERM);
    become(0, UINT64_MAX);
    ck_assert_int_eq(vfs_set_owner(dentry_at("given"), OTHER, -1), 0);
    ck_assert_int_eq(mode_of("given"), 0755);
}

TEST(a_writer_may_touch_a_file_but_not_choose_its_times)
{
    static const struct timespec now[] = {{0, UTIME_NOW}, {0, UTIME_NOW}};
    static const struct timespec chosen[] = {{0, UTIME_NOW}, {5, 0}};
    make("file", S_IFREG | 0666);
    become(OTHER, 0);
    ck_assert_int_eq(vfs_set_times(dentry_at("file"), now), 0);
    ck_assert_int_eq(vfs_set_times(dentry_at("file"), chosen), -EPERM);
}
