/*
 * The data of Unix datagram and seqpacket sockets.
 *
 * A sender waits for two things: room in its own buffer, and, unless the receiver is connected back
 * to it, room in the receiver's queue. A datagram socket learns that its peer has closed only when
 * it next sends.
 */
#include "unix.h"

/* Linux keeps this much of a send buffer back from the largest datagram. */
#define BUFFER_RESERVE 32

static bool may_send(const struct unix_socket *self, const struct unix_socket *receiver)
{
    return !receiver->peer || receiver->peer == self;
}

static bool is_full_for(const struct unix_socket *receiver, const struct unix_socket *sender)
{
    return receiver != sender && receiver->peer != sender &&
           receiver->socket.received.count > UNIX_DATAGRAMS_MAX;
}

bool unix_datagram_watch_peer(struct unix_socket *self)
{
    if (!self->peer || !is_full_for(self->peer, self))
        return false;
    if (!list_is_linked(&self->relay.link))
        wait_queue_add(&self->peer->room, &self->relay);
    return true;
}

/* What the old peer sent is dropped, and if it thought the two were a pair, it is told. */
static void change_peer(struct unix_socket *self, struct unix_socket *peer)
{
    struct unix_socket *before = self->peer;
    if (before && before != peer && self->socket.received.count > 0) {
        if (before != self && !before->closed && before->peer == self) {
            before->socket.error = -ECONNRESET;
            socket_wake(&before->socket, POLLERR);
        }
        packet_queue_clear(&self->socket.received);
        wait_queue_wake(&self->room, WAIT_ANY);
    }
    unix_set_peer(self, peer);
    self->connected = peer != NULL;
    if (before)
        socket_wake(&self->socket, EVENTS_WRITABLE);
}

int unix_datagram_connect(struct socket *socket, const struct socket_address *address)
{
    struct unix_socket *self = unix_of(socket);
    struct unix_socket *peer = NULL;
    if (address->family == AF_UNSPEC) {
        change_peer(self, NULL);
        return 0;
    }
    int result = unix_bind_for_credentials(self);
    if (result == 0)
        result = unix_find(address, SOCK_DGRAM, &peer);
    if (result != 0)
        return result;
    if (may_send(self, peer))
        change_peer(self, peer);
    else
        result = -EPERM;
    socket_put(&peer->socket);
    return result;
}

static int find_receiver(struct unix_socket *self, const struct socket_message *message,
                         struct unix_socket **receiver)
{
    if (message->address.length > 0 && self->socket.type == SOCK_DGRAM)
        return unix_find(&message->address, SOCK_DGRAM, receiver);
    if (!self->peer)
        return -ENOTCONN;
    *receiver = unix_of(socket_get(&self->peer->socket));
    return 0;
}

/* Parks until the receiver can take a datagram, or never will. */
static int wait_for_receiver(struct unix_socket *self, struct unix_socket *receiver,
                             int64_t deadline)
{
    for (;;) {
        if (receiver->closed && self->socket.type == SOCK_DGRAM) {
            if (self->peer == receiver)
                change_peer(self, NULL);
            return -ECONNREFUSED;
        }
        if (!may_send(self, receiver))
            return -EPERM;
        if (receiver->socket.shutdown & SHUTDOWN_RECEIVE)
            return -EPIPE;
        if (!is_full_for(receiver, self))
            return 0;
        unix_datagram_watch_peer(self);
        int result = socket_wait_for_room(&self->socket, &receiver->room, deadline);
        if (result < 0)
            return result;
    }
}

static ssize_t send_datagram(struct unix_socket *self, struct socket_message *message,
                             struct unix_extras *extras)
{
    struct socket *socket = &self->socket;
    size_t length = message->io->remaining;
    if (message->flags & MSG_OOB)
        return -EOPNOTSUPP;
    int result = unix_bind_for_credentials(self);
    if (result < 0)
        return result;
    if (length > (size_t)socket->options.send_buffer - BUFFER_RESERVE)
        return -EMSGSIZE;

    int64_t deadline = socket_deadline(socket->options.send_timeout, message->flags);
    struct packet *packet = NULL;
    struct unix_socket *receiver = NULL;
    result = unix_make_packet(self, message, length, extras, deadline, &packet);
    if (result == 0)
        result = find_receiver(self, message, &receiver);
    if (result == 0)
        result = wait_for_receiver(self, receiver, deadline);
    if (result == 0) {
        packet->arrival = clock_realtime();
        unix_deliver(receiver, packet);
    } else {
        packet_free(packet);
    }
    if (receiver)
        socket_put(&receiver->socket);
    return result < 0 ? result : (ssize_t)length;
}

ssize_t unix_datagram_send(struct socket *socket, struct socket_message *message)
{
    struct unix_socket *self = unix_of(socket);
    if (socket->type == SOCK_SEQPACKET && socket->error)
        return socket_take_error(socket);
    if (socket->type == SOCK_SEQPACKET && !self->connected)
        return -ENOTCONN;
    struct unix_extras extras;
    ssize_t result = unix_read_extras(message, &extras);
    if (result < 0)
        return result;
    result = send_datagram(self, message, &extras);
    rights_release(extras.rights);
    return result;
}

static void describe(struct socket *socket, struct packet *packet, struct socket_message *message)
{
    message->address = packet->local.sender->name;
    unix_put_credentials(socket, message, &packet->local.credentials);
    unix_put_rights(packet, message);
}

ssize_t unix_datagram_receive(struct socket *socket, struct socket_message *message)
{
    struct unix_socket *self = unix_of(socket);
    if (socket->type == SOCK_SEQPACKET && !self->connected)
        return -ENOTCONN;
    if (message->flags & MSG_OOB)
        return -EOPNOTSUPP;
    ssize_t result = socket_receive_datagram(socket, message, describe);
    if (socket->received.count <= UNIX_DATAGRAMS_MAX)
        wait_queue_wake(&self->room, EVENTS_WRITABLE);
    return result;
}
