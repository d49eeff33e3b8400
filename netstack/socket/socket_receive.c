/*
 * The parts of receiving that protocols share: peeking, and taking one datagram.
 *
 * A datagram is copied without giving up the kernel lock, so two readers never see the same one
 * unless they peek.
 */
#include "socket.h"

size_t socket_receive_target(const struct socket *socket, const struct socket_message *message)
{
    size_t wanted = message->io->remaining;
    if (!(message->flags & MSG_WAITALL))
        wanted = MIN(wanted, (size_t)socket->options.receive_low_water);
    return MAX(wanted, 1);
}

size_t socket_peek_skip(const struct socket *socket, int flags)
{
    return (flags & MSG_PEEK) && socket->options.peek_offset > 0 ? socket->options.peek_offset : 0;
}

void socket_peek_advance(struct socket *socket, int flags, size_t length)
{
    int64_t offset = socket->options.peek_offset;
    if (offset < 0)
        return;
    offset += flags & MSG_PEEK ? (int64_t)length : -(int64_t)length;
    socket->options.peek_offset = MAX(MIN(offset, INT32_MAX), 0);
}

/* The datagram that holds the byte skip bytes into the queue; skip becomes the offset in it. */
static struct packet *find_datagram(const struct socket *socket, size_t *skip)
{
    LIST_FOR_EACH(struct packet, packet, &socket->received.packets, link) {
        if (*skip == 0 || *skip < packet_length(packet))
            return packet;
        *skip -= packet_length(packet);
    }
    return NULL;
}

/* Returns 0 with no packet at the end of the data. */
static int wait_for_datagram(struct socket *socket, int flags, struct packet **packet, size_t *skip)
{
    int64_t deadline = socket_deadline(socket->options.receive_timeout, flags);
    for (;;) {
        if (socket->error)
            return socket_take_error(socket);
        *skip = socket_peek_skip(socket, flags);
        *packet = find_datagram(socket, skip);
        if (*packet)
            return 0;
        /* A datagram socket that may not wait says EAGAIN even after a shutdown. */
        bool sees_end = deadline != 0 || socket->type == SOCK_SEQPACKET;
        if (sees_end && (socket->shutdown & SHUTDOWN_RECEIVE))
            return 0;
        int result = socket_wait(&socket->queue, POLLIN, deadline);
        if (result < 0)
            return result;
    }
}

ssize_t socket_receive_datagram(struct socket *socket, struct socket_message *message,
                                datagram_describe *describe)
{
    struct packet *packet = NULL;
    size_t skip = 0;
    int result = wait_for_datagram(socket, message->flags, &packet, &skip);
    if (result < 0 || !packet)
        return result;

    bool peek = message->flags & MSG_PEEK;
    size_t length = packet_length(packet) - skip;
    size_t count = MIN(length, message->io->remaining);
    if (!peek)
        packet_queue_remove(&socket->received, packet);
    result = packet_copy_out(packet, skip, count, message->io);
    if (result == 0) {
        if (count < length)
            message->result_flags |= MSG_TRUNC;
        socket->last_arrival = packet->arrival;
        control_put_timestamp(message, socket, packet->arrival);
        describe(socket, packet, message);
        socket_peek_advance(socket, message->flags, peek ? count : length);
    }
    if (!peek)
        packet_free(packet);
    if (result < 0)
        return result;
    return message->flags & MSG_TRUNC ? length : count;
}
