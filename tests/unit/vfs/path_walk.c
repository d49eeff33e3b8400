/* Resolving a path, as path_resolution(7) and openat2(2) describe it. */
#include "tree.h"

#include <limits.h>
#include <linux/openat2.h>

static void plant(void)
{
    tree_start();
    make_directory("/a");
    make_directory("/a/b");
    make_file("/a/file");
    make_symlink("/deep", "a/b");
    make_symlink("/a/absolute", "/a/file");
    make_symlink("/a/dangling", "missing");
}

FIXTURE(plant, tree_stop)

/* The path of the file that it leads to, or the name of the error. */
static const char *walk_from(int directory, const char *path, uint64_t flags, uint64_t resolve)
{
    static char found[PATH_MAX];
    SCOPED_FILE *file = NULL;
    int error = vfs_open_how(directory, path, &(struct open_how){flags, 0, resolve}, &file);
    if (error)
        return strerrorname_np(-error);
    ck_assert_int_gt(file_describe(file, found, sizeof(found)), 0);
    return found;
}

static const char *walk(const char *path)
{
    return walk_from(AT_FDCWD, path, O_PATH, 0);
}

static const char *walk_unfollowed(const char *path)
{
    return walk_from(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0);
}

static const char *walk_in_a(const char *path, uint64_t resolve)
{
    return walk_from(open_path("/a", O_PATH), path, O_PATH, resolve);
}

TEST(dots_and_slashes_go_nowhere_and_the_root_is_its_own_parent)
{
    ck_assert_str_eq(walk("//a/.//b/./"), "/a/b");
    ck_assert_str_eq(walk("/../../a/../.."), "/");
    ck_assert_str_eq(walk("/a/..."), "ENOENT");
    ck_assert_str_eq(walk(""), "ENOENT");
}

TEST(dot_dot_is_looked_up_and_not_cancelled_in_the_text)
{
    ck_assert_str_eq(walk("/deep/.."), "/a");
    ck_assert_str_eq(walk("/missing/.."), "ENOENT");
    ck_assert_str_eq(walk("/a/file/.."), "ENOTDIR");
    ck_assert_str_eq(walk("/mnt/../a"), "/a");
}

TEST(a_relative_link_starts_in_its_own_directory)
{
    make_symlink("/a/b/up", "../file");
    ck_assert_str_eq(walk("/deep/up"), "/a/file");
    ck_assert_str_eq(walk("/a/absolute"), "/a/file");
}

TEST(a_trailing_slash_demands_a_directory_and_follows_a_link)
{
    make_symlink("/slashed", "a/file/");
    ck_assert_str_eq(walk("/a/file/"), "ENOTDIR");
    ck_assert_str_eq(walk("/a/absolute/"), "ENOTDIR");
    ck_assert_str_eq(walk("/slashed"), "ENOTDIR");
    ck_assert_str_eq(walk_unfollowed("/deep/"), "/a/b");
}

TEST(nofollow_concerns_only_the_last_name)
{
    ck_assert_str_eq(walk_unfollowed("/deep/../dangling"), "/a/dangling");
    ck_assert_int_eq(open_path("/a/absolute", O_RDONLY | O_NOFOLLOW), -ELOOP);
}

TEST(forty_links_are_followed_in_a_whole_path_and_no_more)
{
    char path[256] = "";
    char *end = path;
    make_symlink("/s", ".");
    for (int i = 0; i < 40; i++)
        end = stpcpy(end, "/s");
    ck_assert_str_eq(walk(path), "/");
    stpcpy(end, "/s");
    ck_assert_str_eq(walk(path), "ELOOP");
}

TEST(a_name_has_255_bytes_at_most)
{
    char name[NAME_MAX + 2] = "";
    memset(name, 'n', NAME_MAX);
    ck_assert_str_eq(walk(name), "ENOENT");
    name[NAME_MAX] = 'n';
    ck_assert_str_eq(walk(name), "ENAMETOOLONG");
}

TEST(each_directory_on_the_way_needs_search_permission)
{
    make("/shut", S_IFDIR | 0600);
    ck_assert_str_eq(walk("/shut/"), "/shut");
    ck_assert_str_eq(walk("/shut/."), "EACCES");
    ck_assert_str_eq(walk("/shut/missing"), "EACCES");
    ck_assert_str_eq(walk("/shut/../a"), "EACCES");
}

TEST(the_descriptor_counts_only_for_a_relative_path)
{
    ck_assert_str_eq(walk_from(99, "/a", O_PATH, 0), "/a");
    ck_assert_str_eq(walk_from(99, "a", O_PATH, 0), "EBADF");
    ck_assert_str_eq(walk_from(open_path("/a/file", O_RDONLY), ".", O_PATH, 0), "ENOTDIR");
}

TEST(resolve_beneath_refuses_every_way_out)
{
    ck_assert_str_eq(walk_in_a("b/../file", RESOLVE_BENEATH), "/a/file");
    ck_assert_str_eq(walk_in_a("../a/file", RESOLVE_BENEATH), "EXDEV");
    ck_assert_str_eq(walk_in_a("/a/file", RESOLVE_BENEATH), "EXDEV");
    ck_assert_str_eq(walk_in_a("absolute", RESOLVE_BENEATH), "EXDEV");
}

TEST(resolve_in_root_makes_the_directory_the_root)
{
    ck_assert_str_eq(walk_in_a("/file", RESOLVE_IN_ROOT), "/a/file");
    ck_assert_str_eq(walk_in_a("../../b", RESOLVE_IN_ROOT), "/a/b");
    ck_assert_str_eq(walk_in_a("absolute", RESOLVE_IN_ROOT), "ENOENT");
}

TEST(resolve_can_forbid_links_and_mounts_anywhere_on_the_way)
{
    ck_assert_str_eq(walk_in_a("/deep/..", RESOLVE_NO_SYMLINKS), "ELOOP");
    ck_assert_str_eq(walk_in_a("../mnt/..", RESOLVE_NO_XDEV), "EXDEV");
    ck_assert_str_eq(walk_in_a("../deep", RESOLVE_NO_XDEV), "/a/b");
}

TEST(creating_follows_a_dangling_link_unless_it_is_exclusive)
{
    ck_assert_int_eq(open_path("/a/dangling", O_WRONLY | O_CREAT | O_EXCL), -EEXIST);
    ck_assert_int_ge(open_path("/a/dangling", O_WRONLY | O_CREAT), 0);
    ck_assert_str_eq(walk("/a/missing"), "/a/missing");
    ck_assert_int_eq(open_path("/a/new/", O_WRONLY | O_CREAT), -EISDIR);
}

TEST(neither_dot_dot_nor_a_link_leaves_a_changed_root)
{
    become(0, CAPABILITY(CAP_SYS_CHROOT));
    ck_assert_int_eq(vfs_change_root(file_at(open_path("/a", O_PATH))->dentry), 0);
    ck_assert_str_eq(walk("/../file"), "/file");
    ck_assert_str_eq(walk("/absolute"), "ENOENT");
}

TEST(an_absolute_link_crosses_from_another_mount_to_the_root)
{
    make_symlink("/mnt/out", "/a");
    ck_assert_str_eq(walk_from(open_path("/mnt", O_PATH), "out", O_PATH, RESOLVE_NO_XDEV), "EXDEV");
}
