/*
 * TCP sockets: connect, listen, shutdown and close.
 *
 * A connect looks, in this order, for a socket of the sandbox, the resolver, and the proxy. As on
 * Linux, a non-blocking connect says EINPROGRESS even when its outcome is known at once.
 */
#include "tcp.h"

#include "netstack/dns/dns.h"
#include "outside.h"

#define SEND_BUFFER_AT_FIRST 16384
#define RECEIVE_BUFFER 131072

struct list tcp_sockets;

static void initialize(struct socket *socket)
{
    struct tcp_socket *self = tcp_of(socket);
    inet_initialize(&self->inet);
    tcp_options_initialize(&self->options);
    self->state = TCP_CLOSE;
    socket->options.send_buffer = SEND_BUFFER_AT_FIRST;
    socket->options.receive_buffer = RECEIVE_BUFFER;
}

static void destroy(struct socket *socket)
{
    port_release(inet_of(socket));
}

static void stop_listening(struct tcp_socket *self)
{
    struct socket *socket = tcp_socket(self);
    socket->listening = false;
    self->state = TCP_CLOSE;
    port_share(&self->inet);
    tcp_loopback_admit(self);
    while (!list_is_empty(&self->deferred))
        tcp_finish(LIST_ITEM(self->deferred.first, struct tcp_socket, deferred_link), 0, true);
    for (struct socket *child; (child = socket_take_pending(socket));) {
        tcp_finish(tcp_of(child), 0, true);
        socket_put(child);
    }
}

/* Makes the socket fit for another connect or listen. */
static void disconnect(struct tcp_socket *self)
{
    struct socket *socket = tcp_socket(self);
    if (self->state == TCP_LISTEN)
        stop_listening(self);
    else
        tcp_finish(self, -ECONNRESET, true);
    inet_disconnect(&self->inet);
    packet_queue_clear(&socket->received);
    socket->shutdown = 0;
    self->connect = CONNECT_IDLE;
    self->fin_received = false;
    self->urgent = URGENT_NONE;
    self->bytes_sent = self->bytes_received = 0;
    socket_wake(socket, WAIT_ANY);
}

/* A close never waits: with SO_LINGER and a time, the data is delivered after close returns. */
static void close_socket(struct socket *socket)
{
    struct tcp_socket *self = tcp_of(socket);
    const struct linger *linger = &socket->options.linger;
    bool abortive = socket->received.bytes > 0 || (linger->l_onoff && linger->l_linger == 0);
    socket->shutdown = SHUTDOWN_BOTH;
    packet_queue_clear(&socket->received);
    if (self->state == TCP_LISTEN)
        stop_listening(self);
    else if (abortive || self->state == TCP_SYN_SENT)
        tcp_finish(self, 0, true);
    else
        tcp_send_fin(self);
}

static bool is_for_resolver(const struct endpoint *remote)
{
    return remote->port == DNS_PORT &&
           (address_is_local(&remote->address) ||
            address_equal(&remote->address, &address_source(&remote->address)->gateway));
}

static int route(struct tcp_socket *self)
{
    const struct endpoint *remote = &self->inet.remote;
    bool local = address_is_local(&remote->address);
    if (local && tcp_loopback_connect(self))
        return 0;
    if (is_for_resolver(remote)) {
        tcp_resolver_connect(self);
        return 0;
    }
    if (!local || outside_has_host_port(remote))
        return outside_connect(self);
    if (remote->port)
        outside_note_closed_port(remote->port);
    tcp_begin(self, NULL);
    tcp_finish(self, -ECONNREFUSED, false);
    return 0;
}

static int start_connect(struct tcp_socket *self, const struct socket_address *address)
{
    struct inet_socket *inet = &self->inet;
    struct endpoint remote;
    struct in6_addr source;
    int result = inet_read_destination(inet, address, &remote);
    if (result == 0)
        result = inet_choose_source(inet, &remote.address, &source);
    if (result < 0)
        return result;
    enum address_kind kind = address_classify(&remote.address);
    if (kind == ADDRESS_BROADCAST || kind == ADDRESS_MULTICAST)
        return -ENETUNREACH;

    inet->remote = remote;
    inet->local.address = source;
    result = port_take_for_connection(inet);
    if (result == 0)
        result = route(self);
    if (result < 0)
        inet_disconnect(inet);
    else
        self->connect = CONNECT_STARTED;
    return result;
}

/* Parks. unfinished is the error for a connect that is still under way at the deadline. */
static int finish_connect(struct tcp_socket *self, int64_t deadline, int unfinished)
{
    struct socket *socket = tcp_socket(self);
    while (self->state == TCP_SYN_SENT) {
        int result = socket_wait(&socket->queue, POLLOUT, deadline);
        if (result < 0)
            return result == -EAGAIN ? unfinished : result;
    }
    if (self->state != TCP_CLOSE) {
        self->connect = CONNECT_DONE;
        return 0;
    }
    int error = socket_take_error(socket);
    disconnect(self);
    return error ? error : -ECONNABORTED;
}

static int connect_socket(struct socket *socket, const struct socket_address *address)
{
    struct tcp_socket *self = tcp_of(socket);
    int64_t deadline = socket_deadline(socket->options.send_timeout, socket_file_flags(socket));
    if (address->family == AF_UNSPEC) {
        disconnect(self);
        return 0;
    }
    if (self->connect == CONNECT_STARTED)
        return finish_connect(self, deadline, -EALREADY);
    if (self->connect == CONNECT_DONE || self->state != TCP_CLOSE)
        return -EISCONN;
    int result = start_connect(self, address);
    if (result < 0)
        return result;
    return deadline == 0 ? -EINPROGRESS : finish_connect(self, deadline, -EINPROGRESS);
}

static int listen_socket(struct socket *socket)
{
    struct tcp_socket *self = tcp_of(socket);
    if (self->state == TCP_LISTEN) {
        tcp_loopback_admit(self);
        return 0;
    }
    if (self->connect != CONNECT_IDLE || self->state != TCP_CLOSE)
        return -EINVAL;
    int result = 0;
    if (!list_is_linked(&self->inet.port_link)) {
        self->inet.local.port = 0;
        result = port_take(&self->inet);
    }
    if (result == 0)
        result = port_listen(&self->inet);
    if (result < 0)
        return result;
    self->state = TCP_LISTEN;
    socket->listening = true;
    socket->shutdown = 0;
    return 0;
}

static void accepted(struct socket *listener, struct socket *child, struct socket_address *peer)
{
    inet_write_address(child->family, &inet_of(child)->remote, peer);
    tcp_loopback_admit(tcp_of(listener));
}

static int get_name(struct socket *socket, bool peer, struct socket_address *address)
{
    struct tcp_socket *self = tcp_of(socket);
    if (peer && (self->state == TCP_CLOSE || self->state == TCP_SYN_SENT || socket->listening))
        return -ENOTCONN;
    inet_write_address(socket->family, peer ? &self->inet.remote : &self->inet.local, address);
    return 0;
}

static int shutdown_socket(struct socket *socket, unsigned directions)
{
    struct tcp_socket *self = tcp_of(socket);
    if (self->state == TCP_LISTEN && !(directions & SHUTDOWN_RECEIVE))
        return 0;
    if (self->state == TCP_LISTEN || self->state == TCP_SYN_SENT) {
        disconnect(self);
        return 0;
    }
    int result = self->state == TCP_CLOSE ? -ENOTCONN : 0;
    if (result == 0)
        self->connect = CONNECT_DONE;
    socket->shutdown |= directions;
    if (directions & SHUTDOWN_SEND)
        tcp_send_fin(self);
    socket_wake(socket, WAIT_ANY);
    return result;
}

/* There is no handshake to carry data in, so a fast open is a connect and then a send. */
static ssize_t send_or_open(struct socket *socket, struct socket_message *message)
{
    if ((message->flags & MSG_FASTOPEN) && message->address.length > 0) {
        int result = connect_socket(socket, &message->address);
        if (result < 0)
            return result;
    }
    return tcp_send(socket, message);
}

const struct socket_operations tcp_operations = {
    .size = sizeof(struct tcp_socket),
    .all = &tcp_sockets,
    .initialize = initialize,
    .close = close_socket,
    .destroy = destroy,
    .bind = inet_bind,
    .connect = connect_socket,
    .listen = listen_socket,
    .accepted = accepted,
    .name = get_name,
    .shutdown = shutdown_socket,
    .send = send_or_open,
    .receive = tcp_receive,
    .poll = tcp_poll,
    .measure = tcp_measure,
    .set_option = tcp_set_option,
    .get_option = tcp_get_option,
};
