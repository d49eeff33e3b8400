/* The options of IPPROTO_IP and IPPROTO_IPV6. An IPv6 socket has both levels. */
#include "inet.h"

#include "netstack/socket/option.h"

#define ECN_BITS 3

#define FIELD(field) offsetof(struct ip_options, field)
#define FLAG(option, field) \
    { \
        OPTION_FLAG, option, FIELD(field), 0, 0, 0 \
    }
#define RANGE(option, field, maximum) \
    { \
        OPTION_RANGE, option, FIELD(field), 0, maximum, 0 \
    }
#define BYTE(option, field, minimum, fallback) \
    { \
        OPTION_RESETS, option, FIELD(field), minimum, UINT8_MAX, fallback \
    }

static const struct option_rule inet_rules[] = {
    BYTE(IP_TTL, inet.hops, 1, DEFAULT_HOPS),
    BYTE(IP_MULTICAST_TTL, inet.multicast_hops, 0, 1),
    RANGE(IP_TOS, inet.traffic_class, UINT8_MAX),
    RANGE(IP_MULTICAST_ALL, inet.multicast_all, 1),
    RANGE(IP_MTU_DISCOVER, inet.mtu_discovery, IP_PMTUDISC_OMIT),
    RANGE(IP_MINTTL, inet.minimum_hops, UINT8_MAX),
    FLAG(IP_MULTICAST_LOOP, inet.multicast_loop),
    FLAG(IP_RECVERR, inet.wants_errors),
    FLAG(IP_PKTINFO, inet.wants_destination),
    FLAG(IP_RECVTTL, inet.wants_hops),
    FLAG(IP_RECVTOS, inet.wants_class),
    FLAG(IP_RECVORIGDSTADDR, inet.wants_original),
    FLAG(IP_FREEBIND, inet.free_bind),
    FLAG(IP_BIND_ADDRESS_NO_PORT, no_port_at_bind),
    FLAG(IP_RECVOPTS, wants_options),
    FLAG(IP_RECVFRAGSIZE, wants_fragment_size),
    FLAG(IP_RETOPTS, wants_returned_options),
    {0},
};

static const struct option_rule inet6_rules[] = {
    BYTE(IPV6_UNICAST_HOPS, inet6.hops, 0, DEFAULT_HOPS),
    BYTE(IPV6_MULTICAST_HOPS, inet6.multicast_hops, 0, 1),
    BYTE(IPV6_TCLASS, inet6.traffic_class, 0, 0),
    RANGE(IPV6_MULTICAST_LOOP, inet6.multicast_loop, 1),
    RANGE(IPV6_MULTICAST_IF, inet6.multicast_interface, INTERFACE_COUNT),
    RANGE(IPV6_MTU_DISCOVER, inet6.mtu_discovery, IPV6_PMTUDISC_OMIT),
    RANGE(IPV6_MINHOPCOUNT, inet6.minimum_hops, UINT8_MAX),
    FLAG(IPV6_MULTICAST_ALL, inet6.multicast_all),
    FLAG(IPV6_V6ONLY, only_inet6),
    FLAG(IPV6_RECVERR, inet6.wants_errors),
    FLAG(IPV6_RECVPKTINFO, inet6.wants_destination),
    FLAG(IPV6_RECVHOPLIMIT, inet6.wants_hops),
    FLAG(IPV6_RECVTCLASS, inet6.wants_class),
    FLAG(IPV6_RECVORIGDSTADDR, inet6.wants_original),
    FLAG(IPV6_FREEBIND, inet6.free_bind),
    FLAG(IPV6_DONTFRAG, no_fragments),
    FLAG(IPV6_RECVRTHDR, wants_routing),
    FLAG(IPV6_RECVHOPOPTS, wants_hop_options),
    FLAG(IPV6_RECVDSTOPTS, wants_destination_options),
    FLAG(IPV6_RECVFRAGSIZE, wants_fragment_size),
    FLAG(IPV6_AUTOFLOWLABEL, labels_flows),
    FLAG(IPV6_RECVPATHMTU, wants_path_mtu),
    {0},
};

/* At the IPv4 level a value may be one byte, or for most options missing, which means 0. */
static int read_inet_value(const struct socket_option *option, int *value)
{
    uint8_t byte = 0;
    if ((size_t)option->length >= sizeof(*value))
        return option_read_int(option, value);
    bool needed = option->name == IP_TTL || option->name == IP_MULTICAST_TTL ||
                  option->name == IP_MULTICAST_LOOP || option->name == IP_MULTICAST_ALL ||
                  option->name == IP_FREEBIND || option->name == IP_MINTTL;
    int result = option->length > 0 || needed ? option_read(option, &byte, sizeof(byte)) : 0;
    *value = byte;
    return result;
}

static int set_inet(struct inet_socket *self, const struct socket_option *option)
{
    bool stream = self->socket.type == SOCK_STREAM;
    const struct option_rule *rule = option_find(inet_rules, option->name);
    if (option->name == IP_OPTIONS && option->length == 0)
        return 0;
    if (!rule)
        return option_unknown(option);
    int value = 0;
    int result = read_inet_value(option, &value);
    if (result < 0)
        return result;
    if (option->name == IP_MULTICAST_TTL && stream)
        return -EINVAL;
    if (option->name == IP_TOS)
        value &= stream ? UINT8_MAX & ~ECN_BITS : UINT8_MAX;
    return option_store(rule, &self->ip, value);
}

static int set_inet6(struct inet_socket *self, const struct socket_option *option)
{
    bool stream = self->socket.type == SOCK_STREAM;
    const struct option_rule *rule = option_find(inet6_rules, option->name);
    if (!rule)
        return option_unknown(option);
    if (stream && (option->name == IPV6_MULTICAST_HOPS || option->name == IPV6_MULTICAST_IF))
        return -ENOPROTOOPT;
    int value = 0;
    int result = option_read_int(option, &value);
    if (result < 0)
        return result;
    if (option->name == IPV6_V6ONLY && list_is_linked(&self->port_link))
        return -EINVAL;
    if (option->name == IPV6_MULTICAST_IF && value != 0 && !interface_by_index(value))
        return -ENODEV;
    if (option->name == IPV6_TCLASS && stream && value > 0)
        value &= ~ECN_BITS;
    return option_store(rule, &self->ip, value);
}

static bool has_level(const struct socket *socket, int level)
{
    return level == IPPROTO_IP || (level == IPPROTO_IPV6 && socket->family == AF_INET6);
}

int inet_set_option(struct socket *socket, const struct socket_option *option)
{
    struct inet_socket *self = inet_of(socket);
    if (!has_level(socket, option->level))
        return -ENOPROTOOPT;
    int result = multicast_set_option(self, option);
    if (result != -ENOPROTOOPT)
        return result;
    return option->level == IPPROTO_IP ? set_inet(self, option) : set_inet6(self, option);
}

static int get_mtu(const struct inet_socket *self, struct socket_option *option)
{
    const struct in6_addr *peer = &self->remote.address;
    if (address_is_any(peer))
        return -ENOTCONN;
    int mtu =
        interface_by_index(address_is_local(peer) ? INTERFACE_LOOPBACK : INTERFACE_OUTSIDE)->mtu;
    return option_write_int(option, address_is_inet(peer) ? MIN(mtu, UINT16_MAX) : mtu);
}

int inet_get_option(struct socket *socket, struct socket_option *option)
{
    struct inet_socket *self = inet_of(socket);
    bool inet = option->level == IPPROTO_IP;
    if (!has_level(socket, option->level))
        return socket->family == AF_INET ? -EOPNOTSUPP : -ENOPROTOOPT;
    if (option->name == (inet ? IP_MTU : IPV6_MTU))
        return get_mtu(self, option);
    if (inet && option->name == IP_OPTIONS)
        return option_write(option, "", 0);
    if (inet && option->name == IP_MULTICAST_IF)
        return option_write(option, &self->ip.multicast_source, sizeof(in_addr_t));

    const struct option_rule *rule = option_find(inet ? inet_rules : inet6_rules, option->name);
    if (!rule)
        return -ENOPROTOOPT;
    int value = option_load(rule, &self->ip);
    if (inet && (size_t)option->length < sizeof(value))
        return option_write(option, &(uint8_t){value}, 1);
    return option_write_int(option, value);
}
