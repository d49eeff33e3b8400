/*
 * Connections between two sockets of the sandbox. Packets move from one queue to the other whole.
 *
 * The two point at each other until either finishes. A connect that finds the backlog full waits
 * at the listener, where Linux would drop the SYN and try again a second later.
 */
#include "tcp.h"

/* What Linux's tuning arrives at on loopback. Programs count on a large write not blocking. */
#define SEND_BUFFER 2626560

static void move_data(struct tcp_socket *self, struct tcp_socket *peer)
{
    while (self->peer && self->sending.count > 0 && tcp_window_is_open(peer)) {
        struct packet *packet = packet_queue_first(&self->sending);
        packet_queue_remove(&self->sending, packet);
        tcp_output_data(self, packet_length(packet));
        tcp_input_data(peer, packet);
    }
}

static void transmit(struct tcp_socket *self)
{
    struct tcp_socket *peer = self->peer;
    if (!peer) {
        /* The peer has closed and grown tired of waiting, so whatever is sent meets nobody. */
        if (self->sending.count > 0 || self->fin_due)
            tcp_finish(self, self->fin_due ? 0 : -EPIPE, false);
        return;
    }
    socket_get(tcp_socket(self));
    socket_get(tcp_socket(peer));
    move_data(self, peer);
    if (tcp_take_fin(self)) {
        tcp_input_fin(peer);
        tcp_output_fin(self);
    }
    if (!self->timer.armed)
        tcp_watch_orphan(self);
    socket_put(tcp_socket(peer));
    socket_put(tcp_socket(self));
}

static void refill(struct tcp_socket *self)
{
    /* A timer on an established connection means that its data is corked. */
    if (self->peer && !self->peer->timer.armed)
        transmit(self->peer);
}

static void leave(struct tcp_socket *self, bool reset)
{
    struct tcp_socket *peer = self->peer;
    list_remove(&self->waiting_link);
    if (!peer)
        return;
    self->peer = peer->peer = NULL;
    if (reset)
        tcp_input_reset(peer);
}

static const struct tcp_link loopback_link = {transmit, refill, leave, SEND_BUFFER, NULL};

static void join(struct tcp_socket *self, struct tcp_socket *listener)
{
    struct tcp_socket *child =
        tcp_create_child(listener, &loopback_link, &self->inet.remote, &self->inet.local);
    if (!child) {
        tcp_finish(self, -ENOBUFS, false);
        return;
    }
    self->peer = child;
    child->peer = self;
    tcp_establish(self);
    tcp_offer(listener, child);
}

void tcp_loopback_admit(struct tcp_socket *listener)
{
    const struct socket *socket = tcp_socket(listener);
    while (!list_is_empty(&listener->waiting) &&
           !(socket->listening && socket_backlog_is_full(socket))) {
        struct tcp_socket *client =
            LIST_ITEM(list_pop(&listener->waiting), struct tcp_socket, waiting_link);
        if (socket->listening)
            join(client, listener);
        else
            tcp_input_reset(client);
    }
}

static void give_up(struct timer *timer)
{
    tcp_finish(CONTAINER_OF(timer, struct tcp_socket, timer), -ETIMEDOUT, false);
}

/* Linux doubles its wait, from a second, for each of TCP_SYNCNT retries. */
static int64_t connect_duration(const struct tcp_options *options)
{
    if (options->user_timeout > 0)
        return options->user_timeout * (NANOSECONDS_PER_SECOND / 1000);
    return ((2L << MIN(options->syn_count, 10)) - 1) * NANOSECONDS_PER_SECOND;
}

bool tcp_loopback_connect(struct tcp_socket *self)
{
    if (endpoint_equal(&self->inet.local, &self->inet.remote)) {
        /* A socket that connects to its own port is its own peer. */
        tcp_begin(self, &loopback_link);
        self->peer = self;
        tcp_establish(self);
        return true;
    }
    struct inet_socket *found = port_find(IPPROTO_TCP, &self->inet.local, &self->inet.remote);
    if (!found)
        return false;
    struct tcp_socket *listener = tcp_of(&found->socket);
    tcp_begin(self, &loopback_link);
    if (socket_backlog_is_full(&found->socket)) {
        self->timer.fire = give_up;
        timer_start(&self->timer, deadline_after(connect_duration(&self->options)));
        list_append(&listener->waiting, &self->waiting_link);
    } else {
        join(self, listener);
    }
    return true;
}
