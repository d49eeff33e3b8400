/*
 * The life of a pty, and its two kinds of file.
 *
 * A number stays taken until the last reference goes, but only a terminal whose master is open can
 * be found by it. Closing the master hangs up every slave file for good.
 */
#include "terminal.h"

#include "kernel/caller.h"
#include "kernel/node.h"
#include "kernel/report.h"
#include "kernel/vfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

#define CONTROL_KEY(letter) ((letter)&037)

static const struct termios2 initial_modes = {
    .c_iflag = ICRNL | IXON,
    .c_oflag = OPOST | ONLCR,
    .c_cflag = B38400 | CS8 | CREAD,
    .c_lflag = ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
    .c_cc = {[VINTR] = CONTROL_KEY('C'),
             [VQUIT] = CONTROL_KEY('\\'),
             [VERASE] = 0177,
             [VKILL] = CONTROL_KEY('U'),
             [VEOF] = CONTROL_KEY('D'),
             [VMIN] = 1,
             [VSTART] = CONTROL_KEY('Q'),
             [VSTOP] = CONTROL_KEY('S'),
             [VSUSP] = CONTROL_KEY('Z'),
             [VREPRINT] = CONTROL_KEY('R'),
             [VDISCARD] = CONTROL_KEY('O'),
             [VWERASE] = CONTROL_KEY('W'),
             [VLNEXT] = CONTROL_KEY('V')},
    .c_ispeed = 38400,
    .c_ospeed = 38400,
};

static struct terminal *terminals[TERMINALS_MAX];
static struct object_count terminal_objects = {.name = "terminals"};

int terminal_create(struct terminal **terminal)
{
    unsigned number = 0;
    while (number < TERMINALS_MAX && terminals[number])
        number++;
    if (number == TERMINALS_MAX) {
        report_limit("pseudo-terminals (%d)", TERMINALS_MAX);
        return -ENOSPC;
    }
    struct terminal *created = calloc(1, sizeof *created);
    if (!created)
        return -ENOMEM;
    created->references = 1;
    created->number = number;
    created->owner = caller->credentials()->fsuid;
    created->modes = initial_modes;
    *terminal = terminals[number] = created;
    object_count_add(&terminal_objects, 1);
    return 0;
}

static void terminal_put(struct terminal *terminal)
{
    if (--terminal->references > 0)
        return;
    terminal_leave_session(terminal);
    terminals[terminal->number] = NULL;
    node_put(terminal->node);
    byte_ring_free(&terminal->arrived);
    byte_ring_free(&terminal->output);
    byte_ring_free(&terminal->held_echo);
    free(terminal);
    object_count_add(&terminal_objects, -1);
}

void terminal_close_master(struct terminal *terminal)
{
    terminal->hung_up = true;
    if (terminal->session) {
        caller->signal_process(terminal->session, SIGHUP);
        caller->signal_process(terminal->session, SIGCONT);
    }
    wait_queue_wake(&terminal->slave_queue, POLLHUP);
    terminal_put(terminal);
}

struct terminal *terminal_next(unsigned from)
{
    for (unsigned number = from; number < TERMINALS_MAX; number++) {
        if (terminals[number] && !terminals[number]->hung_up)
            return terminals[number];
    }
    return NULL;
}

dev_t terminal_device(const struct terminal *terminal)
{
    return terminal->hung_up ? 0 : makedev(TERMINAL_SLAVE_MAJOR, terminal->number);
}

static bool master_has_status(const struct terminal *terminal)
{
    return terminal->packet_mode && terminal->packet_status;
}

static ssize_t master_read(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    struct terminal *terminal = file->object;
    if (io->remaining == 0)
        return 0;
    while (terminal->output.length == 0 && !master_has_status(terminal)) {
        if (terminal->slaves_gone)
            return -EIO;
        int error =
            flags & O_NONBLOCK ? -EAGAIN : wait_on(&terminal->master_queue, POLLIN, DEADLINE_NEVER);
        if (error)
            return error;
    }
    if (terminal->packet_mode) {
        uint8_t status = terminal->packet_status;
        terminal->packet_status = TIOCPKT_DATA;
        ssize_t count = io_put(io, &status, 1);
        if (count < 0 || status != TIOCPKT_DATA)
            return count;
    }
    ssize_t count = byte_ring_show(&terminal->output, io, io->remaining);
    if (count < 0)
        return count;
    terminal_consume_output(terminal, count);
    return count + terminal->packet_mode;
}

static ssize_t master_write(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    struct terminal *terminal = file->object;
    ssize_t done = 0;
    while (io->remaining > 0) {
        size_t room = TERMINAL_ARRIVED_MAX - MIN(terminal->arrived.length, TERMINAL_ARRIVED_MAX);
        ssize_t count;
        if (room > 0)
            count = byte_ring_append(&terminal->arrived, io, MIN(room, io->remaining));
        else if (flags & O_NONBLOCK)
            count = -EAGAIN;
        else
            count = wait_on(&terminal->master_queue, POLLOUT, DEADLINE_NEVER);
        if (count < 0)
            return done ? done : count;
        done += count;
        terminal_process_input(terminal);
    }
    return done;
}

static uint32_t master_poll(struct file *file)
{
    const struct terminal *terminal = file->object;
    return (terminal->output.length > 0 ? TERMINAL_READABLE : 0) |
           (master_has_status(terminal) ? TERMINAL_READABLE | POLLPRI : 0) |
           (terminal->arrived.length < TERMINAL_ARRIVED_MAX ? TERMINAL_WRITABLE : 0) |
           (terminal->slaves_gone ? POLLHUP : 0);
}

static struct wait_queue *master_queue(struct file *file)
{
    return &((struct terminal *)file->object)->master_queue;
}

/* By this lsof finds the other end. */
static void master_show(struct file *file, struct text *text)
{
    text_printf(text, "tty-index:\t%u\n", ((const struct terminal *)file->object)->number);
}

static void master_release(struct file *file)
{
    terminal_close_master(file->object);
}

static const struct file_operations master_operations = {
    .read = master_read,
    .write = master_write,
    .poll = master_poll,
    .queue = master_queue,
    .ioctl = terminal_ioctl,
    .show = master_show,
    .release = master_release,
};

static uint32_t slave_poll(struct file *file)
{
    const struct terminal *terminal = file->object;
    if (terminal->hung_up)
        return TERMINAL_READABLE | TERMINAL_WRITABLE | POLLERR | POLLHUP;
    return (terminal_input_is_ready(terminal) ? TERMINAL_READABLE : 0) |
           (terminal_output_has_room(terminal) ? TERMINAL_WRITABLE : 0);
}

static struct wait_queue *slave_queue(struct file *file)
{
    return &((struct terminal *)file->object)->slave_queue;
}

static void slave_release(struct file *file)
{
    struct terminal *terminal = file->object;
    if (--terminal->slaves == 0) {
        terminal->slaves_gone = true;
        wait_queue_wake(&terminal->master_queue, POLLHUP);
    }
    terminal_put(terminal);
}

static const struct file_operations slave_operations = {
    .read = terminal_read_slave,
    .write = terminal_write_slave,
    .poll = slave_poll,
    .queue = slave_queue,
    .ioctl = terminal_ioctl,
    .release = slave_release,
};

bool terminal_file_is_master(const struct file *file)
{
    return file->operations == &master_operations;
}

void terminal_expect_input(struct file *file)
{
    if (file->operations == &slave_operations)
        terminal_channel_claim(file->object);
}

int terminal_open_master(struct file *file)
{
    struct terminal *terminal;
    int error = terminal_create(&terminal);
    if (error)
        return error;
    terminal->locked = true;
    file->operations = &master_operations;
    file->object = terminal;
    return 0;
}

static int attach_slave(struct file *file, struct terminal *terminal)
{
    if (terminal->exclusive && !credentials_capable(caller->credentials(), CAP_SYS_ADMIN))
        return -EBUSY;
    if (terminal->locked)
        return -EIO;
    terminal->references++;
    terminal->slaves++;
    terminal->slaves_gone = false;
    file->operations = &slave_operations;
    file->object = terminal;
    return 0;
}

int terminal_open_slave(struct file *file, unsigned number)
{
    struct terminal *terminal = terminal_next(number);
    if (!terminal || terminal->number != number)
        return -EIO;
    int error = attach_slave(file, terminal);
    if (error || (file->flags & O_NOCTTY) || (file->flags & O_ACCMODE) == O_WRONLY)
        return error;
    /* The open succeeds whether or not the caller can take a controlling terminal. */
    UNUSED int refused = terminal_become_controlling(terminal, file->flags, false);
    return 0;
}

int terminal_open_controlling(struct file *file)
{
    struct terminal *terminal = terminal_of_caller();
    return terminal ? attach_slave(file, terminal) : -ENXIO;
}

int terminal_open_peer(const struct terminal *terminal, int flags, struct file **file)
{
    char path[32];
    snprintf(path, sizeof path, "/dev/pts/%u", terminal->number);
    return vfs_open(AT_FDCWD, path, flags & (O_ACCMODE | O_NOCTTY | O_NONBLOCK | O_APPEND), 0,
                    file);
}
