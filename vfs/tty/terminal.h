/*
 * Pseudo-terminals.
 *
 * One struct terminal is both ends. Bytes from the master wait in `arrived` until the line
 * discipline has room for them in `line`; bytes from the slave pass output processing on their way
 * into `output`. The master is either a guest's file or a channel to the user's terminal.
 *
 * Files and the channel hold references. A session does not: it is told when its terminal goes.
 */
#pragma once

#include "kernel/streams.h"
#include "vfs/file/byte_ring.h"

#include <asm/termbits.h>
#include <poll.h>
#include <sys/ioctl.h>

#define TERMINAL_SLAVE_MAJOR 136
#define TERMINAL_LINE_BYTES 4096
#define TERMINAL_ARRIVED_MAX (16 * KIB)
#define TERMINAL_OUTPUT_MAX (64 * KIB)
#define TERMINAL_READABLE (POLLIN | POLLRDNORM)
#define TERMINAL_WRITABLE (POLLOUT | POLLWRNORM)

/* The positions only grow, and tail <= finished <= head. In canonical mode reads stop at finished.
 */
struct terminal_line {
    unsigned char bytes[TERMINAL_LINE_BYTES];
    bool ends_line[TERMINAL_LINE_BYTES];
    size_t tail, finished, head;
    bool literal_next;
    bool erasing; /* between ECHOPRT's backslash and its slash */
};

struct terminal {
    unsigned references;
    unsigned number;
    uid_t owner;
    struct node *node; /* in /dev/pts, once it has been looked up */
    struct termios2 modes;
    struct termios locked_modes; /* the bits and keys that cannot be changed */
    struct winsize size;
    pid_t session, foreground; /* 0 for none */

    unsigned slaves;
    bool slaves_gone; /* it had some, and has none now */
    bool hung_up;     /* the master has closed */
    bool locked, exclusive;
    bool packet_mode;
    uint8_t packet_status; /* TIOCPKT_* bits that the master has yet to read */

    struct byte_ring arrived;
    size_t already_echoed; /* bytes at the front of arrived */
    struct terminal_line line;

    struct byte_ring output;
    struct byte_ring held_echo; /* while output is stopped */
    unsigned column;
    unsigned line_column; /* where the line being edited began */
    bool stopped;
    bool stopped_by_program; /* TCOOFF, which no key undoes */

    struct wait_queue master_queue, slave_queue;
    struct terminal_channel *channel;
};

static inline bool terminal_has_local(const struct terminal *terminal, tcflag_t flag)
{
    return terminal->modes.c_lflag & flag;
}

/* terminal.c */
MUST_CHECK int terminal_create(struct terminal **terminal);
/* Hangs up, and drops the reference that terminal_create gave. */
void terminal_close_master(struct terminal *terminal);
/* The terminal whose master is open and whose number is the lowest that is at least from. */
struct terminal *terminal_next(unsigned from);
MUST_CHECK int terminal_open_master(struct file *file);
MUST_CHECK int terminal_open_slave(struct file *file, unsigned number);
MUST_CHECK int terminal_open_controlling(struct file *file);
/* Opens the slave by its path. */
MUST_CHECK int terminal_open_peer(const struct terminal *terminal, int flags, struct file **file);
bool terminal_file_is_master(const struct file *file);

/* terminal_jobs.c */
/* The caller's controlling terminal, or NULL. */
struct terminal *terminal_of_caller(void);
/* Lets a foreground caller go on. Sends a background one the signal and returns an errno. */
MUST_CHECK int terminal_check_foreground(struct terminal *terminal, int signal);
MUST_CHECK int terminal_become_controlling(struct terminal *terminal, int file_flags, bool steal);
void terminal_leave_session(struct terminal *terminal);
void terminal_signal_foreground(const struct terminal *terminal, int signal);
void terminal_resize(struct terminal *terminal, const struct winsize *size);
long terminal_job_ioctl(struct file *file, unsigned request, guest_address argument);

/* terminal_input.c */
/* Runs what has arrived through the line discipline, as far as there is room. */
void terminal_process_input(struct terminal *terminal);
void terminal_discard_input(struct terminal *terminal);

/* terminal_read.c */
ssize_t terminal_read_slave(struct file *file, struct io *io, int64_t *offset, int flags);
bool terminal_input_is_ready(const struct terminal *terminal);
size_t terminal_input_length(const struct terminal *terminal);

/* terminal_output.c */
ssize_t terminal_write_slave(struct file *file, struct io *io, int64_t *offset, int flags);
bool terminal_output_has_room(const struct terminal *terminal);
void terminal_echo(struct terminal *terminal, unsigned char byte);
/* Tells the master that output or packet status is waiting. */
void terminal_notify_master(struct terminal *terminal);
void terminal_consume_output(struct terminal *terminal, size_t length);
void terminal_discard_output(struct terminal *terminal);
void terminal_set_stopped(struct terminal *terminal, bool stopped);
void terminal_report_status(struct terminal *terminal, uint8_t set, uint8_t clear);
bool terminal_is_continuation(const struct terminal *terminal, unsigned char byte);
bool terminal_is_control(unsigned char byte);

/* terminal_ioctl.c */
long terminal_ioctl(struct file *file, unsigned request, guest_address argument);

/* terminal_channel.c. All but the first do nothing to a terminal with no channel. */
MUST_CHECK int terminal_channel_start(int descriptor, struct terminal **terminal);
void terminal_channel_send(struct terminal *terminal);
void terminal_channel_receive(struct terminal *terminal);
void terminal_channel_claim(struct terminal *terminal);
/* Parks until every channel's output has been sent, then closes them all. */
void terminal_channels_finish(void);
/* Parks while the channel on this host descriptor, if there is one, has output to send. */
void terminal_channel_flush(int descriptor);
