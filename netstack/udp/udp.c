/*
 * UDP sockets: everything but sending and control messages.
 *
 * Connecting only records the peer, and works for outside addresses too: resolvers connect to rank
 * their answers, and programs to learn their own address.
 */
#include "udp.h"

#include "netstack/socket/option.h"

#include <linux/sockios.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>

struct list udp_sockets;

static void initialize(struct socket *socket)
{
    inet_initialize(inet_of(socket));
}

static void close_socket(struct socket *socket)
{
    struct udp_socket *self = udp_of(socket);
    port_release(&self->inet);
    multicast_leave_all(&self->inet);
    packet_free(self->unfinished);
    packet_queue_clear(&self->errors);
}

static int connect_socket(struct socket *socket, const struct socket_address *address)
{
    struct inet_socket *self = inet_of(socket);
    if (address->family == AF_UNSPEC) {
        inet_disconnect(self);
        if (!self->port_chosen)
            self->local.port = 0;
        return 0;
    }
    if (address->family == AF_INET && self->ip.only_inet6)
        return -EAFNOSUPPORT;

    struct endpoint remote;
    struct in6_addr source;
    int result = udp_bind_automatically(udp_of(socket));
    if (result == 0)
        result = inet_read_destination(self, address, &remote);
    if (result == 0)
        result = inet_choose_source(self, &remote.address, &source);
    if (result < 0)
        return result;
    if (address_classify(&remote.address) == ADDRESS_BROADCAST && !socket->options.broadcast)
        return -EACCES;
    self->remote = remote;
    if (!self->address_chosen || address_is_any(&self->local.address))
        self->local.address = source;
    return 0;
}

static int get_name(struct socket *socket, bool peer, struct socket_address *address)
{
    struct inet_socket *self = inet_of(socket);
    if (peer && self->remote.port == 0)
        return -ENOTCONN;
    inet_write_address(socket->family, peer ? &self->remote : &self->local, address);
    return 0;
}

/* Linux shuts an unconnected socket down and then fails. Programs use it to wake a reader. */
static int shutdown_socket(struct socket *socket, unsigned directions)
{
    socket->shutdown |= directions;
    socket_wake(socket, WAIT_ANY);
    return address_is_any(&inet_of(socket)->remote.address) ? -ENOTCONN : 0;
}

static ssize_t receive(struct socket *socket, struct socket_message *message)
{
    if (message->flags & MSG_ERRQUEUE)
        return udp_receive_error(udp_of(socket), message);
    return socket_receive_datagram(socket, message, udp_describe);
}

/* A datagram is delivered or dropped at once, so there is always room to send. */
static uint32_t poll_socket(struct socket *socket)
{
    uint32_t events = socket_poll_state(socket) | EVENTS_WRITABLE;
    if (udp_of(socket)->errors.count > 0)
        events |= POLLERR;
    if ((events & POLLERR) && socket->options.select_errors)
        events |= POLLPRI;
    return socket->received.count > 0 ? events | EVENTS_READABLE : events;
}

static long measure(struct socket *socket, unsigned request)
{
    if (request != SIOCINQ && request != SIOCOUTQ)
        return -ENOTTY;
    const struct packet *packet =
        request == SIOCINQ ? packet_queue_first(&socket->received) : udp_of(socket)->unfinished;
    return packet ? (long)packet_length(packet) : 0;
}

static int set_option(struct socket *socket, const struct socket_option *option)
{
    struct udp_socket *self = udp_of(socket);
    if (option->level != IPPROTO_UDP) {
        int result = inet_set_option(socket, option);
        if (!self->inet.ip.inet.wants_errors && !self->inet.ip.inet6.wants_errors)
            packet_queue_clear(&self->errors);
        return result;
    }
    int value = 0;
    int result = option_read_int(option, &value);
    if (result < 0)
        return result;
    /* The rest are offloads, which programs probe for and do without. */
    if (option->name != UDP_CORK)
        return -ENOPROTOOPT;
    self->corked = value != 0;
    if (!self->corked)
        udp_flush(self);
    return 0;
}

static int get_option(struct socket *socket, struct socket_option *option)
{
    if (option->level != IPPROTO_UDP)
        return inet_get_option(socket, option);
    return option->name == UDP_CORK ? option_write_int(option, udp_of(socket)->corked)
                                    : -ENOPROTOOPT;
}

const struct socket_operations udp_operations = {
    .size = sizeof(struct udp_socket),
    .all = &udp_sockets,
    .initialize = initialize,
    .close = close_socket,
    .bind = inet_bind,
    .connect = connect_socket,
    .name = get_name,
    .shutdown = shutdown_socket,
    .send = udp_send,
    .receive = receive,
    .poll = poll_socket,
    .measure = measure,
    .set_option = set_option,
    .get_option = get_option,
};
