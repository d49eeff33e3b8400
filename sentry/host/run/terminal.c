/*
 * The relay between one of the user's terminals and the guest's pty for it.
 *
 * Output always flows. Input is read, and the terminal made raw, only while the guest's claim
 * stands and interpose is in the foreground. So a program that never reads leaves the keys to the
 * shell or to a pager, and one that reads in the background stops the job, as it would outside.
 *
 * One packet at most waits in each direction; while it does, its source is not read. What the
 * sentry sends is never more than bytes to show or a claim.
 */
#include "terminal.h"

#include "host/support.h"
#include "wire/terminal_channel.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#define PACKETS_PER_PUMP 64

struct terminal_relay {
    int terminal;
    int channel; /* -1 once either side has hung up */
    bool shares_output;
    bool claimed;
    bool raw;
    struct termios original; /* while raw */

    struct terminal_packet shown;
    size_t shown_start, shown_end;
    struct terminal_packet typed;
    size_t typed_length;
    bool size_unsent, release_unsent;
};

static int send_packet(const struct terminal_relay *relay, int kind, const void *data,
                       size_t length)
{
    struct terminal_packet packet = {.kind = kind};
    memcpy(packet.data, data, length);
    return send(relay->channel, &packet, 1 + length, MSG_NOSIGNAL) < 0 ? -1 : 0;
}

static void send_waiting(struct terminal_relay *relay)
{
    struct winsize size = {0};
    if (relay->size_unsent) {
        ioctl(relay->terminal, TIOCGWINSZ, &size);
        relay->size_unsent = send_packet(relay, TERMINAL_SIZE, &size, sizeof size) < 0;
    }
    if (relay->release_unsent)
        relay->release_unsent = send_packet(relay, TERMINAL_RELEASED, "", 0) < 0;
    if (relay->typed_length &&
        send_packet(relay, relay->typed.kind, relay->typed.data, relay->typed_length) == 0)
        relay->typed_length = 0;
}

/* A terminal that is not our controlling one has no background. */
static bool in_foreground(const struct terminal_relay *relay)
{
    pid_t group = tcgetpgrp(relay->terminal);
    return group <= 0 || group == getpgrp();
}

static bool is_readable(int descriptor)
{
    struct pollfd entry = {.fd = descriptor, .events = POLLIN};
    return poll(&entry, 1, 0) > 0 && (entry.revents & (POLLIN | POLLHUP)) == POLLIN;
}

/* What was typed before the claim has been echoed, and an end of file in it is no byte yet. */
static void take_typed_ahead(struct terminal_relay *relay, bool canonical)
{
    while (relay->typed_length < TERMINAL_DATA_MAX && is_readable(relay->terminal)) {
        uint8_t *end = relay->typed.data + relay->typed_length;
        ssize_t count = read(relay->terminal, end, TERMINAL_DATA_MAX - relay->typed_length);
        if (count < 0 || (count == 0 && !canonical))
            return;
        relay->typed.kind = TERMINAL_TYPED_AHEAD;
        relay->typed_length += count;
        if (canonical && (count == 0 || end[count - 1] != '\n') &&
            relay->typed_length < TERMINAL_DATA_MAX)
            relay->typed.data[relay->typed_length++] = relay->original.c_cc[VEOF];
    }
}

static void enter_raw_mode(struct terminal_relay *relay)
{
    if (relay->raw || tcgetattr(relay->terminal, &relay->original) < 0)
        return;
    take_typed_ahead(relay, relay->original.c_lflag & ICANON);
    struct termios raw = relay->original;
    cfmakeraw(&raw);
    if (relay->shares_output)
        raw.c_oflag = relay->original.c_oflag;
    relay->raw = tcsetattr(relay->terminal, TCSANOW, &raw) == 0;
    take_typed_ahead(relay, false);
}

void terminal_relay_suspend(struct terminal_relay *relay)
{
    if (relay->raw && in_foreground(relay))
        tcsetattr(relay->terminal, TCSANOW, &relay->original);
    relay->raw = false;
}

void terminal_relay_resize(struct terminal_relay *relay)
{
    relay->size_unsent = true;
    send_waiting(relay);
}

void terminal_relay_resume(struct terminal_relay *relay)
{
    /* After a stop that we could not see coming, the shell has put its own modes in place. */
    terminal_relay_suspend(relay);
    if (relay->claimed && in_foreground(relay)) {
        enter_raw_mode(relay);
    } else if (relay->claimed) {
        relay->claimed = false;
        relay->release_unsent = true;
    }
    terminal_relay_resize(relay);
}

static void take_claim(struct terminal_relay *relay)
{
    relay->claimed = true;
    if (in_foreground(relay))
        enter_raw_mode(relay);
    else
        kill(0, SIGTTIN); /* the SIGCONT that ends the stop leads to terminal_relay_resume */
}

static void hang_up(struct terminal_relay *relay)
{
    close(relay->channel);
    relay->channel = -1;
    relay->shown_start = relay->shown_end = 0;
}

/* The guest's pty has made "\r\n" of each "\n". If the user's will too, that is undone here. */
static size_t undo_newlines(const struct terminal_relay *relay, uint8_t *bytes, size_t length)
{
    struct termios modes;
    if ((relay->raw && !relay->shares_output) || !memchr(bytes, '\r', length) ||
        tcgetattr(relay->terminal, &modes) < 0 ||
        (modes.c_oflag & (OPOST | ONLCR)) != (OPOST | ONLCR))
        return length;
    size_t kept = 0;
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] != '\r' || i + 1 == length || bytes[i + 1] != '\n')
            bytes[kept++] = bytes[i];
    }
    return kept;
}

/* Returns whether all of it has been shown. */
static bool show_waiting(struct terminal_relay *relay)
{
    while (relay->shown_start < relay->shown_end) {
        ssize_t count = write(relay->terminal, relay->shown.data + relay->shown_start,
                              relay->shown_end - relay->shown_start);
        if (count < 0) {
            if (errno != EAGAIN && errno != EINTR)
                hang_up(relay);
            return false;
        }
        relay->shown_start += count;
    }
    return true;
}

/* Returns the packet's kind, or 0 if there was none. */
static int receive_packet(struct terminal_relay *relay)
{
    ssize_t length = recv(relay->channel, &relay->shown, sizeof relay->shown, 0);
    /* A sentry that leaves input unread resets the channel, but its last packets are still there.
     */
    if (length < 0 && errno == ECONNRESET)
        length = recv(relay->channel, &relay->shown, sizeof relay->shown, 0);
    if (length == 0)
        hang_up(relay);
    if (length <= 0)
        return 0;
    if (relay->shown.kind == TERMINAL_BYTES) {
        relay->shown_start = 0;
        relay->shown_end = undo_newlines(relay, relay->shown.data, length - 1);
    }
    return relay->shown.kind;
}

static void take_typed(struct terminal_relay *relay)
{
    ssize_t count = read(relay->terminal, relay->typed.data, sizeof relay->typed.data);
    relay->typed.kind = TERMINAL_BYTES;
    relay->typed_length = MAX(count, 0);
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        hang_up(relay);
}

void terminal_relay_fill_poll(const struct terminal_relay *relay, struct pollfd set[2])
{
    bool showing = relay->shown_start < relay->shown_end;
    bool sending = relay->typed_length || relay->size_unsent || relay->release_unsent;
    set[0] = (struct pollfd){
        .fd = relay->channel < 0 ? -1 : relay->terminal,
        .events = (relay->raw && !relay->typed_length ? POLLIN : 0) | (showing ? POLLOUT : 0),
    };
    set[1] = (struct pollfd){
        .fd = showing && !sending ? -1 : relay->channel,
        .events = (showing ? 0 : POLLIN) | (sending ? POLLOUT : 0),
    };
}

void terminal_relay_pump(struct terminal_relay *relay, const struct pollfd set[2])
{
    if (!set[0].revents && !set[1].revents)
        return;
    if (set[0].revents & (POLLHUP | POLLERR))
        hang_up(relay);
    else if ((set[0].revents & POLLIN) && relay->raw)
        take_typed(relay);
    for (int i = 0; i < PACKETS_PER_PUMP && relay->channel >= 0 && show_waiting(relay); i++) {
        int kind = receive_packet(relay);
        if (kind == TERMINAL_CLAIM)
            take_claim(relay);
        if (kind == 0)
            break;
    }
    send_waiting(relay);
}

void terminal_relay_finish(struct terminal_relay *relay)
{
    struct pollfd writable = {.fd = relay->terminal, .events = POLLOUT};
    while (relay->channel >= 0) {
        if (!show_waiting(relay))
            poll(&writable, 1, relay->channel < 0 ? 0 : -1);
        else if (receive_packet(relay) == 0)
            break;
    }
    terminal_relay_suspend(relay);
}

/* An open file of our own can be non-blocking, and can be read even if the stream is write-only. */
static int open_terminal(int descriptor)
{
    const int flags = O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    unsigned number;
    int own = -1;
    if (ioctl(descriptor, TIOCGPTN, &number) < 0) { /* opening a master again makes a new pty */
        own = open(text_format("/proc/self/fd/%d", descriptor), flags);
        if (own < 0 && tcgetsid(descriptor) == getsid(0))
            own = open("/dev/tty", flags);
    }
    return own >= 0 ? own : descriptor;
}

/* In the background the modes are those of the shell's line editor, not what a job would get. */
static void assume_cooked(struct terminal_modes *modes)
{
    modes->input |= ICRNL;
    modes->local |= ICANON | ECHO | ISIG | IEXTEN;
}

struct terminal_relay *terminal_relay_create(int descriptor, bool shares_output, int *far_end)
{
    struct terminal_relay *relay = allocate(1, sizeof *relay);
    struct terminal_modes modes;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0 ||
        ioctl(descriptor, TCGETS, &modes) < 0)
        fail("cannot relay the terminal: %m; redirect the standard streams to do without it");
    relay->terminal = open_terminal(descriptor);
    relay->channel = ends[0];
    relay->shares_output = shares_output;
    if (!in_foreground(relay))
        assume_cooked(&modes);
    send_packet(relay, TERMINAL_MODES, &modes, sizeof modes);
    terminal_relay_resize(relay);
    *far_end = ends[1];
    return relay;
}
