/*
 * The data of Unix stream sockets.
 *
 * A read stops after a packet that carries descriptors, where the writer changes under SO_PASSCRED,
 * and in front of an urgent byte. An urgent byte that MSG_OOB has taken stays in the queue as an
 * empty packet, which marks its place.
 */
#include "unix.h"

#include <string.h>

/* Linux's size, on which the amount that fits in a send buffer depends. */
#define PACKET_BYTES_MAX 36544

static int send_packet(struct unix_socket *self, struct socket_message *message, size_t length,
                       struct unix_extras *extras, int64_t deadline, bool urgent)
{
    struct unix_socket *peer = self->peer;
    struct packet *packet = NULL;
    int result = unix_make_packet(self, message, length, extras, deadline, &packet);
    if (result < 0)
        return result;
    if (peer->socket.shutdown & SHUTDOWN_RECEIVE) {
        packet_free(packet);
        return -EPIPE;
    }
    if (urgent) {
        peer->urgent = packet;
        socket_signal_urgent(&peer->socket);
    }
    unix_deliver(peer, packet);
    return 0;
}

static ssize_t send_bytes(struct unix_socket *self, struct socket_message *message,
                          struct unix_extras *extras)
{
    struct socket *socket = &self->socket;
    size_t total = message->io->remaining;
    size_t urgent = message->flags & MSG_OOB ? 1 : 0;
    if (total < urgent)
        return -EOPNOTSUPP;
    if (message->address.length > 0)
        return self->connected ? -EISCONN : -EOPNOTSUPP;
    if (!self->peer)
        return -ENOTCONN;

    int64_t deadline = socket_deadline(socket->options.send_timeout, message->flags);
    int result = socket->shutdown & SHUTDOWN_SEND ? -EPIPE : 0;
    size_t sent = 0;
    while (result == 0 && sent < total) {
        size_t length = MIN(total - urgent - sent, PACKET_BYTES_MAX);
        length = MIN(length, (size_t)socket->options.send_buffer / 2 - 64);
        result = send_packet(self, message, MAX(length, 1), extras, deadline, length == 0);
        if (result == 0)
            sent += MAX(length, 1);
    }
    return sent > 0 ? (ssize_t)sent : socket_signal_broken_pipe(result, message->flags);
}

ssize_t unix_stream_send(struct socket *socket, struct socket_message *message)
{
    struct unix_extras extras;
    ssize_t result = unix_read_extras(message, &extras);
    if (result < 0)
        return result;
    result = send_bytes(unix_of(socket), message, &extras);
    rights_release(extras.rights);
    return result;
}

bool unix_stream_at_mark(const struct unix_socket *self)
{
    const struct packet *first = packet_queue_first(&self->socket.received);
    if (!first || self->socket.type != SOCK_STREAM)
        return false;
    return first == self->urgent ||
           (packet_length(first) == 0 && (!self->urgent || packet_next(first) == self->urgent));
}

static void drop_packet(struct socket *socket, struct packet *packet)
{
    packet_queue_remove(&socket->received, packet);
    packet_free(packet);
}

static ssize_t receive_urgent(struct unix_socket *self, struct socket_message *message)
{
    struct packet *packet = self->urgent;
    if (!packet || self->socket.options.urgent_inline)
        return -EINVAL;
    int result = packet_copy_out(packet, 0, MIN(message->io->remaining, 1), message->io);
    if (!(message->flags & MSG_PEEK)) {
        self->urgent = NULL;
        packet_queue_advance(&self->socket.received, packet, 1);
        struct packet *before = LIST_ITEM(packet->link.previous, struct packet, link);
        if (before && packet_length(before) == 0)
            drop_packet(&self->socket, before);
    }
    message->result_flags |= MSG_OOB;
    return result < 0 ? result : 1;
}

struct reading {
    struct socket_message *message;
    bool peek;
    size_t copied;
    bool finished; /* it met a boundary, and must not wait for more */
    struct ucred writer;
};

/* Steps over the marks of urgent data at packet. Returns the packet to read next, if any. */
static struct packet *pass_urgent(struct unix_socket *self, struct packet *packet,
                                  struct reading *reading)
{
    while (packet && (packet == self->urgent || packet_length(packet) == 0)) {
        bool unread = packet == self->urgent;
        if (reading->copied > 0 && (unread || !self->urgent)) {
            reading->finished = true;
            return NULL;
        }
        if (unread && !reading->peek)
            self->urgent = NULL;
        if (unread && self->socket.options.urgent_inline)
            break;
        struct packet *next = packet_next(packet);
        if (!reading->peek)
            drop_packet(&self->socket, packet);
        packet = next;
    }
    return packet;
}

static int read_packet(struct socket *socket, struct packet *packet, size_t skip,
                       struct reading *reading)
{
    struct socket_message *message = reading->message;
    size_t count = MIN(packet_length(packet) - skip, message->io->remaining);
    int result = packet_copy_out(packet, skip, count, message->io);
    if (result < 0)
        return result;
    if (reading->copied == 0) {
        reading->writer = packet->local.credentials;
        if (packet->local.sender->name.length > 0)
            message->address = packet->local.sender->name;
        unix_put_credentials(socket, message, &reading->writer);
    }
    reading->copied += count;
    reading->finished = packet->local.rights || message->io->remaining == 0;
    socket_peek_advance(socket, message->flags, count);
    unix_put_rights(packet, message);
    if (reading->peek)
        return 0;
    packet_queue_advance(&socket->received, packet, count);
    if (packet_length(packet) == 0)
        drop_packet(socket, packet);
    return 0;
}

/* Copies what the queue holds now. */
static int read_queue(struct unix_socket *self, struct reading *reading)
{
    struct socket *socket = &self->socket;
    size_t skip = socket_peek_skip(socket, reading->message->flags);
    struct packet *packet = packet_queue_first(&socket->received);
    while (!reading->finished && (packet = pass_urgent(self, packet, reading))) {
        struct packet *next = packet_next(packet);
        if (skip >= packet_length(packet)) {
            skip -= packet_length(packet);
        } else if (reading->copied > 0 && socket->options.pass_credentials &&
                   memcmp(&reading->writer, &packet->local.credentials, sizeof(struct ucred)) !=
                       0) {
            reading->finished = true;
        } else {
            int result = read_packet(socket, packet, skip, reading);
            if (result < 0)
                return result;
            skip = 0;
        }
        packet = next;
    }
    return 0;
}

ssize_t unix_stream_receive(struct socket *socket, struct socket_message *message)
{
    struct unix_socket *self = unix_of(socket);
    if (!self->connected)
        return -EINVAL;
    if (message->flags & MSG_OOB)
        return receive_urgent(self, message);

    struct reading reading = {.message = message, .peek = message->flags & MSG_PEEK};
    size_t target = reading.peek ? 1 : socket_receive_target(socket, message);
    int64_t deadline = socket_deadline(socket->options.receive_timeout, message->flags);
    int result = 0;
    while ((result = read_queue(self, &reading)) == 0) {
        if (reading.finished || reading.copied >= target)
            break;
        result = socket_take_error(socket);
        if (result < 0 || (socket->shutdown & SHUTDOWN_RECEIVE))
            break;
        result = socket_wait(&socket->queue, POLLIN, deadline);
        if (result < 0)
            break;
    }
    if (result == 0 && reading.copied == 0)
        unix_put_credentials(socket, message, &reading.writer);
    return reading.copied > 0 ? (ssize_t)reading.copied : result;
}
