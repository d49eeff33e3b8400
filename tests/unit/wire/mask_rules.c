/* Mask patterns and stand-ins, as include/wire/mask.h describes them. */
#include "tests/unit/unit.h"
#include "wire/mask.h"

static const char *stripped(const char *text)
{
    static char copy[512];
    size_t length = stpcpy(copy, text) - copy;
    copy[mask_strip_credentials(copy, length)] = '\0';
    return copy;
}

TEST(a_pattern_with_no_slash_matches_the_last_name_at_any_depth)
{
    ck_assert(mask_pattern_matches(".env", ".env"));
    ck_assert(mask_pattern_matches(".env", "a/b/.env"));
    ck_assert(!mask_pattern_matches(".env", ".env/bin"));
    ck_assert(!mask_pattern_matches(".env", "a.env"));
    ck_assert(!mask_pattern_matches(".env", ".envoy"));
}

TEST(a_pattern_with_a_slash_matches_the_whole_path)
{
    ck_assert(mask_pattern_matches("/key", "key"));
    ck_assert(!mask_pattern_matches("/key", "a/key"));
    ck_assert(mask_pattern_matches("a/key", "a/key"));
    ck_assert(!mask_pattern_matches("a/key", "b/a/key"));
    ck_assert(!mask_pattern_matches("a/key", "a"));
    ck_assert(!mask_pattern_matches("a/key", "a/key/b"));
}

TEST(a_star_takes_a_leading_dot_but_no_slash)
{
    ck_assert(mask_pattern_matches("*.pem", ".hidden.pem"));
    ck_assert(mask_pattern_matches("a/*", "a/.b"));
    ck_assert(!mask_pattern_matches("a/*", "a/b/c"));
    ck_assert(!mask_pattern_matches("a/**c", "a/b/c"));
}

TEST(two_stars_stand_for_any_number_of_names)
{
    ck_assert(mask_pattern_matches("a/**/z", "a/z"));
    ck_assert(mask_pattern_matches("a/**/z", "a/b/c/z"));
    ck_assert(mask_pattern_matches("a/**", "a/b/c"));
    ck_assert(!mask_pattern_matches("a/**", "ab/c"));
}

TEST(a_false_start_after_two_stars_is_tried_again)
{
    ck_assert(mask_pattern_matches("**/a/b", "a/a/b"));
    ck_assert(mask_pattern_matches("**/a/b", "a/b/a/b"));
    ck_assert(mask_pattern_matches("**/a/**/b/c", "x/a/b/b/c"));
    ck_assert(!mask_pattern_matches("**/a/b", "a/x/b"));
}

TEST(a_pattern_may_start_with_any_special_character)
{
    ck_assert(mask_pattern_matches("?ey", "key"));
    ck_assert(mask_pattern_matches("[jk]ey", "key"));
    ck_assert(mask_pattern_matches("\\[id]", "[id]"));
    ck_assert(!mask_pattern_matches("\\*", "key"));
}

TEST(npm_credentials_go_and_the_registry_stays)
{
    ck_assert_str_eq(stripped("registry=https://r.test/\n//r.test/:_authToken=a\n_auth = b\n"
                              "//r.test/?v=1/:_password=c\nkey=d\n//r.test/:key=e\nfund=false"),
                     "registry=https://r.test/\nfund=false");
}

TEST(git_credentials_go_in_any_case_and_after_a_section)
{
    ck_assert_str_eq(stripped("[http]\n\tExtraHeader\t= AUTHORIZATION: a\r\n"
                              "[credential] helper = store\n[user]\n\tsigningkey = ABCD\n"),
                     "[http]\n[user]\n\tsigningkey = ABCD\n");
}

TEST(a_continued_credential_goes_whole)
{
    ck_assert_str_eq(stripped("password = ab\\\ncd\nname = x\n"), "name = x\n");
    ck_assert_str_eq(stripped("password = ab\\\r\ncd\r\nname = x\r\n"), "name = x\r\n");
}

TEST(a_url_loses_its_user_unless_that_is_an_ssh_login)
{
    ck_assert_str_eq(stripped("url = https://abc@h.test/r"), "url = https://h.test/r");
    ck_assert_str_eq(stripped("url = HTTP://me:p@ss@h.test"), "url = HTTP://h.test");
    ck_assert_str_eq(stripped("url = ftp://me:abc@h.test"), "url = ftp://h.test");
    ck_assert_str_eq(stripped("url = ssh://git@h.test/r"), "url = ssh://git@h.test/r");
    ck_assert_str_eq(stripped("url = https://h.test/@scope"), "url = https://h.test/@scope");
}

TEST(a_private_key_is_told_from_a_certificate)
{
    ck_assert(mask_holds_private_key(BYTES("-----BEGIN PRIVATE KEY-----")));
    ck_assert(mask_holds_private_key(BYTES("Bag\0\n-----BEGIN OPENSSH PRIVATE KEY-----")));
    ck_assert(!mask_holds_private_key(BYTES("-----BEGIN CERTIFICATE-----")));
    ck_assert(!mask_holds_private_key(BYTES("-----BEGIN PUBLIC KEY-----")));
}
