/*
 * Laying a busy download's next bytes out for a reader, which then needs no call for them.
 *
 * A read buffer is a copy of the receive queue, followed by bytes that come straight from the link.
 * The queue keeps its own meanwhile and gets no more, so the socket counts as readable. It really
 * is, because a reader never takes a read buffer's last byte.
 */
#include "tcp.h"

#include <string.h>

#define FIRST_READ_BUFFER_AFTER MIB
/* Bytes that come back cost two more copies, so a reader that leaves many waits this long. */
#define PAUSE_BYTES (8 * MIB)
/* Beyond a whole number of reads, so that the last of those is served too. */
#define SPARE_BYTES 512

static bool may_begin(struct tcp_socket *self, size_t capacity, size_t read_size)
{
    const struct socket *socket = tcp_socket(self);
    return self->link && self->link->read_directly && read_size <= capacity / 4 &&
           !self->read_buffer.is_stopped &&
           self->bytes_received >= MAX(FIRST_READ_BUFFER_AFTER, self->read_buffer.paused_until) &&
           socket->received.bytes > 0 && socket->received.bytes <= capacity / 2 &&
           socket->options.receive_low_water == 1 && socket->options.peek_offset < 0 &&
           !netstack_memory_is_tight();
}

size_t socket_begin_read_buffer(struct socket *socket, struct descriptor_claim *claim, void *bytes,
                                size_t capacity, size_t read_size)
{
    if (socket->operations != &tcp_operations || !may_begin(tcp_of(socket), capacity, read_size))
        return 0;
    struct tcp_socket *self = tcp_of(socket);
    size_t queued = socket->received.bytes;
    size_t whole_reads = (capacity - SPARE_BYTES) / read_size;
    struct io io;
    io_from_local(&io, (char *)bytes + queued, whole_reads * read_size + SPARE_BYTES - queued);
    ssize_t count = self->link->read_directly(self, &io);
    if (count <= 0)
        return 0;
    char *next = bytes;
    LIST_FOR_EACH(struct packet, packet, &socket->received.packets, link)
        next = mempcpy(next, packet->data + packet->start, packet_length(packet));
    self->read_buffer.claim = claim;
    self->read_buffer.length = queued + count;
    self->read_buffer.read_size = read_size;
    netstack_memory_reserve(self->read_buffer.length);
    return self->read_buffer.length;
}

void socket_end_read_buffer(struct socket *socket, const void *bytes, size_t taken)
{
    struct tcp_socket *self = tcp_of(socket);
    size_t length = self->read_buffer.length;
    size_t at = MAX(taken, socket->received.bytes);
    self->read_buffer.claim = NULL;
    netstack_memory_release(length);
    packet_queue_discard(&socket->received, MIN(taken, socket->received.bytes));
    if (at + MAX(self->read_buffer.read_size, TCP_PACKET_BYTES) + SPARE_BYTES < length)
        self->read_buffer.paused_until = self->bytes_received + PAUSE_BYTES;
    for (; at < length; at += TCP_PACKET_BYTES) {
        struct packet *packet =
            packet_from_bytes((const char *)bytes + at, MIN(length - at, TCP_PACKET_BYTES));
        if (!packet) {
            tcp_finish(self, -ENOBUFS, true);
            return;
        }
        packet_queue_append(&socket->received, packet);
    }
}

void tcp_stop_read_buffers(struct tcp_socket *self)
{
    self->read_buffer.is_stopped = true;
    if (self->read_buffer.claim)
        descriptor_claim_end(self->read_buffer.claim);
}
