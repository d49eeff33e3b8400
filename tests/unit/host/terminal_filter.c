/* What of a guest's output reaches the terminal, and what undoes it at the end. */
#include "sentry/helpers/terminal/filter.h"
#include "tests/unit/unit.h"

#define OSC ESC "]"
#define DCS ESC "P"
#define BAD "\xef\xbf\xbd"

static struct filter filter;
static char shown[FILTER_REPLY_MAX];

/* Gives the filter the text in pieces of this size. */
static const char *run_in_pieces(uint32_t flags, const char *text, size_t piece)
{
    char *end = shown;
    size_t left = strlen(text);
    do {
        size_t length = MIN(left, piece);
        filter_run(&filter, flags, (const uint8_t *)text, length);
        end = mempcpy(end, filter.shown, filter.reply.length);
        text += length;
        left -= length;
    } while (left);
    *end = '\0';
    return shown;
}

static const char *run(uint32_t flags, const char *text)
{
    return run_in_pieces(flags, text, FILTER_REQUEST_MAX);
}

static void check_in_any_pieces(uint32_t flags, const char *text, const char *expected)
{
    for (size_t piece = 1; piece <= strlen(text); piece++) {
        memset(&filter, 0, sizeof(filter));
        ck_assert_str_eq(run_in_pieces(flags | FILTER_LISTENING, text, piece), expected);
    }
}

static const char *const passed[] = {
    "plain\a\b\t\r\n",
    "Ý ě ✓ 🙂", /* their later bytes look like C1 controls */
    CSI "1;38;2;1;2;3m" CSI "4:3m" CSI "58:2::1:2:3m" CSI "m",
    CSI "?1049h" CSI "H" CSI "2J" CSI "3J" CSI "5;20r" CSI "3L" CSI "2S" CSI "T" CSI "80b",
    ESC "7" ESC "8" ESC "M" ESC "(0" ESC "(B" ESC "=" ESC "c\016\017",
    CSI "?1000;1006h" CSI "?2004h" CSI "?2026l" CSI ">4;2m" CSI ">1u" CSI "<u" CSI "2 q",
    CSI "c" CSI ">c" CSI ">q" CSI "6n" CSI "?u" CSI "18t" CSI "?2026$p" DCS "$q q" ST,
    OSC "11;?\a" OSC "4;1;?" ST OSC "12;#ff0000\a" OSC "112\a",
    OSC "8;id=1;https://example.com/a?b" ST "link" OSC "8;;" ST,
    CSI "22;0;0t" OSC "0;✳ title\a" CSI "23;0;0t",
};

LOOP_TEST(what_a_full_screen_program_needs_passes, ARRAY_SIZE(passed))
{
    check_in_any_pieces(0, passed[_i], passed[_i]);
}
END_TEST

static const char *const dropped[] = {
    /* The clipboard, in each spelling. */
    OSC "52;c;?\a",
    OSC "52;c;aGk=" ST,
    OSC "052;c;?\a",
    OSC "5\n2;c;?\a",
    ESC "\177]52;c;?\a",
    "\23552;c;?\234",
    "\302\23552;c;?\302\234",
    OSC "5522;type=read;" ST,
    /* Passing through tmux and screen. */
    DCS "tmux;" ESC OSC "52;c;?\a" ST,
    DCS "tmux;" ESC ESC ESC OSC "52;c;?" ESC ST ST,
    DCS OSC "52;c;?\a" ST,
    DCS "1000p%output" ST,
    ESC "kname" ST,
    /* The window, and reports that repeat what a guest chose or what the screen holds. */
    CSI "21t" CSI "20t" CSI "021t" CSI "8;1;1t" CSI "3;0;0t" CSI "2t" CSI "?3h" CSI "23;0t",
    "\23321t",
    CSI "1;1;1;1;1;1*y",
    DCS "$qtouch x\n" ST DCS "+q544e" ST,
    OSC "4;touch x;?\a" OSC "50;?\a" OSC "10;?;x\a",
    "\005" ESC "Z" CSI "1;1;1;1;1T",
    /* Files, programs and notifications. */
    OSC "1337;File=name=eA==:eA==\a" OSC "5113;ac=send" ST ESC "_Gt=f;L2V0Yw==" ST,
    OSC "9;hi\a" OSC "99;;hi" ST OSC "777;notify;a;b\a" OSC "7;file:///tmp\a" OSC "633;E;ls\a",
    OSC "8;;file:///etc/passwd" ST OSC "8;;ssh://host" ST,
    CSI "5i" CSI "0i" DCS "0;1|17/6c73" ST ESC "^a" ST ESC "Xa" ST,
    /* What would change how later bytes are read, or lock the terminal. */
    ESC "%@" ESC " G" CSI "?2l" CSI "?38h" CSI "2h" CSI "12l" CSI "61\"p" ESC "l",
    /* Malformed. */
    CSI "1?m" CSI "1 2m" CSI "1:2H" CSI "2147483647b" CSI "1|",
    OSC "0;cancelled\030" CSI "1\032",
};

LOOP_TEST(what_reaches_past_the_window_is_dropped, ARRAY_SIZE(dropped))
{
    char text[KIB];
    snprintf(text, sizeof(text), "<%s>", dropped[_i]);
    check_in_any_pieces(0, text, "<>");
}
END_TEST

static const char *const rewritten[][2] = {
    {"\23331m", CSI "31m"},
    {CSI "3\n1m", "\n" CSI "31m"},
    {CSI "?25;3;1049h", CSI "?25;1049h"},
    {OSC "2;a\r\tb\a", CSI "22;0t" OSC "2;ab\a"},
    {OSC "52;c;" CSI "1mshown", CSI "1mshown"},
    {"\220binary\nnext", "\nnext"},
    {"\340\200\233[1m\355\240\200", BAD "[1m" BAD},
    {"a\377b\342\234x\205", "a" BAD "b" BAD "x" BAD},
    {OSC "8;;http://a" ST OSC "8;;file:///" ST, OSC "8;;http://a" ST OSC "8;;" ST},
};

LOOP_TEST(odd_input_is_written_anew, ARRAY_SIZE(rewritten))
{
    check_in_any_pieces(0, rewritten[_i][0], rewritten[_i][1]);
}
END_TEST

TEST(an_eight_bit_terminal_gets_no_c1_control_inside_a_character)
{
    check_in_any_pieces(FILTER_EIGHT_BIT, "\351\303\23552;c;?\a.", "\351\303.");
}
END_TEST

TEST(the_clipboard_is_written_if_allowed_and_never_read)
{
    check_in_any_pieces(FILTER_CLIPBOARD, OSC "52;c;aGk=\a", OSC "52;c;aGk=\a");
    check_in_any_pieces(FILTER_CLIPBOARD, OSC "52;c;?\a" OSC "52;;aGk=;?\a" OSC "52;?\a", "");
    run(0, OSC "52;c;aGk=\a");
    ck_assert(filter.reply.flags & FILTER_CLIPBOARD_REFUSED);
}
END_TEST

TEST(a_string_is_bounded_and_is_never_shown_in_part)
{
    static char text[FILTER_CLIPBOARD_MAX + KIB];
    for (size_t length = FILTER_CLIPBOARD_MAX; length < sizeof(text); length += KIB / 2) {
        char *data = stpcpy(text, OSC "52;c;");
        memset(data, 'A', length);
        ck_assert_str_eq(run(FILTER_CLIPBOARD, text), "");
        ck_assert(filter.reply.flags & FILTER_UNFINISHED);
        ck_assert_uint_eq(strlen(run(FILTER_CLIPBOARD, "\a")),
                          length == FILTER_CLIPBOARD_MAX ? strlen(text) + 1 : 0);
    }
}
END_TEST

TEST(queries_wait_until_the_guest_listens)
{
    ck_assert_str_eq(run(0, "a" CSI "6n" STATUS_QUERY "b"), "ab");
    ck_assert_uint_eq(filter.reply.flags, 0);
    ck_assert_str_eq(run(FILTER_LISTENING, ""), CSI "6n" STATUS_QUERY);
    ck_assert_uint_eq(filter.reply.flags, FILTER_PROMPTS);
    ck_assert_uint_eq(filter.reply.status_queries, 1);
}
END_TEST

static const char *const undone[][2] = {
    {CSI "31mred" CSI "0m" CSI "?1049h" CSI "?25l" CSI ">1u" CSI "<u" CSI "?25h" CSI "?1049l",
     CSI "0m"},
    {CSI "31mred" CSI "m" CSI "?25l" CSI "?25h", ""},
    {CSI "8m", CSI "0m"},
    {CSI "8m" ESC "7" CSI "m" ESC "8", CSI "0m" CSI "J"},
    {CSI "8m" CSI "?1049h" CSI "m", CSI "?1049l" CSI "0m"},
    {CSI "?7l" CSI "?2026h", CSI "?2026l" CSI "?7h"},
    {ESC "(0\016", ESC "(B\017"},
    {CSI "1;2r", ESC "7" CSI "r" ESC "8" CSI "J"},
    {OSC "10;black\a" OSC "4;7;#000\a", OSC "104" ST OSC "110" ST},
    {CSI ">1u" CSI "?1047h" CSI ">1u" CSI ">3u", CSI "<2u" CSI "?1047l" CSI "<1u"},
    {CSI "?1003;1004;2004h", CSI "?1003l" CSI "?1004l" CSI "?2004l"},
    {OSC "0;title\a" CSI "23;0t", CSI "23;0t"},
    {OSC "0;never ended", ""},
};

LOOP_TEST(what_is_left_changed_is_undone, ARRAY_SIZE(undone))
{
    run(0, undone[_i][0]);
    ck_assert_str_eq(run(FILTER_END | FILTER_SUMMARY, ""), undone[_i][1]);
}
END_TEST
