/*
 * Reading and writing TCP streams, and their readiness.
 *
 * An urgent byte stays in the stream, and the socket remembers its position: ordinary reads stop in
 * front of it and then step over it. Writers are woken only if one has found the buffer full, so an
 * edge-triggered poller hears of room once for each time that it ran out.
 */
#include "tcp.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

/* Small writes get this much room, so that those which follow can join them. */
#define SMALL_PACKET_BYTES 1024
/* From this size on, a host call of its own costs a read less than a copy does. */
#define BULK_READ_BYTES (32 * KIB)
#define CORK_DURATION (NANOSECONDS_PER_SECOND / 5)

static size_t send_limit(const struct tcp_socket *self)
{
    size_t limit = self->inet.socket.options.send_buffer;
    return netstack_memory_is_tight() ? MIN(limit, TCP_PACKET_BYTES) : limit;
}

bool tcp_is_writable(const struct tcp_socket *self)
{
    return self->sending.bytes * 3 <= send_limit(self) * 2;
}

/* Returns 0 if there is room for data now, -EAGAIN if there may be later, or an error. */
static int check_sending(struct tcp_socket *self)
{
    struct socket *socket = tcp_socket(self);
    if (socket->error)
        return socket->error;
    if (self->state == TCP_SYN_SENT)
        return -EAGAIN;
    if (self->state != TCP_ESTABLISHED && self->state != TCP_CLOSE_WAIT)
        return -EPIPE;
    if (self->sending.bytes < send_limit(self))
        return 0;
    self->wants_room = true;
    return -EAGAIN;
}

static ssize_t queue_packet(struct tcp_socket *self, struct socket_message *message)
{
    size_t urgent = message->flags & MSG_OOB ? 1 : 0;
    size_t ordinary = message->io->remaining - urgent;
    size_t length = MIN(MIN(ordinary, TCP_PACKET_BYTES), send_limit(self) - self->sending.bytes);
    length = MAX(length, 1);
    struct packet *packet = packet_create(MAX(length, SMALL_PACKET_BYTES));
    if (!packet)
        return -ENOBUFS;
    if (io_take(message->io, packet->data, length) != (ssize_t)length) {
        packet_free(packet);
        return -EFAULT;
    }
    packet->end = length;
    packet->urgent = ordinary == 0;
    packet_queue_merge(&self->sending, packet);
    return length;
}

static void end_cork(struct timer *timer)
{
    struct tcp_socket *self = CONTAINER_OF(timer, struct tcp_socket, timer);
    self->link->transmit(self);
}

static void push(struct tcp_socket *self, int flags)
{
    bool corked = (self->options.cork || (flags & MSG_MORE)) && !(flags & MSG_OOB);
    if (!corked || self->sending.bytes >= MIN(send_limit(self), TCP_PACKET_BYTES) / 2) {
        timer_cancel(&self->timer);
        self->link->transmit(self);
    } else if (!self->timer.armed) {
        self->timer.fire = end_cork;
        timer_start(&self->timer, deadline_after(CORK_DURATION));
    }
}

static int check_control(const struct socket_message *message)
{
    size_t position = 0;
    struct control_item item;
    int result = 0;
    while (result == 0 && (result = control_next(message, &position, &item)) > 0)
        result = item.level == SOL_SOCKET ? control_check_plain(&item) : 0;
    return result;
}

ssize_t tcp_send(struct socket *socket, struct socket_message *message)
{
    struct tcp_socket *self = tcp_of(socket);
    int64_t deadline = socket_deadline(socket->options.send_timeout, message->flags);
    ssize_t result = check_control(message);
    size_t sent = 0;
    while (result >= 0) {
        result = check_sending(self);
        if (message->io->remaining == 0 && (result != -EAGAIN || self->state != TCP_SYN_SENT)) {
            result = result == -EAGAIN ? 0 : result;
            break;
        }
        if (result == -EAGAIN) {
            result = socket_wait_for_room(socket, &socket->queue, deadline);
        } else if (result == 0 && (result = queue_packet(self, message)) > 0) {
            sent += result;
            /* The urgent byte is a packet of its own, but leaves together with the rest. */
            bool urgent_next = (message->flags & MSG_OOB) && message->io->remaining == 1;
            push(self, urgent_next ? MSG_MORE : message->flags);
        }
    }
    if (sent > 0)
        return sent;
    if (result == socket->error)
        socket->error = 0;
    return socket_signal_broken_pipe(result, message->flags);
}

uint64_t tcp_read_position(const struct tcp_socket *self)
{
    return self->bytes_received - self->inet.socket.received.bytes;
}

/* Whether the urgent byte lies this many bytes into the receive queue. */
static bool urgent_is_at(const struct tcp_socket *self, size_t offset)
{
    return self->urgent != URGENT_NONE && self->urgent_position == tcp_read_position(self) + offset;
}

static ssize_t receive_urgent(struct tcp_socket *self, struct socket_message *message)
{
    if (self->urgent != URGENT_UNREAD || tcp_socket(self)->options.urgent_inline)
        return -EINVAL;
    if (self->state == TCP_CLOSE && !self->fin_received)
        return -ENOTCONN;
    if (!(message->flags & MSG_PEEK))
        self->urgent = URGENT_READ;
    message->result_flags |= MSG_OOB;
    if (message->io->remaining == 0) {
        message->result_flags |= MSG_TRUNC;
        return 0;
    }
    return message->flags & MSG_TRUNC ? 1 : io_put(message->io, &self->urgent_byte, 1);
}

struct reading {
    struct socket_message *message;
    size_t offset; /* into the receive queue; only a peek moves it */
    size_t copied;
};

static void consume(struct tcp_socket *self, struct reading *reading, size_t length)
{
    socket_peek_advance(tcp_socket(self), reading->message->flags, length);
    if (reading->message->flags & MSG_PEEK) {
        reading->offset += length;
        return;
    }
    packet_queue_discard(&tcp_socket(self)->received, length);
    if (self->urgent_position < tcp_read_position(self))
        self->urgent = URGENT_NONE;
}

/* Reads from the one packet that holds the next byte, up to the urgent byte. */
static int read_packet(struct tcp_socket *self, struct reading *reading)
{
    struct io *io = reading->message->io;
    if (urgent_is_at(self, reading->offset) && !tcp_socket(self)->options.urgent_inline) {
        consume(self, reading, 1);
        return 0;
    }
    struct packet *packet = packet_queue_first(&tcp_socket(self)->received);
    size_t skip = reading->offset;
    for (; skip >= packet_length(packet); packet = packet_next(packet))
        skip -= packet_length(packet);

    size_t count = MIN(packet_length(packet) - skip, io->remaining);
    uint64_t position = tcp_read_position(self) + reading->offset;
    if (self->urgent != URGENT_NONE && self->urgent_position > position)
        count = MIN(count, self->urgent_position - position);
    if (reading->message->flags & MSG_TRUNC)
        io_skip(io, count);
    else if (packet_copy_out(packet, skip, count, io) < 0)
        return -EFAULT;
    reading->copied += count;
    consume(self, reading, count);
    return 0;
}

/* With nothing left to read: returns 1 if more may come, 0 at the end, or an error. */
static int check_receiving(struct tcp_socket *self, bool has_copied)
{
    struct socket *socket = tcp_socket(self);
    if (self->fin_received || (has_copied && socket->error))
        return 0;
    if (socket->error)
        return socket_take_error(socket);
    if (socket->shutdown & SHUTDOWN_RECEIVE)
        return 0;
    return self->state == TCP_CLOSE ? -ENOTCONN : 1;
}

static size_t readable_bytes(const struct tcp_socket *self)
{
    const struct socket *socket = &self->inet.socket;
    if (self->urgent == URGENT_NONE || socket->options.urgent_inline)
        return socket->received.bytes;
    return self->urgent_position - tcp_read_position(self);
}

static void refill(struct tcp_socket *self)
{
    if (self->link && self->state != TCP_SYN_SENT)
        self->link->refill(self);
}

/* Returns the count, 0 if the queue must be used, or an error. */
static ssize_t read_directly(struct tcp_socket *self, struct reading *reading)
{
    if (!self->reads_in_bulk || tcp_socket(self)->received.bytes > 0 || !self->link ||
        !self->link->read_directly || (reading->message->flags & (MSG_PEEK | MSG_TRUNC)))
        return 0;
    ssize_t count = self->link->read_directly(self, reading->message->io);
    reading->copied += MAX(count, 0);
    return count;
}

static int read_stream(struct tcp_socket *self, struct reading *reading)
{
    struct socket *socket = tcp_socket(self);
    struct socket_message *message = reading->message;
    size_t target = socket_receive_target(socket, message);
    int64_t deadline = socket_deadline(socket->options.receive_timeout, message->flags);
    int result = 0;
    while (result == 0 && !(reading->copied > 0 && urgent_is_at(self, reading->offset))) {
        ssize_t count = read_directly(self, reading);
        if (count < 0 || (count > 0 && message->io->remaining == 0))
            return MIN(count, 0);
        if (count > 0)
            continue;
        self->reads_in_bulk &= !(message->flags & MSG_PEEK);
        if (reading->offset >= socket->received.bytes)
            refill(self);
        if (reading->offset < socket->received.bytes) {
            result = read_packet(self, reading);
            if (message->io->remaining == 0)
                break;
            continue;
        }
        if (reading->copied >= target || (result = check_receiving(self, reading->copied)) <= 0)
            break;
        result = socket_wait(&socket->queue, POLLIN, deadline);
    }
    return result;
}

ssize_t tcp_receive(struct socket *socket, struct socket_message *message)
{
    struct tcp_socket *self = tcp_of(socket);
    if (message->flags & MSG_ERRQUEUE)
        return -EAGAIN;
    if (socket->listening)
        return -ENOTCONN;
    if (message->flags & MSG_OOB)
        return receive_urgent(self, message);

    struct reading reading = {message, socket_peek_skip(socket, message->flags), 0};
    self->reads_in_bulk = message->io->remaining >= BULK_READ_BYTES;
    int result = read_stream(self, &reading);
    if (reading.copied > 0)
        refill(self);
    else if (result < 0)
        return result;
    /* At the end of the stream Linux says 1, so that the guest reads again and learns of it. */
    if (self->options.tells_queue)
        control_put_int(message, IPPROTO_TCP, TCP_CM_INQ,
                        MAX(socket->received.bytes, (size_t)self->fin_received));
    return reading.copied;
}

static bool is_readable(const struct tcp_socket *self)
{
    const struct socket *socket = &self->inet.socket;
    size_t hidden = urgent_is_at(self, 0) && !socket->options.urgent_inline;
    return socket->received.bytes >= socket->options.receive_low_water + hidden ||
           !tcp_window_is_open(self);
}

uint32_t tcp_poll(struct socket *socket)
{
    struct tcp_socket *self = tcp_of(socket);
    if (socket->listening)
        return socket->pending_count > 0 ? EVENTS_READABLE : 0;
    uint32_t events = socket_poll_state(socket);
    if (self->state == TCP_CLOSE)
        events |= POLLHUP;
    if (self->state == TCP_SYN_SENT)
        return events;
    if (is_readable(self))
        events |= EVENTS_READABLE;
    if (self->urgent == URGENT_UNREAD)
        events |= POLLPRI;
    if ((socket->shutdown & SHUTDOWN_SEND) || tcp_is_writable(self))
        return events | POLLOUT | POLLWRNORM;
    self->wants_room = true;
    return events;
}

long tcp_measure(struct socket *socket, unsigned request)
{
    struct tcp_socket *self = tcp_of(socket);
    if (request == SIOCATMARK)
        return urgent_is_at(self, 0);
    if (socket->listening)
        return -EINVAL;
    if (request != SIOCINQ)
        return self->sending.bytes;
    self->reads_in_bulk = false;
    refill(self);
    return readable_bytes(self);
}
