/*
 * TCP's state machine, and what a link may do to a connection.
 *
 * A socket has a link exactly while it is between tcp_begin and tcp_finish. TIME_WAIT is a separate
 * socket with no file and no link, which only keeps the port, so that bind fails as on Linux.
 */
#include "tcp.h"

#include "netstack/socket/counters.h"

#define TIME_WAIT_DURATION (60 * NANOSECONDS_PER_SECOND)

static size_t time_waits;

void tcp_begin(struct tcp_socket *self, const struct tcp_link *link)
{
    struct socket *socket = socket_get(tcp_socket(self));
    socket->error = 0;
    socket->shutdown = 0;
    netstack_counters.tcp_connects += socket->file != NULL;
    netstack_counters.tcp_accepts += socket->file == NULL;
    self->state = TCP_SYN_SENT;
    self->link = link;
    self->read_buffer.is_stopped = false;
    self->read_buffer.paused_until = 0;
}

void tcp_establish(struct tcp_socket *self)
{
    struct socket *socket = tcp_socket(self);
    timer_cancel(&self->timer);
    self->state = TCP_ESTABLISHED;
    if (!socket->options.send_buffer_set)
        socket->options.send_buffer = self->link->send_buffer;
    if (socket->file)
        socket->file->found_full = true; /* so that O_ASYNC tells of the connection */
    socket_wake(socket, EVENTS_WRITABLE);
}

void tcp_finish(struct tcp_socket *self, int error, bool reset)
{
    struct socket *socket = tcp_socket(self);
    const struct tcp_link *link = self->link;
    tcp_stop_read_buffers(self);
    if (self->state == TCP_CLOSE)
        return;
    if (self->state == TCP_TIME_WAIT)
        time_waits--;
    netstack_counters.tcp_failed_connects += self->state == TCP_SYN_SENT;
    netstack_counters.tcp_resets += self->state == TCP_ESTABLISHED || self->state == TCP_CLOSE_WAIT;
    self->state = TCP_CLOSE;
    self->link = NULL;
    self->fin_due = false;
    socket->shutdown = SHUTDOWN_BOTH;
    if (error)
        socket->error = error;
    timer_cancel(&self->timer);
    packet_queue_clear(&self->sending);
    if (!self->inet.port_chosen)
        port_release(&self->inet);
    if (link)
        link->leave(self, reset);
    list_remove(&self->deferred_link);
    socket_wake(socket, WAIT_ANY);
    socket_put(socket);
}

/* A socket with model's options that shares its port. The caller has the one reference. */
static struct tcp_socket *create_like(struct tcp_socket *model, const struct endpoint *local,
                                      const struct endpoint *remote)
{
    const struct socket *original = tcp_socket(model);
    struct socket *socket =
        socket_create(&tcp_operations, original->family, SOCK_STREAM, IPPROTO_TCP);
    if (!socket)
        return NULL;
    struct tcp_socket *self = tcp_of(socket);
    socket->uid = original->uid;
    socket->options = original->options;
    self->options = model->options;
    self->inet.ip = model->inet.ip;
    self->inet.address_chosen = model->inet.address_chosen;
    self->inet.port_shared = model->inet.port_shared;
    self->inet.local = *local;
    self->inet.remote = *remote;
    port_share(&self->inet);
    return self;
}

struct tcp_socket *tcp_create_child(struct tcp_socket *listener, const struct tcp_link *link,
                                    const struct endpoint *local, const struct endpoint *remote)
{
    struct tcp_socket *child = create_like(listener, local, remote);
    if (!child)
        return NULL;
    child->connect = CONNECT_DONE;
    tcp_begin(child, link);
    tcp_establish(child);
    return child;
}

static void end_deferral(struct tcp_socket *self)
{
    if (!list_is_linked(&self->deferred_link))
        return;
    struct tcp_socket *listener =
        CONTAINER_OF(self->deferred_link.owner, struct tcp_socket, deferred);
    list_remove(&self->deferred_link);
    timer_cancel(&self->timer);
    socket_add_pending(tcp_socket(listener), socket_get(tcp_socket(self)));
}

static void end_deferral_late(struct timer *timer)
{
    end_deferral(CONTAINER_OF(timer, struct tcp_socket, timer));
}

void tcp_offer(struct tcp_socket *listener, struct tcp_socket *child)
{
    int seconds = listener->options.defer_accept;
    if (seconds == 0) {
        socket_add_pending(tcp_socket(listener), tcp_socket(child));
        return;
    }
    /* The connection's reference to itself keeps it meanwhile. */
    list_append(&listener->deferred, &child->deferred_link);
    child->timer.fire = end_deferral_late;
    timer_start(&child->timer, deadline_after(seconds * NANOSECONDS_PER_SECOND));
    socket_put(tcp_socket(child));
}

static void expire(struct timer *timer)
{
    tcp_finish(CONTAINER_OF(timer, struct tcp_socket, timer), 0, false);
}

void tcp_watch_orphan(struct tcp_socket *self)
{
    if (self->state != TCP_FIN_WAIT2 || tcp_socket(self)->file)
        return;
    self->timer.fire = expire;
    timer_start(&self->timer,
                deadline_after(MAX(self->options.linger_seconds, 0) * NANOSECONDS_PER_SECOND));
}

static void enter_time_wait(struct tcp_socket *self)
{
    struct tcp_socket *keeper = time_waits < TCP_TIME_WAITS_MAX && !netstack_memory_is_tight()
                                    ? create_like(self, &self->inet.local, &self->inet.remote)
                                    : NULL;
    if (keeper) {
        time_waits++;
        keeper->state = TCP_TIME_WAIT;
        keeper->timer.fire = expire;
        timer_start(&keeper->timer, deadline_after(TIME_WAIT_DURATION));
    }
    tcp_finish(self, 0, false);
}

void tcp_finish_all(void)
{
    /* Finishing one socket can free its peer, but not a socket that is held here. */
    struct socket *socket = LIST_ITEM(tcp_sockets.first, struct socket, link);
    if (socket)
        socket_get(socket);
    while (socket) {
        if (!socket->file)
            tcp_finish(tcp_of(socket), 0, false);
        struct socket *next = LIST_ITEM(socket->link.next, struct socket, link);
        if (next)
            socket_get(next);
        socket_put(socket);
        socket = next;
    }
}

void tcp_send_fin(struct tcp_socket *self)
{
    if (self->state == TCP_ESTABLISHED || self->state == TCP_CLOSE_WAIT) {
        self->state = self->state == TCP_ESTABLISHED ? TCP_FIN_WAIT1 : TCP_LAST_ACK;
        self->fin_due = true;
    }
    if (self->link)
        self->link->transmit(self);
}

bool tcp_window_is_open(const struct tcp_socket *self)
{
    const struct socket *socket = &self->inet.socket;
    return socket->received.bytes < (size_t)socket->options.receive_buffer;
}

static void note_urgent(struct tcp_socket *self, char byte)
{
    struct socket *socket = tcp_socket(self);
    /* An earlier urgent byte that is next in line must not turn into ordinary data. */
    if (self->urgent != URGENT_NONE && self->urgent_position == tcp_read_position(self) &&
        !socket->options.urgent_inline && socket->received.bytes > 0)
        packet_queue_discard(&socket->received, 1);
    self->urgent = URGENT_UNREAD;
    self->urgent_position = self->bytes_received;
    self->urgent_byte = byte;
    socket_signal_urgent(socket);
}

void tcp_input_data(struct tcp_socket *self, struct packet *packet)
{
    struct socket *socket = tcp_socket(self);
    if ((socket->shutdown & SHUTDOWN_RECEIVE) && self->state != TCP_ESTABLISHED) {
        packet_free(packet);
        tcp_finish(self, -ECONNRESET, true);
        return;
    }
    bool urgent = packet->urgent;
    if (urgent)
        note_urgent(self, packet->data[packet->start]);
    packet->urgent = false;
    self->bytes_received += packet_length(packet);
    count_traffic(netstack_counters.received, &self->inet.remote.address, packet_length(packet));
    packet_queue_merge(&socket->received, packet);
    end_deferral(self);
    socket_wake(socket, urgent ? EVENTS_DATA : EVENTS_READABLE);
}

void tcp_input_fin(struct tcp_socket *self)
{
    struct socket *socket = tcp_socket(self);
    socket->shutdown |= SHUTDOWN_RECEIVE;
    self->fin_received = true;
    end_deferral(self);
    if (self->state == TCP_FIN_WAIT2) {
        enter_time_wait(self);
        return;
    }
    self->state = self->state == TCP_ESTABLISHED ? TCP_CLOSE_WAIT : TCP_CLOSING;
    socket_wake(socket, WAIT_ANY);
}

void tcp_input_reset(struct tcp_socket *self)
{
    int error = self->state == TCP_CLOSE_WAIT ? -EPIPE : -ECONNRESET;
    tcp_finish(self, self->state == TCP_SYN_SENT ? -ECONNREFUSED : error, false);
}

void tcp_output_data(struct tcp_socket *self, size_t length)
{
    self->bytes_sent += length;
    count_traffic(netstack_counters.sent, &self->inet.remote.address, length);
    if (self->wants_room && tcp_is_writable(self)) {
        self->wants_room = false;
        socket_wake(tcp_socket(self), EVENTS_WRITABLE);
    }
}

bool tcp_take_fin(struct tcp_socket *self)
{
    bool due = self->fin_due && self->sending.count == 0;
    if (due)
        self->fin_due = false;
    return due;
}

void tcp_output_fin(struct tcp_socket *self)
{
    if (self->state == TCP_FIN_WAIT1)
        self->state = TCP_FIN_WAIT2;
    else if (self->state == TCP_CLOSING)
        enter_time_wait(self);
    else if (self->state == TCP_LAST_ACK)
        tcp_finish(self, 0, false);
}
