/* The normal form of a request's path (RFC 3986, 5.2.4 and 6.2.2), and the patterns for it. */
#include "netstack/rules/path.h"
#include "tests/unit/unit.h"
#include "wire/proxy_rules.h"

static const char *normal(const char *path)
{
    static char text[PROXY_PATH_MAX];
    return proxy_path_normalize(path, strlen(path), text) == 0 ? text : "refused";
}

TEST(dot_segments_are_resolved_and_empty_ones_are_kept)
{
    ck_assert_str_eq(normal("/a/b/c/./../../g"), "/a/g");
    ck_assert_str_eq(normal("/../../g"), "/g");
    ck_assert_str_eq(normal("/a/b/.."), "/a/");
    ck_assert_str_eq(normal("/a//../b"), "/a/b");
    ck_assert_str_eq(normal("/g./..g//..."), "/g./..g//...");
}

TEST(only_escapes_of_unreserved_characters_are_decoded)
{
    ck_assert_str_eq(normal("/%61%7e%2f%3f%25"), "/a~%2F%3F%25");
    ck_assert_str_eq(normal("/a/%2e%2E/b"), "/b");
    ck_assert_str_eq(normal("/é"), "/%C3%A9");
}

TEST(a_dot_segment_that_only_some_servers_would_see_is_refused)
{
    static const char *const paths[] = {"/a/..%2fb",     "/a/..;x/b", "/a/..%5cb",
                                        "/a/%252e%252e", "/a/..%00/", "/a/%25%32%65./b"};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        ck_assert_str_eq(normal(paths[i]), "refused");
}

TEST(a_malformed_path_is_refused)
{
    static const char *const paths[] = {"",     "a",    "/%",    "/%4", "/%4g",
                                        "/%00", "/a b", "/a\\b", "/#"};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        ck_assert_str_eq(normal(paths[i]), "refused");
}

TEST(a_path_that_grows_too_long_by_escaping_is_refused)
{
    char path[PROXY_PATH_MAX / 2] = "/";
    memset(path + 1, 0xff, sizeof(path) - 2);
    ck_assert_str_eq(normal(path), "refused");
}

TEST(a_star_takes_any_run_and_the_rest_must_match_to_the_end)
{
    ck_assert(path_matches("/a/*", "/a/", false));
    ck_assert(path_matches("/*.tgz", "/a.tgz/b.t.tgz", false));
    ck_assert(path_matches("/*aab", "/aaab", false));
    ck_assert(!path_matches("/*.tgz", "/a.tgz/b", false));
    ck_assert(!path_matches("/a", "/A", false));
    ck_assert(!path_matches("/a", "/*", false));
}

TEST(a_deny_pattern_covers_every_spelling_of_a_directory)
{
    static const char *const paths[] = {"/a/b",     "/a//b/c",  "/a/B/c",
                                        "/a/b%2Fc", "/a/b;x/c", "/a/%2562/c"};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        ck_assert_msg(path_may_match("/a/b/*", paths[i]), "%s", paths[i]);
    ck_assert(!path_may_match("/a/b/*", "/a/bc"));
}
