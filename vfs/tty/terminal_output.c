/*
 * From the slave to the master: output processing, echo and flow control.
 *
 * Writers stop at TERMINAL_OUTPUT_MAX. Echo cannot wait, so it may go a little further and is
 * dropped after that.
 */
#include "terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#define TAB_WIDTH 8
#define CHUNK_BYTES 2048
#define ECHO_SLACK (16 * KIB)

bool terminal_is_control(unsigned char byte)
{
    return byte < ' ' || byte == 0177;
}

bool terminal_is_continuation(const struct terminal *terminal, unsigned char byte)
{
    return (terminal->modes.c_iflag & IUTF8) && (byte & 0xc0) == 0x80;
}

static size_t process_newline(struct terminal *terminal, unsigned char *to)
{
    tcflag_t flags = terminal->modes.c_oflag;
    size_t length = 0;
    if (flags & ONLCR)
        to[length++] = '\r';
    if (flags & (ONLCR | ONLRET))
        terminal->column = 0;
    terminal->line_column = terminal->column;
    to[length++] = '\n';
    return length;
}

/* Writes what the byte turns into, which is at most TAB_WIDTH bytes, and follows the column. */
static size_t process_byte(struct terminal *terminal, unsigned char byte, unsigned char *to)
{
    tcflag_t flags = terminal->modes.c_oflag;
    *to = byte;
    if (!(flags & OPOST))
        return 1;
    if (byte == '\n')
        return process_newline(terminal, to);
    if (byte == '\r') {
        if ((flags & ONOCR) && terminal->column == 0)
            return 0;
        if (flags & OCRNL)
            *to = '\n';
        if (!(flags & OCRNL) || (flags & ONLRET))
            terminal->line_column = terminal->column = 0;
    } else if (byte == '\t') {
        size_t spaces = TAB_WIDTH - terminal->column % TAB_WIDTH;
        terminal->column += spaces;
        if ((flags & TABDLY) == XTABS) {
            memset(to, ' ', spaces);
            return spaces;
        }
    } else if (byte == '\b') {
        terminal->column -= terminal->column > 0;
    } else if (!terminal_is_control(byte)) {
        if ((flags & OLCUC) && byte >= 'a' && byte <= 'z')
            *to = byte - 'a' + 'A';
        terminal->column += !terminal_is_continuation(terminal, byte);
    }
    return 1;
}

void terminal_echo(struct terminal *terminal, unsigned char byte)
{
    unsigned char bytes[TAB_WIDTH];
    size_t length = process_byte(terminal, byte, bytes);
    size_t waiting = terminal->output.length + terminal->held_echo.length;
    if (terminal->already_echoed == 0 && waiting < TERMINAL_OUTPUT_MAX + ECHO_SLACK)
        byte_ring_add(terminal->stopped ? &terminal->held_echo : &terminal->output, bytes, length);
}

void terminal_notify_master(struct terminal *terminal)
{
    wait_queue_wake(&terminal->master_queue, TERMINAL_READABLE | POLLPRI);
    terminal_channel_send(terminal);
}

bool terminal_output_has_room(const struct terminal *terminal)
{
    return !terminal->stopped && terminal->output.length < TERMINAL_OUTPUT_MAX;
}

void terminal_consume_output(struct terminal *terminal, size_t length)
{
    bool had_room = terminal_output_has_room(terminal);
    byte_ring_drop(&terminal->output, length);
    if (!had_room && terminal_output_has_room(terminal))
        wait_queue_wake(&terminal->slave_queue, TERMINAL_WRITABLE);
}

void terminal_report_status(struct terminal *terminal, uint8_t set, uint8_t clear)
{
    if (!terminal->packet_mode)
        return;
    terminal->packet_status = (terminal->packet_status & ~clear) | set;
    terminal_notify_master(terminal);
}

void terminal_discard_output(struct terminal *terminal)
{
    /* On Linux the first bufferful has already crossed to the master, out of a flush's reach. */
    size_t kept = MIN(terminal->output.length, TERMINAL_LINE_BYTES - 1);
    terminal->output.length = kept;
    byte_ring_free(&terminal->held_echo);
    wait_queue_wake(&terminal->slave_queue, TERMINAL_WRITABLE);
    terminal_report_status(terminal, TIOCPKT_FLUSHWRITE, 0);
}

void terminal_set_stopped(struct terminal *terminal, bool stopped)
{
    if (terminal->stopped == stopped || (!stopped && terminal->stopped_by_program))
        return;
    terminal->stopped = stopped;
    if (stopped) {
        terminal_report_status(terminal, TIOCPKT_STOP, TIOCPKT_START);
        return;
    }
    terminal_report_status(terminal, TIOCPKT_START, TIOCPKT_STOP);
    unsigned char bytes[CHUNK_BYTES];
    for (size_t length; (length = byte_ring_peek(&terminal->held_echo, bytes, sizeof bytes));) {
        byte_ring_add(&terminal->output, bytes, length);
        byte_ring_drop(&terminal->held_echo, length);
    }
    terminal_notify_master(terminal);
    wait_queue_wake(&terminal->slave_queue, TERMINAL_WRITABLE);
}

static ssize_t write_chunk(struct terminal *terminal, struct io *io)
{
    unsigned char raw[CHUNK_BYTES];
    unsigned char processed[CHUNK_BYTES * TAB_WIDTH];
    ssize_t count = io_take(io, raw, sizeof raw);
    size_t length = 0;
    for (ssize_t i = 0; i < count; i++)
        length += process_byte(terminal, raw[i], processed + length);
    if (!byte_ring_add(&terminal->output, processed, length))
        return -ENOMEM;
    terminal_notify_master(terminal);
    return count;
}

ssize_t terminal_write_slave(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    struct terminal *terminal = file->object;
    if (terminal->hung_up)
        return -EIO;
    int error =
        terminal_has_local(terminal, TOSTOP) ? terminal_check_foreground(terminal, SIGTTOU) : 0;
    if (error)
        return error;
    ssize_t done = 0;
    while (io->remaining > 0) {
        ssize_t count;
        if (terminal->hung_up)
            count = -EIO;
        else if (terminal_output_has_room(terminal))
            count = write_chunk(terminal, io);
        else if (flags & O_NONBLOCK)
            count = -EAGAIN;
        else
            count = wait_on(&terminal->slave_queue, POLLOUT, DEADLINE_NEVER);
        if (count < 0)
            return done ? done : count;
        done += count;
    }
    return done;
}
