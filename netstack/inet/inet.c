/*
 * The addresses of TCP and UDP sockets.
 *
 * Both families share one form, in which an IPv4 address is mapped. An AF_INET socket has only
 * mapped addresses. An AF_INET6 socket may have either kind, but both of its ends are of one kind.
 */
#include "inet.h"

#include "kernel/caller.h"
#include "kernel/report.h"
#include "netstack/tcp/tcp.h"

#include <linux/capability.h>

/* The length of a sockaddr_in6 before it had a scope. Linux still takes it. */
#define SHORT_INET6_LENGTH offsetof(struct sockaddr_in6, sin6_scope_id)
#define PROTOCOL_COUNT 263

int inet_choose(int family, int type, int *protocol, const struct socket_operations **operations)
{
    if (*protocol < 0 || *protocol >= PROTOCOL_COUNT)
        return -EINVAL;
    if (type == SOCK_STREAM && (*protocol == 0 || *protocol == IPPROTO_TCP)) {
        *protocol = IPPROTO_TCP;
        *operations = &tcp_operations;
        return 0;
    }
    if (type == SOCK_DGRAM && (*protocol == 0 || *protocol == IPPROTO_UDP)) {
        *protocol = IPPROTO_UDP;
        *operations = &udp_operations;
        return 0;
    }
    /* No group is in ping_group_range. */
    if (type == SOCK_DGRAM && *protocol == (family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6))
        return -EACCES;
    if (type == SOCK_RAW && *protocol != 0) {
        if (credentials_capable(caller->credentials(), CAP_NET_RAW))
            report_unsupported("raw IP sockets");
        return -EPERM;
    }
    bool known = type == SOCK_STREAM || type == SOCK_DGRAM || type == SOCK_RAW;
    return known ? -EPROTONOSUPPORT : -ESOCKTNOSUPPORT;
}

static struct in6_addr any_address(int family)
{
    return family == AF_INET ? address_from_inet(INADDR_ANY) : in6addr_any;
}

void inet_initialize(struct inet_socket *self)
{
    self->local.address = self->remote.address = any_address(self->socket.family);
    self->ip.labels_flows = 1;
    self->ip.inet = self->ip.inet6 = (struct ip_level_options){
        .hops = DEFAULT_HOPS,
        .multicast_hops = 1,
        .multicast_loop = 1,
        .multicast_all = 1,
        .mtu_discovery = IP_PMTUDISC_WANT,
    };
}

void inet_disconnect(struct inet_socket *self)
{
    self->remote = (struct endpoint){.address = any_address(self->socket.family)};
    if (!self->address_chosen)
        self->local.address = self->remote.address;
    if (!self->port_chosen)
        port_release(self);
}

static struct endpoint endpoint_of(int family, const struct socket_address *address)
{
    if (family == AF_INET6)
        return (struct endpoint){address->inet6.sin6_addr, ntohs(address->inet6.sin6_port)};
    return (struct endpoint){address_from_inet(address->inet.sin_addr.s_addr),
                             ntohs(address->inet.sin_port)};
}

static int read_endpoint(int family, const struct socket_address *address,
                         struct endpoint *endpoint)
{
    if (address->length < (family == AF_INET ? sizeof(address->inet) : SHORT_INET6_LENGTH))
        return -EINVAL;
    *endpoint = endpoint_of(family, address);
    return address->family == family ? 0 : -EAFNOSUPPORT;
}

static int check_bind_address(const struct inet_socket *self, const struct in6_addr *address)
{
    bool inet = address_is_inet(address);
    enum address_kind kind = address_classify(address);
    if (inet && self->ip.only_inet6)
        return -EINVAL;
    if (!inet && kind == ADDRESS_MULTICAST && self->socket.type == SOCK_STREAM)
        return -EINVAL;
    bool free_bind = self->ip.inet.free_bind || self->ip.inet6.free_bind;
    return kind == ADDRESS_OUTSIDE && !free_bind ? -EADDRNOTAVAIL : 0;
}

int inet_bind(struct socket *socket, const struct socket_address *address)
{
    struct inet_socket *self = inet_of(socket);
    struct endpoint wanted = {0};
    int result = read_endpoint(socket->family, address, &wanted);
    /* Old programs leave the family out when they bind to any address. */
    if (result == -EAFNOSUPPORT && socket->family == AF_INET && address->family == AF_UNSPEC &&
        address_is_any(&wanted.address))
        result = 0;
    if (result == 0)
        result = check_bind_address(self, &wanted.address);
    if (result < 0)
        return result;
    if (wanted.port != 0 && wanted.port < PORT_UNPRIVILEGED_FIRST &&
        !credentials_capable(caller->credentials(), CAP_NET_BIND_SERVICE))
        return -EACCES;
    if (list_is_linked(&self->port_link))
        return -EINVAL;

    uint16_t last_port = self->local.port;
    self->local = wanted;
    if (wanted.port != 0 || !self->ip.no_port_at_bind)
        result = port_take(self);
    if (result < 0) {
        self->local = (struct endpoint){any_address(socket->family), last_port};
        return result;
    }
    self->address_chosen = !address_equal(&wanted.address, &in6addr_any) &&
                           !(socket->family == AF_INET && address_is_any(&wanted.address));
    self->port_chosen = wanted.port != 0;
    if (self->address_chosen && !address_is_inet(&wanted.address))
        self->ip.only_inet6 = true;
    return 0;
}

int inet_read_destination(const struct inet_socket *self, const struct socket_address *address,
                          struct endpoint *destination)
{
    const struct in6_addr *own = &self->local.address;
    bool takes_inet = self->socket.type == SOCK_DGRAM && address->family == AF_INET;
    int result = read_endpoint(takes_inet ? AF_INET : self->socket.family, address, destination);
    if (result < 0)
        return result;

    struct in6_addr *target = &destination->address;
    if (address_is_any(target) && (address_is_inet(own) || address_is_inet(target)))
        *target = address_is_inet(own) && address_is_local(own)
                      ? *own
                      : address_from_inet(htonl(INADDR_LOOPBACK));
    else if (address_is_any(target))
        *target = in6addr_loopback;

    if (address_is_inet(target) && self->ip.only_inet6)
        return -ENETUNREACH;
    return !address_is_inet(target) && self->address_chosen && address_is_inet(own) ? -EAFNOSUPPORT
                                                                                    : 0;
}

int inet_choose_source(const struct inet_socket *self, const struct in6_addr *destination,
                       struct in6_addr *source)
{
    const struct in6_addr *own = &self->local.address;
    enum address_kind kind = address_classify(own);
    bool leaves = address_classify(destination) == ADDRESS_OUTSIDE;
    if (kind == ADDRESS_OUTSIDE || (leaves && self->socket.options.device == INTERFACE_LOOPBACK))
        return -ENETUNREACH;
    if (leaves && kind == ADDRESS_LOOPBACK && self->address_chosen)
        return address_is_inet(own) ? -EINVAL : -ENETUNREACH;
    bool fits = address_is_local(own) && address_is_inet(own) == address_is_inet(destination);
    *source = fits && self->address_chosen ? *own : address_source(destination)->address;
    return 0;
}

void inet_write_address(int family, const struct endpoint *endpoint, struct socket_address *address)
{
    *address = (struct socket_address){.bytes = {0}};
    address->family = family;
    if (family == AF_INET) {
        address->length = sizeof(address->inet);
        address->inet.sin_port = htons(endpoint->port);
        address->inet.sin_addr.s_addr = address_to_inet(&endpoint->address);
    } else {
        address->length = sizeof(address->inet6);
        address->inet6.sin6_port = htons(endpoint->port);
        address->inet6.sin6_addr = endpoint->address;
    }
}
