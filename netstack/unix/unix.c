/*
 * Unix sockets: connections, shutdown, closing and readiness.
 *
 * connect makes the server's end at once and queues it at the listener, so a client can write
 * before accept. The two ends of a connection hold each other; closing one drops its half, and the
 * other keeps the closed socket for its name.
 */
#include "unix.h"

#include "kernel/caller.h"
#include "netstack/socket/option.h"

#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>

struct list unix_sockets;

static size_t identity_size(size_t group_count)
{
    return sizeof(struct unix_identity) + group_count * sizeof(gid_t);
}

/* NULL if memory is short, which reads as a socket with no peer. */
static struct unix_identity *identity_of_caller(void)
{
    const struct credentials *credentials = caller->credentials();
    struct unix_identity *identity = netstack_allocate(identity_size(credentials->group_count), 0);
    if (!identity)
        return NULL;
    identity->credentials = (struct ucred){caller->pid(), credentials->euid, credentials->egid};
    identity->group_count = credentials->group_count;
    memcpy(identity->groups, credentials->groups, credentials->group_count * sizeof(gid_t));
    return identity;
}

static void set_identity(struct unix_socket *self, struct unix_identity *identity)
{
    if (identity)
        identity->references++;
    if (self->identity && --self->identity->references == 0)
        netstack_free(self->identity, identity_size(self->identity->group_count));
    self->identity = identity;
}

void unix_set_peer(struct unix_socket *self, struct unix_socket *peer)
{
    struct unix_socket *before = self->peer;
    wait_queue_remove(&self->relay);
    self->peer = peer ? unix_of(socket_get(&peer->socket)) : NULL;
    if (before)
        socket_put(&before->socket);
}

static void relay_room(struct waiter *waiter, UNUSED uint32_t events)
{
    wait_queue_remove(waiter);
    socket_wake(waiter->context, EVENTS_WRITABLE);
}

static void initialize(struct socket *socket)
{
    unix_of(socket)->relay =
        (struct waiter){.events = WAIT_ANY, .wake = relay_room, .context = socket};
}

static void join(struct unix_socket *first, struct unix_socket *second)
{
    unix_set_peer(first, second);
    unix_set_peer(second, first);
    first->connected = second->connected = true;
}

static void pair(struct socket *first, struct socket *second)
{
    struct unix_identity *identity = identity_of_caller();
    join(unix_of(first), unix_of(second));
    set_identity(unix_of(first), identity);
    set_identity(unix_of(second), identity);
}

/* unread makes the peer see a reset in place of the end of the data. */
static void close_one(struct unix_socket *self, bool unread)
{
    struct unix_socket *peer = self->peer;
    self->closed = true;
    self->socket.listening = false;
    self->socket.shutdown = SHUTDOWN_BOTH;
    self->urgent = NULL;
    list_remove(&self->name_link);
    wait_queue_wake(&self->room, WAIT_ANY);
    if (peer && self->socket.type != SOCK_DGRAM) {
        peer->socket.shutdown = SHUTDOWN_BOTH;
        if (unread)
            peer->socket.error = -ECONNRESET;
        socket_wake(&peer->socket, WAIT_ANY);
    }
    unix_set_peer(self, NULL);
    packet_queue_clear(&self->socket.received);
}

static void close_socket(struct socket *socket)
{
    close_one(unix_of(socket), socket->received.bytes > 0 ||
                                   (socket->type != SOCK_STREAM && socket->received.count > 0));
    for (struct socket *child; (child = socket_take_pending(socket));) {
        close_one(unix_of(child), true);
        socket_put(child);
    }
    rights_collect_soon();
}

static void destroy(struct socket *socket)
{
    set_identity(unix_of(socket), NULL);
}

static int listen_socket(struct socket *socket)
{
    struct unix_socket *self = unix_of(socket);
    if (self->name.length == 0 || self->connected)
        return -EINVAL;
    socket->listening = true;
    set_identity(self, identity_of_caller());
    wait_queue_wake(&self->room, WAIT_ANY);
    return 0;
}

static void copy_name(const struct unix_socket *self, struct socket_address *address)
{
    *address = self->name;
    address->family = AF_UNIX;
    address->length = MAX(address->length, sizeof(address->family));
}

static void accepted(struct socket *listener, struct socket *child, struct socket_address *peer)
{
    child->options.pass_credentials |= listener->options.pass_credentials;
    copy_name(unix_of(child)->peer, peer);
    wait_queue_wake(&unix_of(listener)->room, POLLOUT);
}

static int attach_to_listener(struct unix_socket *self, struct unix_socket *listener)
{
    struct socket *socket = &self->socket;
    if (self->connected)
        return -EISCONN;
    if (socket->listening)
        return -EINVAL;
    struct socket *child = socket_create(socket->operations, AF_UNIX, socket->type, 0);
    if (!child)
        return -ENOBUFS;
    unix_of(child)->name = listener->name;
    child->options.pass_credentials = listener->socket.options.pass_credentials;
    set_identity(unix_of(child), identity_of_caller());
    set_identity(self, listener->identity);
    join(self, unix_of(child));
    socket_add_pending(&listener->socket, child);
    return 0;
}

static int connect_stream(struct socket *socket, const struct socket_address *address)
{
    int64_t deadline = socket_deadline(socket->options.send_timeout, socket_file_flags(socket));
    int result = unix_bind_for_credentials(unix_of(socket));
    for (bool again = true; result == 0 && again;) {
        struct unix_socket *listener = NULL;
        result = unix_find(address, socket->type, &listener);
        if (result < 0)
            break;
        again = socket_backlog_is_full(&listener->socket);
        if (!listener->socket.listening || (listener->socket.shutdown & SHUTDOWN_RECEIVE))
            result = -ECONNREFUSED;
        else if (again)
            result = socket_wait(&listener->room, POLLOUT, deadline);
        else
            result = attach_to_listener(unix_of(socket), listener);
        socket_put(&listener->socket);
    }
    return result;
}

static int get_name(struct socket *socket, bool peer, struct socket_address *address)
{
    const struct unix_socket *named = peer ? unix_of(socket)->peer : unix_of(socket);
    if (!named)
        return -ENOTCONN;
    copy_name(named, address);
    return 0;
}

static int shutdown_socket(struct socket *socket, unsigned directions)
{
    struct unix_socket *self = unix_of(socket);
    socket->shutdown |= directions;
    socket_wake(socket, WAIT_ANY);
    wait_queue_wake(&self->room, WAIT_ANY);
    if (self->peer && socket->type != SOCK_DGRAM) {
        if (directions & SHUTDOWN_RECEIVE)
            self->peer->socket.shutdown |= SHUTDOWN_SEND;
        if (directions & SHUTDOWN_SEND)
            self->peer->socket.shutdown |= SHUTDOWN_RECEIVE;
        socket_wake(&self->peer->socket, WAIT_ANY);
    }
    return 0;
}

bool unix_is_writable(const struct unix_socket *self)
{
    return !self->socket.listening &&
           self->sent_weight * 4 <= (size_t)self->socket.options.send_buffer;
}

static uint32_t poll_socket(struct socket *socket)
{
    struct unix_socket *self = unix_of(socket);
    uint32_t events = socket_poll_state(socket);
    if (socket->received.count > 0 || socket->pending_count > 0)
        events |= EVENTS_READABLE;
    if (self->urgent)
        events |= POLLPRI;
    if (socket->type != SOCK_DGRAM && !self->connected && !socket->listening)
        events |= POLLHUP;
    if (unix_is_writable(self) && !(socket->type == SOCK_DGRAM && unix_datagram_watch_peer(self)))
        events |= EVENTS_WRITABLE;
    return events;
}

static long measure(struct socket *socket, unsigned request)
{
    const struct packet *first = packet_queue_first(&socket->received);
    switch (request) {
    case SIOCINQ:
        if (socket->listening)
            return -EINVAL;
        return socket->type == SOCK_DGRAM && first ? packet_length(first) : socket->received.bytes;
    case SIOCOUTQ:
        return unix_of(socket)->sent_weight;
    case SIOCATMARK:
        return unix_stream_at_mark(unix_of(socket));
    default:
        return -ENOTTY;
    }
}

static int set_option(UNUSED struct socket *socket, UNUSED const struct socket_option *option)
{
    return -EOPNOTSUPP;
}

static int get_option(struct socket *socket, struct socket_option *option)
{
    const struct unix_identity *identity = unix_of(socket)->identity;
    const struct ucred nobody = {0, -1, -1};
    if (option->level != SOL_SOCKET)
        return -EOPNOTSUPP;
    if (option->name == SO_PEERCRED)
        return option_write(option, identity ? &identity->credentials : &nobody, sizeof(nobody));
    if (!identity)
        return -ENODATA;
    size_t size = identity->group_count * sizeof(gid_t);
    if ((size_t)option->length >= size)
        return option_write(option, identity->groups, size);
    option->length = size;
    return -ERANGE;
}

#define UNIX_OPERATIONS \
    .size = sizeof(struct unix_socket), .all = &unix_sockets, .initialize = initialize, \
    .close = close_socket, .destroy = destroy, .bind = unix_bind, .pair = pair, \
    .accepted = accepted, .name = get_name, .shutdown = shutdown_socket, .poll = poll_socket, \
    .measure = measure, .set_option = set_option, .get_option = get_option

static const struct socket_operations stream_operations = {
    UNIX_OPERATIONS,          .connect = connect_stream,      .listen = listen_socket,
    .send = unix_stream_send, .receive = unix_stream_receive,
};

static const struct socket_operations sequence_operations = {
    UNIX_OPERATIONS,
    .connect = connect_stream,
    .listen = listen_socket,
    .send = unix_datagram_send,
    .receive = unix_datagram_receive,
};

static const struct socket_operations datagram_operations = {
    UNIX_OPERATIONS,
    .connect = unix_datagram_connect,
    .send = unix_datagram_send,
    .receive = unix_datagram_receive,
};

int unix_choose(int *type, int *protocol, const struct socket_operations **operations)
{
    if (*protocol != 0 && *protocol != PF_UNIX)
        return -EPROTONOSUPPORT;
    *protocol = 0;
    if (*type == SOCK_RAW)
        *type = SOCK_DGRAM;
    switch (*type) {
    case SOCK_STREAM:
        *operations = &stream_operations;
        return 0;
    case SOCK_SEQPACKET:
        *operations = &sequence_operations;
        return 0;
    case SOCK_DGRAM:
        *operations = &datagram_operations;
        return 0;
    default:
        return -ESOCKTNOSUPPORT;
    }
}
