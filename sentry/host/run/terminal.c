/*
 * The relay between one of the user's terminals and the guest's pty for it.
 *
 * Output always flows. Input is read, and the terminal made raw, only while the guest's claim
 * stands and interpose is in the foreground. So a program that never reads leaves the keys to the
 * shell or to a pager, and one that reads in the background stops the job, as it would outside.
 *
 * One batch at most waits in each direction; while it does, its source is not read. What the sentry
 * sends is never more than a claim, or bytes that are shown once they have passed the filter.
 *
 * Queries pass only while the terminal is raw, and it stays so until their replies have been read.
 * So no reply is left for the shell.
 */
#include "terminal.h"

#include "host/support.h"
#include "stall.h"
#include "terminal_filter.h"
#include "terminal_replies.h"
#include "wire/terminal_channel.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#define BATCHES_PER_PUMP 16

struct terminal_relay {
    int terminal;
    int output;  /* the same, unless it has stalled for good */
    int channel; /* -1 once either side has hung up */
    bool shares_output;
    bool claimed;
    bool raw;
    struct termios original; /* while raw */

    uint8_t batch[FILTER_REQUEST_MAX];
    bool claim_follows; /* the batch */
    struct terminal_filter filter;
    const uint8_t *shown;
    size_t shown_length;

    struct terminal_replies replies;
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
        relay->typed_length += terminal_replies_pass(&relay->replies, end, count);
        if (canonical && count > 0 && relay->typed.data + relay->typed_length == end)
            continue;
        if (canonical && (count == 0 || relay->typed.data[relay->typed_length - 1] != '\n') &&
            relay->typed_length < TERMINAL_DATA_MAX)
            relay->typed.data[relay->typed_length++] = relay->original.c_cc[VEOF];
    }
}

static void make_raw(struct terminal_relay *relay)
{
    struct termios raw = relay->original;
    cfmakeraw(&raw);
    if (relay->shares_output)
        raw.c_oflag = relay->original.c_oflag;
    relay->raw = tcsetattr(relay->terminal, TCSANOW, &raw) == 0;
}

static void enter_raw_mode(struct terminal_relay *relay)
{
    if (relay->raw || tcgetattr(relay->terminal, &relay->original) < 0)
        return;
    take_typed_ahead(relay, relay->original.c_lflag & ICANON);
    make_raw(relay);
    take_typed_ahead(relay, false);
}

static void leave_raw_mode(struct terminal_relay *relay)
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
    leave_raw_mode(relay);
    if (relay->claimed && in_foreground(relay)) {
        relay->claim_follows = true;
    } else if (relay->claimed) {
        relay->claimed = false;
        relay->release_unsent = true;
    }
    terminal_relay_resize(relay);
}

static void hang_up(struct terminal_relay *relay)
{
    if (relay->channel >= 0)
        close(relay->channel);
    relay->channel = -1;
    relay->shown_length = 0;
    relay->claim_follows = false;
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

/* Nothing may be waiting to be shown. */
static void filter_batch(struct terminal_relay *relay, uint32_t flags, size_t length)
{
    flags |= relay->raw && !(flags & FILTER_END) ? FILTER_LISTENING : 0;
    struct filtered output = terminal_filter_run(&relay->filter, flags, relay->batch, length);
    relay->replies.prompted |= (output.header.flags & FILTER_PROMPTS) != 0;
    relay->replies.statuses += output.header.status_queries;
    relay->shown = output.bytes;
    relay->shown_length = undo_newlines(relay, output.bytes, output.header.length);
}

/* Returns whether all of it has been shown. */
static bool show_waiting(struct terminal_relay *relay)
{
    while (relay->shown_length > 0) {
        ssize_t count = write(relay->output, relay->shown, relay->shown_length);
        if (count < 0) {
            if (errno != EAGAIN && errno != EINTR)
                hang_up(relay);
            return false;
        }
        stall_note_progress();
        relay->shown += count;
        relay->shown_length -= count;
    }
    return true;
}

static void show_all_waiting(struct terminal_relay *relay)
{
    while (!show_waiting(relay) && relay->shown_length > 0)
        poll(&(struct pollfd){.fd = relay->output, .events = POLLOUT}, 1, -1);
}

static void take_claim(struct terminal_relay *relay)
{
    relay->claim_follows = false;
    relay->claimed = true;
    if (!in_foreground(relay)) {
        kill(0, SIGTTIN); /* the SIGCONT that ends the stop leads to terminal_relay_resume */
        return;
    }
    enter_raw_mode(relay);
    filter_batch(relay, 0, 0);
}

/* Takes the packets that have come, up to a claim. Returns whether there were any. */
static bool receive_batch(struct terminal_relay *relay)
{
    struct terminal_packet packet;
    size_t length = 0;
    while (relay->channel >= 0 && !relay->claim_follows &&
           length + sizeof packet.data <= sizeof relay->batch) {
        ssize_t count = recv(relay->channel, &packet, sizeof packet, 0);
        /* A sentry that leaves input unread resets the channel ahead of its last packets. */
        if (count < 0 && errno == ECONNRESET)
            continue;
        if (count == 0 && length == 0)
            hang_up(relay);
        if (count <= 0)
            break;
        relay->claim_follows = packet.kind == TERMINAL_CLAIM;
        if (packet.kind != TERMINAL_BYTES)
            break;
        memcpy(relay->batch + length, packet.data, count - 1);
        length += count - 1;
    }
    if (length > 0)
        filter_batch(relay, 0, length);
    return length > 0 || relay->claim_follows;
}

static void take_typed(struct terminal_relay *relay)
{
    ssize_t count = read(relay->terminal, relay->typed.data, sizeof relay->typed.data);
    relay->typed.kind = TERMINAL_BYTES;
    relay->typed_length = terminal_replies_pass(&relay->replies, relay->typed.data, MAX(count, 0));
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        hang_up(relay);
}

bool terminal_relay_is_held_up(const struct terminal_relay *relay)
{
    return relay->shown_length > 0;
}

void terminal_relay_fill_poll(const struct terminal_relay *relay,
                              struct pollfd set[TERMINAL_POLL_COUNT])
{
    bool showing = relay->shown_length > 0 || relay->claim_follows;
    bool sending = relay->typed_length || relay->size_unsent || relay->release_unsent;
    set[0] = (struct pollfd){
        .fd = relay->channel < 0 ? -1 : relay->terminal,
        .events = relay->raw && !relay->typed_length ? POLLIN : 0,
    };
    set[1] = (struct pollfd){
        .fd = showing && !sending ? -1 : relay->channel,
        .events = (showing ? 0 : POLLIN) | (sending ? POLLOUT : 0),
    };
    set[2] = (struct pollfd){.fd = showing ? relay->output : -1, .events = POLLOUT};
}

void terminal_relay_pump(struct terminal_relay *relay, const struct pollfd set[TERMINAL_POLL_COUNT])
{
    if (!set[0].revents && !set[1].revents && !set[2].revents)
        return;
    if (set[0].revents & (POLLHUP | POLLERR))
        hang_up(relay);
    else if ((set[0].revents & POLLIN) && relay->raw)
        take_typed(relay);
    for (int i = 0; i < BATCHES_PER_PUMP && show_waiting(relay); i++) {
        if (relay->claim_follows)
            take_claim(relay);
        else if (!receive_batch(relay))
            break;
    }
    send_waiting(relay);
}

/*
 * A terminal's input cannot be looked at without taking it. So what was typed among the replies is
 * put back, where the host allows that.
 */
void terminal_relay_suspend(struct terminal_relay *relay)
{
    uint8_t typed[TERMINAL_DATA_MAX];
    size_t length = 0;
    show_all_waiting(relay);
    bool must_drop = relay->replies.prompted && in_foreground(relay);
    if (must_drop && !relay->raw && tcgetattr(relay->terminal, &relay->original) == 0)
        make_raw(relay);
    if (must_drop && relay->raw) {
        relay->shown = (const uint8_t *)STATUS_QUERY;
        relay->shown_length = strlen(STATUS_QUERY);
        relay->replies.statuses++;
        show_all_waiting(relay);
        length = terminal_replies_drop(&relay->replies, relay->terminal, typed, sizeof typed);
    }
    leave_raw_mode(relay);
    for (size_t i = 0; i < length && ioctl(relay->terminal, TIOCSTI, &typed[i]) == 0; i++)
        continue;
}

void terminal_relay_finish(struct terminal_relay *relay)
{
    do {
        show_all_waiting(relay);
        relay->claim_follows = false;
    } while (receive_batch(relay));
    filter_batch(relay, FILTER_END, 0);
    terminal_relay_suspend(relay);
}

void terminal_relay_summarize(struct terminal_relay *relay)
{
    if (relay->filter.failure)
        notice("control characters were shown as ?, for want of their filter: %s",
               relay->filter.failure);
    if (relay->filter.refused_clipboard)
        notice("denied writing to the clipboard; to allow it: --clipboard");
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
    return own >= 0 ? own : fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
}

/* In the background the modes are those of the shell's line editor, not what a job would get. */
static void assume_cooked(struct terminal_modes *modes)
{
    modes->input |= ICRNL;
    modes->local |= ICANON | ECHO | ISIG | IEXTEN;
}

struct terminal_relay *terminal_relay_create(int descriptor, bool shares_output,
                                             uint32_t filter_flags, int *far_end)
{
    struct terminal_relay *relay = allocate(1, sizeof *relay);
    struct terminal_modes modes;
    int ends[2];
    relay->terminal = open_terminal(descriptor);
    relay->output = fcntl(relay->terminal, F_DUPFD_CLOEXEC, 0);
    if (relay->output < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0 ||
        ioctl(descriptor, TCGETS, &modes) < 0)
        fail("cannot relay the terminal: %m; redirect the standard streams to do without it");
    stall_watch(relay->output);
    relay->filter = terminal_filter_create(filter_flags);
    relay->channel = ends[0];
    relay->shares_output = shares_output;
    if (!in_foreground(relay))
        assume_cooked(&modes);
    send_packet(relay, TERMINAL_MODES, &modes, sizeof modes);
    terminal_relay_resize(relay);
    *far_end = ends[1];
    return relay;
}
