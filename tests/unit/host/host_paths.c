/* Host paths as text. */
#include "host/support.h"
#include "tests/unit/unit.h"

TEST(an_absolute_path_has_no_dots_and_never_climbs_above_the_root)
{
    ck_assert_str_eq(path_absolute("b//./c/../d/", "/a"), "/a/b/d");
    ck_assert_str_eq(path_absolute("/b/.../..c", "/a"), "/b/.../..c");
    ck_assert_str_eq(path_absolute("../../../b", "/a"), "/b");
    ck_assert_str_eq(path_absolute("..", "/a"), "/");
}

TEST(a_tilde_is_home_only_as_the_whole_first_name)
{
    setenv("HOME", "/nonexistent/me", true);
    ck_assert_str_eq(path_absolute("~", "/a"), "/nonexistent/me");
    ck_assert_str_eq(path_absolute("~/b", "/a"), "/nonexistent/me/b");
    ck_assert_str_eq(path_absolute("~b", "/a"), "/a/~b");
    ck_assert_str_eq(path_absolute("b/~", "/a"), "/a/b/~");
}

/* The XDG Base Directory Specification says to ignore it. */
TEST(a_relative_base_directory_is_ignored)
{
    setenv("HOME", "/nonexistent/me", true);
    setenv("XDG_STATE_HOME", "state", true);
    ck_assert_str_eq(path_base_directory("XDG_STATE_HOME", ".s"), "/nonexistent/me/.s");
    setenv("XDG_STATE_HOME", "/state/", true);
    ck_assert_str_eq(path_base_directory("XDG_STATE_HOME", ".s"), "/state");
}

TEST(within_goes_by_whole_names)
{
    ck_assert(path_is_within("/a/b", "/a"));
    ck_assert(path_is_within("/a", "/a"));
    ck_assert(path_is_within("/a", "/"));
    ck_assert(!path_is_within("/ab", "/a"));
    ck_assert(!path_is_within("/a", "/a/b"));
}

TEST(the_root_is_its_own_parent_and_joins_with_one_slash)
{
    ck_assert_str_eq(path_parent("/a/b"), "/a");
    ck_assert_str_eq(path_parent("/a"), "/");
    ck_assert_str_eq(path_parent("/"), "/");
    ck_assert_str_eq(path_parent("a"), ".");
    ck_assert_str_eq(path_join("/", "a"), "/a");
}
