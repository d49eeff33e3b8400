/*
 * The master of a pty that stands for the user's terminal: a channel to interpose.
 *
 * The channel never blocks. It is read only while a whole packet fits, so a guest that takes no
 * input holds up the user's typing as it would outside. It closes only from its watch or at the
 * end, never under code that is using the terminal.
 */
#include "terminal.h"

#include "kernel/host.h"
#include "kernel/report.h"
#include "wire/terminal_channel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct terminal_channel {
    struct list_link link;
    struct terminal *terminal;
    int descriptor;
    struct host_watch watch;
    bool claimed;
    bool claim_unsent;
    bool input_held; /* packets may be waiting for room */
};

static struct list channels;
static struct wait_queue progress;

static bool send_packet(const struct terminal_channel *channel,
                        const struct terminal_packet *packet, size_t length)
{
    return host_write(channel->descriptor, packet, 1 + length, HOST_POSITION, 0) > 0;
}

void terminal_channel_send(struct terminal *terminal)
{
    struct terminal_channel *channel = terminal->channel;
    struct terminal_packet packet;
    if (!channel)
        return;
    packet.kind = TERMINAL_CLAIM;
    if (channel->claim_unsent && !send_packet(channel, &packet, 0))
        return;
    channel->claim_unsent = false;

    packet.kind = TERMINAL_BYTES;
    while (terminal->output.length > 0) {
        size_t length = byte_ring_peek(&terminal->output, packet.data, sizeof packet.data);
        /* interpose looks for the pair "\r\n", so it must not be split. */
        length -= length == sizeof packet.data && packet.data[length - 1] == '\r';
        if (!send_packet(channel, &packet, length))
            return;
        terminal_consume_output(terminal, length);
    }
}

void terminal_channel_claim(struct terminal *terminal)
{
    struct terminal_channel *channel = terminal->channel;
    if (!channel || channel->claimed)
        return;
    channel->claimed = channel->claim_unsent = true;
    terminal_channel_send(terminal);
}

static void claim_lapsed(struct terminal *terminal)
{
    terminal->channel->claimed = false;
    LIST_FOR_EACH(struct waiter, waiter, &terminal->slave_queue.waiters, link) {
        if (waiter->events & POLLIN)
            terminal_channel_claim(terminal);
    }
}

static void take_packet(struct terminal *terminal, const struct terminal_packet *packet,
                        size_t length)
{
    struct winsize size;
    if (packet->kind == TERMINAL_BYTES || packet->kind == TERMINAL_TYPED_AHEAD) {
        byte_ring_add(&terminal->arrived, packet->data, length);
        if (packet->kind == TERMINAL_TYPED_AHEAD)
            terminal->already_echoed = terminal->arrived.length;
        outside_events++;
        terminal_process_input(terminal);
    } else if (packet->kind == TERMINAL_MODES && length == sizeof(struct termios)) {
        memcpy(&terminal->modes, packet->data, length);
    } else if (packet->kind == TERMINAL_SIZE && length == sizeof size) {
        memcpy(&size, packet->data, sizeof size);
        terminal_resize(terminal, &size);
    } else if (packet->kind == TERMINAL_RELEASED) {
        claim_lapsed(terminal);
    }
}

void terminal_channel_receive(struct terminal *terminal)
{
    struct terminal_channel *channel = terminal->channel;
    struct terminal_packet packet;
    while (channel && channel->input_held &&
           terminal->arrived.length + sizeof packet.data <= TERMINAL_ARRIVED_MAX) {
        ssize_t length = host_read(channel->descriptor, &packet, sizeof packet, HOST_POSITION, 0);
        if (length > 0)
            take_packet(terminal, &packet, length - 1);
        else
            channel->input_held = false;
    }
}

static void channel_close(struct terminal_channel *channel)
{
    host_watch_stop(&channel->watch);
    host_close(channel->descriptor);
    list_remove(&channel->link);
    channel->terminal->channel = NULL;
    terminal_close_master(channel->terminal);
    free(channel);
}

static void channel_ready(struct host_watch *watch, uint32_t events)
{
    struct terminal_channel *channel = CONTAINER_OF(watch, struct terminal_channel, watch);
    channel->input_held |= (events & POLLIN) != 0;
    terminal_channel_receive(channel->terminal);
    terminal_channel_send(channel->terminal);
    if (events & (POLLHUP | POLLERR))
        channel_close(channel);
    wait_queue_wake(&progress, WAIT_ANY);
}

int terminal_channel_start(int descriptor, struct terminal **terminal)
{
    struct terminal_channel *channel = calloc(1, sizeof *channel);
    int error = channel ? terminal_create(terminal) : -ENOMEM;
    if (error) {
        free(channel);
        return error;
    }
    (*terminal)->channel = channel;
    channel->terminal = *terminal;
    channel->descriptor = descriptor;
    channel->watch.ready = channel_ready;
    channel->input_held = true;
    list_append(&channels, &channel->link);
    terminal_channel_receive(*terminal);
    return host_watch_start(&channel->watch, descriptor);
}

static bool has_output(int descriptor)
{
    LIST_FOR_EACH(struct terminal_channel, channel, &channels, link) {
        if (channel->descriptor == descriptor)
            return channel->terminal->output.length > 0;
    }
    return false;
}

void terminal_channel_flush(int descriptor)
{
    while (has_output(descriptor))
        wait_on_uninterruptibly(&progress);
}

void terminal_channels_finish(void)
{
    while (!list_is_empty(&channels)) {
        struct terminal_channel *channel = LIST_ITEM(channels.first, struct terminal_channel, link);
        if (channel->terminal->output.length > 0)
            wait_on_uninterruptibly(&progress);
        else
            channel_close(channel);
    }
}
