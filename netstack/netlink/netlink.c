/*
 * Netlink sockets: their ports, and the framing of requests and replies.
 *
 * The only peer is the kernel, which answers during the send. The network never changes, so a
 * socket may join groups but hears nothing from them.
 */
#include "netlink.h"

#include "kernel/caller.h"
#include "netstack/socket/option.h"

#include <linux/rtnetlink.h>
#include <string.h>

#define GROUP_COUNT 64
#define FIRST_SPARE_PORT (-4096)
#define BUFFER_RESERVE 32
/* Message types come in fours: new, delete, get, set. */
#define KIND_MASK 3
#define KIND_GET 2

struct netlink_socket {
    struct socket socket;
    uint32_t port; /* 0 until it is bound */
    uint64_t groups;
    int caps_acknowledgements, extends_acknowledgements, checks_strictly, hides_overflow;
    int wants_group;
};

#define FLAG(option, field) \
    { \
        OPTION_FLAG, option, offsetof(struct netlink_socket, field), 0, 0, 0 \
    }

static const struct option_rule rules[] = {
    FLAG(NETLINK_CAP_ACK, caps_acknowledgements),
    FLAG(NETLINK_EXT_ACK, extends_acknowledgements),
    FLAG(NETLINK_GET_STRICT_CHK, checks_strictly),
    FLAG(NETLINK_NO_ENOBUFS, hides_overflow),
    FLAG(NETLINK_PKTINFO, wants_group),
    {0},
};

struct list netlink_sockets;

static struct netlink_socket *netlink_of(struct socket *socket)
{
    return CONTAINER_OF(socket, struct netlink_socket, socket);
}

static bool port_is_taken(uint32_t port)
{
    LIST_FOR_EACH(struct socket, other, &netlink_sockets, link) {
        if (netlink_of(other)->port == port)
            return true;
    }
    return false;
}

/* A process's first socket gets its pid. */
static void bind_automatically(struct netlink_socket *self)
{
    static uint32_t spare = FIRST_SPARE_PORT;
    if (self->port != 0)
        return;
    uint32_t port = caller->pid();
    while (port == 0 || port_is_taken(port))
        port = spare--;
    self->port = port;
}

static bool is_valid(const struct socket_address *address)
{
    return address->length >= sizeof(address->netlink) && address->family == AF_NETLINK;
}

static int bind_socket(struct socket *socket, const struct socket_address *address)
{
    struct netlink_socket *self = netlink_of(socket);
    uint32_t port = address->netlink.nl_pid;
    if (!is_valid(address) || (self->port != 0 && self->port != port))
        return -EINVAL;
    if (self->port == 0 && port != 0 && port_is_taken(port))
        return -EADDRINUSE;
    self->port = port;
    self->groups = (self->groups & ~(uint64_t)UINT32_MAX) | address->netlink.nl_groups;
    bind_automatically(self);
    return 0;
}

static int check_destination(const struct socket_address *address)
{
    if (!is_valid(address))
        return -EINVAL;
    return address->netlink.nl_pid || address->netlink.nl_groups ? -EPERM : 0;
}

static int connect_socket(struct socket *socket, const struct socket_address *address)
{
    if (address->family == AF_UNSPEC)
        return 0;
    int result = check_destination(address);
    if (result == 0)
        bind_automatically(netlink_of(socket));
    return result;
}

static int get_name(struct socket *socket, bool peer, struct socket_address *address)
{
    address->length = sizeof(address->netlink);
    address->family = AF_NETLINK;
    if (!peer) {
        address->netlink.nl_pid = netlink_of(socket)->port;
        address->netlink.nl_groups = netlink_of(socket)->groups;
    }
    return 0;
}

/* Queues what reply holds as one datagram, and empties it. */
static void deliver(struct netlink_socket *self, struct netlink_reply *reply)
{
    struct socket *socket = &self->socket;
    size_t length = reply->length;
    reply->length = 0;
    if (length == 0)
        return;
    bool room = packet_queue_weight(&socket->received) <= (size_t)socket->options.receive_buffer;
    struct packet *packet = room ? packet_from_bytes(reply->bytes, length) : NULL;
    if (packet) {
        packet->arrival = clock_realtime();
        packet_queue_append(&socket->received, packet);
        socket_wake(socket, EVENTS_DATA);
    } else if (!self->hides_overflow) {
        socket->error = -ENOBUFS;
        socket_wake(socket, POLLERR);
    }
}

/* A refusal quotes the request, as far as it fits. */
static void acknowledge(struct netlink_socket *self, const char *request, size_t size, int error,
                        struct netlink_reply *reply)
{
    char body[NETLINK_REPLY_MAX - NLMSG_HDRLEN];
    bool capped = error == 0 || self->caps_acknowledgements || size > sizeof(body) - sizeof(error);
    size_t quoted = capped ? NLMSG_HDRLEN : size;
    memcpy(body, &error, sizeof(error));
    memcpy(body + sizeof(error), request, quoted);
    reply->flags = capped ? NLM_F_CAPPED : 0;
    netlink_begin_message(reply, NLMSG_ERROR, body, sizeof(error) + quoted);
    deliver(self, reply);
}

static void serve(struct netlink_socket *self, const struct nlmsghdr *header, const char *request)
{
    struct netlink_reply reply = {.sequence = header->nlmsg_seq, .port = self->port};
    size_t size = header->nlmsg_len - NLMSG_HDRLEN;
    int type = header->nlmsg_type;
    bool dump = header->nlmsg_flags & NLM_F_DUMP;
    int result = 0;
    if (!(header->nlmsg_flags & NLM_F_REQUEST) || type < NLMSG_MIN_TYPE || size == 0) {
        dump = false;
    } else if (type > RTM_MAX) {
        result = -EOPNOTSUPP;
    } else if ((type & KIND_MASK) != KIND_GET) {
        result = -EPERM;
    } else {
        reply.flags = dump ? NLM_F_MULTI : 0;
        result = netlink_route_answer(type, dump, request + NLMSG_HDRLEN, size, &reply);
        deliver(self, &reply);
    }
    if (result == 0 && dump) {
        netlink_begin_message(&reply, NLMSG_DONE, &result, sizeof(result));
        deliver(self, &reply);
    } else if (result < 0 || (header->nlmsg_flags & NLM_F_ACK)) {
        acknowledge(self, request, header->nlmsg_len, result, &reply);
    }
}

static ssize_t send_requests(struct socket *socket, struct socket_message *message)
{
    size_t length = message->io->remaining;
    if (message->flags & MSG_OOB)
        return -EOPNOTSUPP;
    if (length == 0)
        return -ENODATA;
    int result = message->address.length > 0 ? check_destination(&message->address) : 0;
    if (result < 0)
        return result;
    bind_automatically(netlink_of(socket));
    if (length > (size_t)socket->options.send_buffer - BUFFER_RESERVE)
        return -EMSGSIZE;
    struct packet *packet = NULL;
    result = packet_from_io(message->io, length, &packet);
    if (result < 0)
        return result;

    struct nlmsghdr header;
    for (size_t at = 0; at + sizeof(header) <= length; at += NLMSG_ALIGN(header.nlmsg_len)) {
        memcpy(&header, packet->data + at, sizeof(header));
        if (header.nlmsg_len < sizeof(header) || header.nlmsg_len > length - at)
            break;
        serve(netlink_of(socket), &header, packet->data + at);
    }
    packet_free(packet);
    return length;
}

static void describe(struct socket *socket, UNUSED struct packet *packet,
                     struct socket_message *message)
{
    get_name(socket, true, &message->address);
    if (netlink_of(socket)->wants_group)
        control_put_int(message, SOL_NETLINK, NETLINK_PKTINFO, 0);
    if (socket->options.pass_credentials)
        control_put(message, SOL_SOCKET, SCM_CREDENTIALS, &(struct ucred){0}, sizeof(struct ucred));
}

static ssize_t receive(struct socket *socket, struct socket_message *message)
{
    if (message->flags & MSG_OOB)
        return -EOPNOTSUPP;
    return socket_receive_datagram(socket, message, describe);
}

static uint32_t poll_socket(struct socket *socket)
{
    return socket_poll_state(socket) | EVENTS_WRITABLE |
           (socket->received.count > 0 ? EVENTS_READABLE : 0);
}

static int set_option(struct socket *socket, const struct socket_option *option)
{
    struct netlink_socket *self = netlink_of(socket);
    int value = 0;
    if (option->level != SOL_NETLINK)
        return -ENOPROTOOPT;
    if ((size_t)option->length >= sizeof(value) && option_read_int(option, &value) < 0)
        return -EFAULT;
    if (option->name == NETLINK_ADD_MEMBERSHIP || option->name == NETLINK_DROP_MEMBERSHIP) {
        if (value < 1 || value > GROUP_COUNT)
            return -EINVAL;
        uint64_t bit = 1ULL << (value - 1);
        self->groups =
            option->name == NETLINK_ADD_MEMBERSHIP ? self->groups | bit : self->groups & ~bit;
        return 0;
    }
    const struct option_rule *rule = option_find(rules, option->name);
    return rule ? option_store(rule, self, value) : option_unknown(option);
}

static int get_option(struct socket *socket, struct socket_option *option)
{
    struct netlink_socket *self = netlink_of(socket);
    if (option->level != SOL_NETLINK)
        return -ENOPROTOOPT;
    if (option->name == NETLINK_LIST_MEMBERSHIPS) {
        int result = option_write(option, &self->groups, sizeof(self->groups));
        option->length = sizeof(self->groups);
        return result;
    }
    const struct option_rule *rule = option_find(rules, option->name);
    if (!rule)
        return -ENOPROTOOPT;
    return (size_t)option->length < sizeof(int) ? -EINVAL
                                                : option_write_int(option, option_load(rule, self));
}

static const struct socket_operations netlink_operations = {
    .size = sizeof(struct netlink_socket),
    .all = &netlink_sockets,
    .bind = bind_socket,
    .connect = connect_socket,
    .name = get_name,
    .send = send_requests,
    .receive = receive,
    .poll = poll_socket,
    .set_option = set_option,
    .get_option = get_option,
};

int netlink_choose(int type, int protocol, const struct socket_operations **operations)
{
    if (type != SOCK_RAW && type != SOCK_DGRAM)
        return -ESOCKTNOSUPPORT;
    /* sudo and PAM take this error to mean a kernel without auditing, and go on. */
    if (protocol != NETLINK_ROUTE)
        return -EPROTONOSUPPORT;
    *operations = &netlink_operations;
    return 0;
}
