/* Reading from the slave: a line at a time, or as VMIN and VTIME say. */
#include "terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#define NANOSECONDS_PER_TENTH (NANOSECONDS_PER_SECOND / 10)

static bool reads_lines(const struct terminal *terminal)
{
    return terminal_has_local(terminal, ICANON) && !terminal_has_local(terminal, EXTPROC);
}

static size_t readable_bytes(const struct terminal *terminal)
{
    const struct terminal_line *line = &terminal->line;
    return (reads_lines(terminal) ? line->finished : line->head) - line->tail;
}

static bool is_end_of_file(const struct terminal_line *line, size_t position)
{
    position %= TERMINAL_LINE_BYTES;
    return line->ends_line[position] && line->bytes[position] == 0;
}

bool terminal_input_is_ready(const struct terminal *terminal)
{
    const cc_t *keys = terminal->modes.c_cc;
    bool counts = !reads_lines(terminal) && keys[VTIME] == 0 && keys[VMIN] > 0;
    return readable_bytes(terminal) >= (counts ? keys[VMIN] : 1U);
}

size_t terminal_input_length(const struct terminal *terminal)
{
    size_t length = 0;
    for (size_t i = 0; i < readable_bytes(terminal); i++)
        length += !is_end_of_file(&terminal->line, terminal->line.tail + i);
    return length;
}

/* Takes what is there, up to the end of one line in canonical mode. */
static ssize_t take_input(struct terminal *terminal, struct io *io)
{
    struct terminal_line *line = &terminal->line;
    unsigned char bytes[TERMINAL_LINE_BYTES];
    size_t end = line->tail + readable_bytes(terminal);
    size_t length = 0;
    bool line_ended = false;
    while (line->tail < end && !line_ended) {
        /* An end of file goes with the text before it, even if that text fills the buffer. */
        bool end_of_file = is_end_of_file(line, line->tail);
        if (!end_of_file && length == io->remaining)
            break;
        size_t index = line->tail++ % TERMINAL_LINE_BYTES;
        line_ended = line->ends_line[index];
        if (!end_of_file)
            bytes[length++] = line->bytes[index];
    }
    line->finished = MAX(line->finished, line->tail);
    terminal_process_input(terminal);
    terminal_channel_receive(terminal);
    return length ? io_put(io, bytes, length) : 0;
}

static int wait_for_input(struct terminal *terminal, int flags, int64_t deadline)
{
    while (readable_bytes(terminal) == 0) {
        if (terminal->hung_up)
            return -EIO;
        terminal_channel_claim(terminal);
        if (deadline == 0)
            return -ETIMEDOUT;
        int error =
            flags & O_NONBLOCK ? -EAGAIN : wait_on(&terminal->slave_queue, POLLIN, deadline);
        if (error)
            return error;
    }
    return 0;
}

ssize_t terminal_read_slave(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    struct terminal *terminal = file->object;
    if (terminal->hung_up || io->remaining == 0)
        return 0;
    int error = terminal_check_foreground(terminal, SIGTTIN);
    if (error)
        return error;

    bool canonical = terminal_has_local(terminal, ICANON);
    size_t minimum = canonical ? 0 : terminal->modes.c_cc[VMIN];
    int64_t patience = terminal->modes.c_cc[VTIME] * NANOSECONDS_PER_TENTH;
    int64_t deadline = DEADLINE_NEVER;
    if (!canonical && minimum == 0)
        deadline = patience ? deadline_after(patience) : 0;

    size_t done = 0;
    do {
        ssize_t count = wait_for_input(terminal, flags, deadline);
        if (count == 0)
            count = take_input(terminal, io);
        if (count < 0)
            return done || count == -ETIMEDOUT ? (ssize_t)done : count;
        done += count;
        deadline = patience ? deadline_after(patience) : DEADLINE_NEVER;
    } while (done < minimum && io->remaining > 0);
    return done;
}
