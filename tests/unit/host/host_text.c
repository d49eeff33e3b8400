/* A guest's text stays text in a terminal, a shell and JSON. */
#include "host/support.h"
#include "tests/unit/unit.h"

TEST(terminal_controls_are_escaped_and_letters_are_not)
{
    ck_assert_str_eq(text_escape("\033[2J\r\n\t\177"), "\\x1b[2J\\x0d\\n\\t\\x7f");
    ck_assert_str_eq(text_escape("\xc2\x9b"), "\\xc2\\x9b");
    ck_assert_str_eq(text_escape("é 日本 😀"), "é 日本 😀");
}

TEST(characters_that_reorder_a_line_are_escaped)
{
    ck_assert_str_eq(text_escape("\xe2\x80\xae\xe2\x80\xac"), "\\xe2\\x80\\xae\\xe2\\x80\\xac");
    ck_assert_str_eq(text_escape("\xe2\x81\xa6\xe2\x81\xa9"), "\\xe2\\x81\\xa6\\xe2\\x81\\xa9");
    ck_assert_str_eq(text_escape("\xd8\x9c"), "\\xd8\\x9c");
}

/* RFC 3629: an overlong form, a surrogate, a value past U+10FFFF, and a character cut short. */
TEST(what_is_not_utf8_is_escaped_byte_by_byte)
{
    ck_assert_str_eq(text_escape("\xc0\xaf"), "\\xc0\\xaf");
    ck_assert_str_eq(text_escape("\xed\xa0\x80"), "\\xed\\xa0\\x80");
    ck_assert_str_eq(text_escape("\xf4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80");
    ck_assert_str_eq(text_escape("\xe6\x97z\xe6"), "\\xe6\\x97z\\xe6");
}

TEST(a_json_string_cannot_be_ended_from_inside)
{
    ck_assert_str_eq(text_json(""), "\"\"");
    ck_assert_str_eq(text_json("\\\""), "\"\\\\\\\"\"");
    ck_assert_str_eq(text_json("\1é\xff"), "\"\\u0001é\\ufffd\"");
}

TEST(a_shell_word_is_quoted_only_if_it_must_be)
{
    ck_assert_str_eq(text_quote("a.test:80/b_c"), "a.test:80/b_c");
    ck_assert_str_eq(text_quote(""), "''");
    ck_assert_str_eq(text_quote("it's"), "'it'\\''s'");
    for (const char *special = " \n|&;<>()$`\\\"*?[#~!{"; *special; special++)
        ck_assert_str_eq(text_quote(text_format("%c", *special)), text_format("'%c'", *special));
}

TEST(a_size_changes_its_unit_at_1024)
{
    ck_assert_str_eq(text_size(1023), "1023 B");
    ck_assert_str_eq(text_size(KIB), "1.0 KiB");
    ck_assert_str_eq(text_size(MIB + MIB / 2), "1.5 MiB");
    ck_assert_str_eq(text_size(2 * MIB * GIB), "2048.0 TiB");
}

TEST(a_slip_gets_the_nearest_word_and_nonsense_gets_none)
{
    struct strings words = strings_split("unmask mask allow add-host", ' ');
    ck_assert_pstr_eq(text_suggest("maks", &words), "mask");
    ck_assert_pstr_eq(text_suggest("ADD_HOST", &words), "add-host");
    ck_assert_pstr_eq(text_suggest("allowlisted", &words), "allow");
    ck_assert_pstr_eq(text_suggest("zebra", &words), NULL);
}
