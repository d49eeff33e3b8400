/* What a pty makes of keys and of output, as termios(3) describes it and Linux's N_TTY does it. */
#include "tree.h"
#include "vfs/tty/terminal.h"

#include <signal.h>

#define RUB_OUT "\b \b"

enum {
    MASTER,
    SLAVE
};

static struct termios2 *modes;

static struct file *blank_file(void)
{
    static const struct file_operations none;
    struct file *file;
    int flags = O_RDWR | O_NONBLOCK | O_NOCTTY;
    ck_assert_int_eq(file_create_anonymous(&none, NULL, flags, S_IFCHR | 0600, 1, &file), 0);
    return file_at(install(file));
}

static void start(void)
{
    tree_start();
    ck_assert_int_eq(terminal_open_master(blank_file()), 0);
    struct terminal *terminal = file_at(MASTER)->object;
    terminal->locked = false;
    ck_assert_int_eq(terminal_open_slave(blank_file(), terminal->number), 0);
    terminal->foreground = 1;
    modes = &terminal->modes;
}

FIXTURE(start, tree_stop)

/* These three return what appears on the screen. */
static const char *send_to(int end, const char *text)
{
    ck_assert_int_eq(write_bytes(end, text, strlen(text)), strlen(text));
    return file_poll(file_at(MASTER)) & POLLIN ? read_text(MASTER) : "";
}

static const char *type(const char *keys)
{
    return send_to(MASTER, keys);
}

static const char *print(const char *text)
{
    return send_to(SLAVE, text);
}

static const char *input(void)
{
    return read_text(SLAVE);
}

TEST(a_read_waits_for_a_whole_line_and_takes_only_one)
{
    ck_assert_str_eq(type("one"), "one");
    ck_assert_str_eq(input(), "EAGAIN");
    ck_assert_str_eq(type("\rtwo\n"), "\r\ntwo\r\n");
    ck_assert_str_eq(input(), "one\n");
    ck_assert_str_eq(input(), "two\n");
}

TEST(end_of_file_sends_the_line_and_is_an_end_only_at_its_start)
{
    ck_assert_str_eq(type("ab\4\4"), "ab");
    ck_assert_int_eq(read_bytes(SLAVE, (char[2]){0}, 2), 2);
    ck_assert_str_eq(input(), "");
    ck_assert_str_eq(input(), "EAGAIN");
}

TEST(erasing_stops_at_the_start_of_the_line)
{
    ck_assert_str_eq(type("a\nb\177\177c\n"), "a\r\nb" RUB_OUT "c\r\n");
    ck_assert_str_eq(input(), "a\n");
    ck_assert_str_eq(input(), "c\n");
}

TEST(an_erased_control_character_was_two_columns_wide)
{
    ck_assert_str_eq(type("\1\177"), "^A" RUB_OUT RUB_OUT);
}

TEST(an_erased_tab_goes_back_to_where_it_began_after_the_prompt)
{
    print("$ ");
    ck_assert_str_eq(type("a\t\177"), "a\t\b\b\b\b\b");
    ck_assert_str_eq(type("\tbc\t\177"), "\tbc\t\b\b\b\b\b\b");
}

TEST(erasing_takes_a_whole_utf8_character_only_with_iutf8)
{
    type("a\xc3\xa9\177\n");
    ck_assert_str_eq(input(), "a\xc3\n");
    modes->c_iflag |= IUTF8;
    ck_assert_str_eq(type("a\xc3\xa9\177\n"), "a\xc3\xa9" RUB_OUT "\r\n");
    ck_assert_str_eq(input(), "a\n");
}

TEST(erasing_a_word_takes_the_blanks_after_it_and_stops_at_punctuation)
{
    type("cd a/b_1  \27\n");
    ck_assert_str_eq(input(), "cd a/\n");
}

TEST(killing_a_line_rubs_it_out_only_with_echoke)
{
    ck_assert_str_eq(type("ab\25"), "ab" RUB_OUT RUB_OUT);
    modes->c_lflag &= ~ECHOKE;
    ck_assert_str_eq(type("ab\25\n"), "ab^U\r\n\r\n");
    ck_assert_str_eq(input(), "\n");
}

TEST(literal_next_takes_the_meaning_from_one_key)
{
    type("\26\3\26\177\26\rx\177\n");
    ck_assert_int_eq(task.last_signal, 0);
    ck_assert_str_eq(input(), "\3\177\r\n");
}

TEST(reprint_shows_only_the_unfinished_line)
{
    type("one\ntw");
    ck_assert_str_eq(type("\22"), "^R\r\ntw");
}

TEST(a_signal_key_discards_the_input_unless_noflsh_is_set)
{
    type("one\ntw");
    ck_assert_str_eq(type("\3"), "^C");
    ck_assert_int_eq(task.last_signal, SIGINT);
    ck_assert_str_eq(input(), "EAGAIN");
    modes->c_lflag |= NOFLSH;
    type("a\32b\n");
    ck_assert_int_eq(task.last_signal, SIGTSTP);
    ck_assert_str_eq(input(), "ab\n");
}

TEST(a_key_that_is_switched_off_is_data)
{
    modes->c_lflag &= ~(ISIG | IEXTEN);
    modes->c_cc[VERASE] = 0;
    write_bytes(MASTER, BYTES("a\0\3\27\26\n"));
    ck_assert_int_eq(read_bytes(SLAVE, (char[16]){0}, 16), 6);
    ck_assert_int_eq(task.last_signal, 0);
}

TEST(a_password_prompt_echoes_only_the_newline)
{
    modes->c_lflag = (modes->c_lflag & ~ECHO) | ECHONL;
    ck_assert_str_eq(type("ab\177\27cd\25ok\n"), "\r\n");
    ck_assert_str_eq(input(), "ok\n");
}

TEST(a_line_that_is_too_long_is_cut_and_can_still_be_ended)
{
    char keys[5000] = "";
    memset(keys, 'x', sizeof(keys) - 1);
    modes->c_lflag &= ~ECHO;
    type(keys);
    type("\n");
    const char *line = input();
    ck_assert_uint_eq(strlen(line), 4096);
    ck_assert_str_eq(line + 4094, "x\n");
}

TEST(raw_input_beyond_the_buffer_waits_and_is_not_lost)
{
    char keys[6000] = "";
    memset(keys, 'x', sizeof(keys) - 1);
    modes->c_lflag = 0;
    type(keys);
    size_t first = strlen(input());
    ck_assert_uint_eq(first + strlen(input()), sizeof(keys) - 1);
}

TEST(raw_input_is_ready_at_vmin_bytes_and_with_none_a_read_returns_at_once)
{
    modes->c_lflag = 0;
    modes->c_cc[VMIN] = 2;
    type("a");
    ck_assert(!(file_poll(file_at(SLAVE)) & POLLIN));
    type("\177");
    ck_assert(file_poll(file_at(SLAVE)) & POLLIN);
    ck_assert_str_eq(input(), "a\177");
    modes->c_cc[VMIN] = 0;
    ck_assert_str_eq(input(), "");
}

TEST(a_line_end_is_translated_only_once)
{
    modes->c_lflag = 0;
    modes->c_iflag = ICRNL | INLCR;
    type("\r\n");
    ck_assert_str_eq(input(), "\n\r");
    modes->c_iflag |= IGNCR;
    type("\r\n");
    ck_assert_str_eq(input(), "\r");
}

TEST(stopped_output_holds_back_writers_and_echo)
{
    ck_assert_str_eq(type("\23a"), "");
    ck_assert_int_eq(write_bytes(SLAVE, BYTES("x")), -EAGAIN);
    ck_assert_str_eq(type("\21\n"), "a\r\n");
    ck_assert_str_eq(input(), "a\n");
}

TEST(output_processing_follows_the_column_and_needs_opost)
{
    modes->c_oflag |= XTABS | ONOCR;
    ck_assert_str_eq(print("\rabc\b\tx\r\n\t"), "abc\b      x\r\r\n        ");
    modes->c_oflag &= ~OPOST;
    ck_assert_str_eq(print("\t\n"), "\t\n");
}

TEST(the_master_reads_the_last_output_before_its_error)
{
    write_bytes(SLAVE, BYTES("bye"));
    descriptor_close(SLAVE);
    ck_assert_str_eq(read_text(MASTER), "bye");
    ck_assert_str_eq(read_text(MASTER), "EIO");
}

TEST(after_a_hangup_the_slave_reads_the_end_and_cannot_write)
{
    type("unread\n");
    descriptor_close(MASTER);
    ck_assert_str_eq(input(), "");
    ck_assert_int_eq(write_bytes(SLAVE, BYTES("x")), -EIO);
}

TEST(stopped_output_starts_again_at_a_signal_key_or_with_ixany_at_any)
{
    ck_assert_str_eq(type("\23\3"), "^C");
    modes->c_iflag |= IXANY;
    ck_assert_str_eq(type("\23a"), "a");
}

TEST(with_a_timeout_one_byte_makes_raw_input_ready)
{
    modes->c_lflag = 0;
    modes->c_cc[VMIN] = 5;
    modes->c_cc[VTIME] = 1;
    type("a");
    ck_assert(file_poll(file_at(SLAVE)) & POLLIN);
}
