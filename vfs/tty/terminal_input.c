/*
 * From the master to the slave: input translation, signal keys and line editing.
 *
 * The line buffer keeps one byte spare, so that a full line can still be ended or edited. An
 * end-of-file key is stored as a NUL that ends a line.
 */
#include "terminal.h"

#include <signal.h>

#define TAB_WIDTH 8

enum erase_kind {
    ERASE_CHARACTER,
    ERASE_WORD,
    ERASE_LINE,
};

static bool has_input(const struct terminal *terminal, tcflag_t flag)
{
    return terminal->modes.c_iflag & flag;
}

/* A key that is set to NUL is off. */
static bool is_key(const struct terminal *terminal, unsigned char byte, int key)
{
    return byte != 0 && byte == terminal->modes.c_cc[key];
}

static unsigned char line_byte(const struct terminal *terminal, size_t position)
{
    return terminal->line.bytes[position % TERMINAL_LINE_BYTES];
}

static void line_store(struct terminal_line *line, unsigned char byte, bool ends_line)
{
    line->bytes[line->head % TERMINAL_LINE_BYTES] = byte;
    line->ends_line[line->head % TERMINAL_LINE_BYTES] = ends_line;
    line->head++;
    if (ends_line)
        line->finished = line->head;
}

static void echo_text(struct terminal *terminal, const char *text)
{
    while (*text)
        terminal_echo(terminal, *text++);
}

/* Echoes a control character as ^X, if the modes ask for that. */
static void echo_visibly(struct terminal *terminal, unsigned char byte)
{
    if (terminal_has_local(terminal, ECHOCTL) && terminal_is_control(byte) && byte != '\t') {
        terminal_echo(terminal, '^');
        byte ^= 0100;
    }
    terminal_echo(terminal, byte);
}

static void finish_erasing(struct terminal *terminal)
{
    if (terminal->line.erasing)
        terminal_echo(terminal, '/');
    terminal->line.erasing = false;
}

static void store_and_echo(struct terminal *terminal, unsigned char byte, bool ends_line)
{
    struct terminal_line *line = &terminal->line;
    if (terminal_has_local(terminal, ECHO)) {
        finish_erasing(terminal);
        if (line->head == line->finished)
            terminal->line_column = terminal->column;
        echo_visibly(terminal, byte);
    }
    if (byte == 0xff && has_input(terminal, PARMRK) &&
        line->head - line->tail < TERMINAL_LINE_BYTES - 1)
        line_store(line, byte, false);
    line_store(line, byte, ends_line);
}

/* The width of an erased tab depends on what stands between it and the tab or prompt before it. */
static void rub_out_tab(struct terminal *terminal)
{
    unsigned width = 0;
    size_t position = terminal->line.head;
    for (; position > terminal->line.finished; position--) {
        unsigned char byte = line_byte(terminal, position - 1);
        if (byte == '\t')
            break;
        if (terminal_is_control(byte))
            width += terminal_has_local(terminal, ECHOCTL) ? 2 : 0;
        else
            width += !terminal_is_continuation(terminal, byte);
    }
    if (position == terminal->line.finished)
        width += terminal->line_column;
    for (unsigned i = width % TAB_WIDTH; i < TAB_WIDTH; i++)
        terminal_echo(terminal, '\b');
}

/* Shows that the character from the line's head up to end is gone. */
static void echo_erased(struct terminal *terminal, size_t end, enum erase_kind kind)
{
    unsigned char byte = line_byte(terminal, terminal->line.head);
    if (terminal_has_local(terminal, ECHOPRT)) {
        if (!terminal->line.erasing)
            terminal_echo(terminal, '\\');
        terminal->line.erasing = true;
        for (size_t position = terminal->line.head; position < end; position++)
            echo_visibly(terminal, line_byte(terminal, position));
    } else if (kind == ERASE_CHARACTER && !terminal_has_local(terminal, ECHOE)) {
        echo_visibly(terminal, terminal->modes.c_cc[VERASE]);
    } else if (byte == '\t') {
        rub_out_tab(terminal);
    } else if (!terminal_is_control(byte)) {
        echo_text(terminal, "\b \b");
    } else if (terminal_has_local(terminal, ECHOCTL)) {
        echo_text(terminal, "\b \b\b \b");
    }
}

static bool is_word_byte(unsigned char byte)
{
    unsigned char lower = byte | 040;
    bool latin_letter = byte >= 0xc0 && byte != 0xd7 && byte != 0xf7;
    return (lower >= 'a' && lower <= 'z') || (byte >= '0' && byte <= '9') || byte == '_' ||
           latin_letter;
}

static void erase(struct terminal *terminal, enum erase_kind kind)
{
    const tcflag_t rubbing_out = ECHO | ECHOK | ECHOKE | ECHOE;
    struct terminal_line *line = &terminal->line;
    bool echoes = terminal_has_local(terminal, ECHO);
    if (line->head == line->finished)
        return;
    if (kind == ERASE_LINE && (terminal->modes.c_lflag & rubbing_out) != rubbing_out) {
        line->head = line->finished;
        if (echoes) {
            finish_erasing(terminal);
            echo_visibly(terminal, terminal->modes.c_cc[VKILL]);
            echo_text(terminal, terminal_has_local(terminal, ECHOK) ? "\n" : "");
        }
        return;
    }

    bool in_word = false;
    do {
        size_t end = line->head;
        size_t start = end - 1;
        while (start > line->finished &&
               terminal_is_continuation(terminal, line_byte(terminal, start)))
            start--;
        unsigned char byte = line_byte(terminal, start);
        if (terminal_is_continuation(terminal, byte) ||
            (kind == ERASE_WORD && in_word && !is_word_byte(byte)))
            break;
        in_word = is_word_byte(byte);
        line->head = start;
        if (echoes)
            echo_erased(terminal, end, kind);
    } while (kind != ERASE_CHARACTER && line->head > line->finished);
    if (echoes && line->head == line->finished)
        finish_erasing(terminal);
}

static void reprint(struct terminal *terminal, unsigned char key)
{
    finish_erasing(terminal);
    echo_visibly(terminal, key);
    terminal_echo(terminal, '\n');
    for (size_t position = terminal->line.finished; position < terminal->line.head; position++)
        echo_visibly(terminal, line_byte(terminal, position));
}

static void receive_canonical(struct terminal *terminal, unsigned char byte)
{
    bool extended = terminal_has_local(terminal, IEXTEN);
    bool echoes = terminal_has_local(terminal, ECHO);
    if (is_key(terminal, byte, VERASE)) {
        erase(terminal, ERASE_CHARACTER);
    } else if (extended && is_key(terminal, byte, VWERASE)) {
        erase(terminal, ERASE_WORD);
    } else if (is_key(terminal, byte, VKILL)) {
        erase(terminal, ERASE_LINE);
    } else if (extended && is_key(terminal, byte, VLNEXT)) {
        terminal->line.literal_next = true;
        if (echoes) {
            finish_erasing(terminal);
            echo_text(terminal, terminal_has_local(terminal, ECHOCTL) ? "^\b" : "");
        }
    } else if (extended && echoes && is_key(terminal, byte, VREPRINT)) {
        reprint(terminal, byte);
    } else if (byte == '\n') {
        if (terminal_has_local(terminal, ECHO | ECHONL))
            terminal_echo(terminal, '\n');
        line_store(&terminal->line, '\n', true);
    } else if (is_key(terminal, byte, VEOF)) {
        line_store(&terminal->line, 0, true);
    } else {
        store_and_echo(terminal, byte,
                       is_key(terminal, byte, VEOL) || (extended && is_key(terminal, byte, VEOL2)));
    }
}

static void discard_line(struct terminal *terminal)
{
    struct terminal_line *line = &terminal->line;
    line->tail = line->finished = line->head = 0;
    line->erasing = false;
    terminal_report_status(terminal, TIOCPKT_FLUSHREAD, 0);
}

static bool receive_signal_key(struct terminal *terminal, unsigned char byte)
{
    int signal = is_key(terminal, byte, VINTR)   ? SIGINT
                 : is_key(terminal, byte, VQUIT) ? SIGQUIT
                 : is_key(terminal, byte, VSUSP) ? SIGTSTP
                                                 : 0;
    if (!signal || !terminal_has_local(terminal, ISIG))
        return false;
    terminal_signal_foreground(terminal, signal);
    if (!terminal_has_local(terminal, NOFLSH)) {
        terminal_discard_output(terminal);
        discard_line(terminal);
    }
    if (has_input(terminal, IXON))
        terminal_set_stopped(terminal, false);
    if (terminal_has_local(terminal, ECHO))
        echo_visibly(terminal, byte);
    return true;
}

static bool receive_flow_key(struct terminal *terminal, unsigned char byte)
{
    if (!has_input(terminal, IXON))
        return false;
    bool start = is_key(terminal, byte, VSTART);
    bool stop = !start && is_key(terminal, byte, VSTOP);
    if (start || stop || has_input(terminal, IXANY))
        terminal_set_stopped(terminal, stop);
    return start || stop;
}

static void receive(struct terminal *terminal, unsigned char byte)
{
    if (has_input(terminal, ISTRIP))
        byte &= 0177;
    if (has_input(terminal, IUCLC) && terminal_has_local(terminal, IEXTEN) && byte >= 'A' &&
        byte <= 'Z')
        byte += 'a' - 'A';
    if (terminal_has_local(terminal, EXTPROC)) {
        line_store(&terminal->line, byte, false);
        return;
    }
    if (terminal->line.literal_next) {
        terminal->line.literal_next = false;
        store_and_echo(terminal, byte, false);
        return;
    }
    if (receive_flow_key(terminal, byte) || receive_signal_key(terminal, byte) ||
        (byte == '\r' && has_input(terminal, IGNCR)))
        return;

    bool becomes_newline = byte == '\r' && has_input(terminal, ICRNL);
    if (becomes_newline)
        byte = '\n';
    else if (byte == '\n' && has_input(terminal, INLCR))
        byte = '\r';

    if (terminal_has_local(terminal, ICANON)) {
        receive_canonical(terminal, byte);
    } else if (becomes_newline && terminal_has_local(terminal, ECHO)) {
        terminal_echo(terminal, '\n');
        line_store(&terminal->line, '\n', false);
    } else {
        store_and_echo(terminal, byte, false);
    }
}

/* A single line that fills the buffer goes on taking bytes, each in place of the last. */
static bool make_room(struct terminal *terminal)
{
    struct terminal_line *line = &terminal->line;
    size_t used = line->head - line->tail;
    if (used < TERMINAL_LINE_BYTES - 1)
        return true;
    if (!terminal_has_local(terminal, ICANON) || terminal_has_local(terminal, EXTPROC) ||
        line->finished != line->tail)
        return false;
    line->head -= used == TERMINAL_LINE_BYTES;
    return true;
}

void terminal_process_input(struct terminal *terminal)
{
    size_t arrived = terminal->arrived.length;
    size_t shown = terminal->output.length;
    unsigned char byte;
    while (byte_ring_peek(&terminal->arrived, &byte, 1) && make_room(terminal)) {
        byte_ring_drop(&terminal->arrived, 1);
        receive(terminal, byte);
        terminal->already_echoed -= terminal->already_echoed > 0;
    }
    if (terminal->arrived.length == arrived)
        return;
    if (terminal->output.length != shown)
        terminal_notify_master(terminal);
    wait_queue_wake(&terminal->master_queue, TERMINAL_WRITABLE);
    wait_queue_wake(&terminal->slave_queue, TERMINAL_READABLE);
}

void terminal_discard_input(struct terminal *terminal)
{
    byte_ring_free(&terminal->arrived);
    terminal->already_echoed = 0;
    discard_line(terminal);
    wait_queue_wake(&terminal->master_queue, TERMINAL_WRITABLE);
    terminal_channel_receive(terminal);
}
