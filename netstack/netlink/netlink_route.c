/* What NETLINK_ROUTE says of the two interfaces, their addresses and their routes. */
#include "netlink.h"

#include "netstack/socket/counters.h"

#include <linux/if.h>
#include <linux/rtnetlink.h>
#include <string.h>

static void append(struct netlink_reply *reply, const void *bytes, size_t size)
{
    memset(reply->bytes + reply->length, 0, NLMSG_ALIGN(size));
    memcpy(reply->bytes + reply->length, bytes, size);
    reply->length += NLMSG_ALIGN(size);
    uint32_t message_length = reply->length - reply->last;
    memcpy(reply->bytes + reply->last, &message_length, sizeof(message_length));
}

void netlink_begin_message(struct netlink_reply *reply, int type, const void *body, size_t size)
{
    struct nlmsghdr header = {0, type, reply->flags, reply->sequence, reply->port};
    reply->last = reply->length;
    append(reply, &header, sizeof(header));
    append(reply, body, size);
}

static void add_attribute(struct netlink_reply *reply, int type, const void *value, size_t size)
{
    struct rtattr header = {RTA_LENGTH(size), type};
    append(reply, &header, sizeof(header));
    append(reply, value, size);
}

static void add_number(struct netlink_reply *reply, int type, uint32_t value)
{
    add_attribute(reply, type, &value, sizeof(value));
}

static void add_text(struct netlink_reply *reply, int type, const char *text)
{
    add_attribute(reply, type, text, strlen(text) + 1);
}

static void add_address(struct netlink_reply *reply, int type, const struct in6_addr *address)
{
    if (address_is_inet(address))
        add_number(reply, type, address_to_inet(address));
    else
        add_attribute(reply, type, address, sizeof(*address));
}

static int family_of(const struct in6_addr *address)
{
    return address_is_inet(address) ? AF_INET : AF_INET6;
}

static void add_link(struct netlink_reply *reply, const struct interface *interface)
{
    bool loopback = interface->flags & IFF_LOOPBACK;
    struct ifinfomsg body = {
        .ifi_type = interface->hardware_type,
        .ifi_index = interface->index,
        .ifi_flags = interface->flags | IFF_LOWER_UP,
    };
    uint8_t broadcast[HARDWARE_ADDRESS_BYTES];
    memset(broadcast, loopback ? 0 : UINT8_MAX, sizeof(broadcast));
    netlink_begin_message(reply, RTM_NEWLINK, &body, sizeof(body));
    add_text(reply, IFLA_IFNAME, interface->name);
    add_number(reply, IFLA_TXQLEN, INTERFACE_QUEUE_LENGTH);
    add_attribute(reply, IFLA_OPERSTATE, &(uint8_t){loopback ? IF_OPER_UNKNOWN : IF_OPER_UP}, 1);
    add_attribute(reply, IFLA_LINKMODE, &(uint8_t){IF_LINK_MODE_DEFAULT}, 1);
    add_number(reply, IFLA_MTU, interface->mtu);
    add_number(reply, IFLA_GROUP, 0);
    add_text(reply, IFLA_QDISC, "noqueue");
    add_attribute(reply, IFLA_ADDRESS, interface->hardware_address, HARDWARE_ADDRESS_BYTES);
    add_attribute(reply, IFLA_BROADCAST, broadcast, sizeof(broadcast));
    const struct traffic *in = &netstack_counters.received[interface->index - 1];
    const struct traffic *out = &netstack_counters.sent[interface->index - 1];
    struct rtnl_link_stats counts = {.rx_packets = in->packets,
                                     .tx_packets = out->packets,
                                     .rx_bytes = in->bytes,
                                     .tx_bytes = out->bytes};
    add_attribute(reply, IFLA_STATS, &counts, sizeof(counts));
}

static void add_interface_address(struct netlink_reply *reply, const struct interface *interface,
                                  const struct interface_address *own)
{
    struct ifaddrmsg body = {
        .ifa_family = family_of(&own->address),
        .ifa_prefixlen = own->prefix,
        .ifa_flags = IFA_F_PERMANENT,
        .ifa_scope = interface->flags & IFF_LOOPBACK ? RT_SCOPE_HOST : RT_SCOPE_UNIVERSE,
        .ifa_index = interface->index,
    };
    struct ifa_cacheinfo forever = {.ifa_prefered = UINT32_MAX, .ifa_valid = UINT32_MAX};
    netlink_begin_message(reply, RTM_NEWADDR, &body, sizeof(body));
    add_address(reply, IFA_ADDRESS, &own->address);
    if (body.ifa_family == AF_INET) {
        add_address(reply, IFA_LOCAL, &own->address);
        if (interface->flags & IFF_BROADCAST)
            add_number(reply, IFA_BROADCAST, interface_broadcast(interface));
        add_text(reply, IFA_LABEL, interface->name);
    }
    add_attribute(reply, IFA_CACHEINFO, &forever, sizeof(forever));
}

struct route {
    struct in6_addr destination;
    unsigned prefix;
    int type; /* RTN_LOCAL or RTN_UNICAST */
    bool by_gateway;
    int interface;
    const struct interface_address *source;
};

static void add_route(struct netlink_reply *reply, const struct route *route)
{
    bool local = route->type == RTN_LOCAL;
    struct rtmsg body = {
        .rtm_family = family_of(&route->source->address),
        .rtm_dst_len = route->prefix,
        .rtm_table = local ? RT_TABLE_LOCAL : RT_TABLE_MAIN,
        .rtm_protocol = route->by_gateway ? RTPROT_BOOT : RTPROT_KERNEL,
        .rtm_type = route->type,
    };
    if (body.rtm_family == AF_INET && !route->by_gateway)
        body.rtm_scope = local ? RT_SCOPE_HOST : RT_SCOPE_LINK;
    netlink_begin_message(reply, RTM_NEWROUTE, &body, sizeof(body));
    add_number(reply, RTA_TABLE, body.rtm_table);
    if (route->prefix > 0) {
        add_address(reply, RTA_DST, &route->destination);
        add_address(reply, RTA_PREFSRC, &route->source->address);
    }
    if (route->by_gateway)
        add_address(reply, RTA_GATEWAY, &route->source->gateway);
    add_number(reply, RTA_OIF, route->interface);
}

static unsigned bits_of(const struct in6_addr *address)
{
    return address_is_inet(address) ? 32 : 128;
}

static void add_routes(struct netlink_reply *reply, const struct interface *interface,
                       const struct interface_address *own)
{
    /* Every prefix here is a whole number of bytes. */
    struct in6_addr network = own->address;
    size_t host_bytes = (bits_of(&network) - own->prefix) / 8;
    memset(network.s6_addr + sizeof(network) - host_bytes, 0, host_bytes);

    int index = interface->index;
    bool loopback = index == INTERFACE_LOOPBACK;
    int type = loopback ? RTN_LOCAL : RTN_UNICAST;
    if (!loopback)
        add_route(reply, &(struct route){network, 0, type, true, index, own});
    if (host_bytes > 0)
        add_route(reply, &(struct route){network, own->prefix, type, false, index, own});
    add_route(reply,
              &(struct route){own->address, bits_of(&network), RTN_LOCAL, false, index, own});
}

typedef void address_dumper(struct netlink_reply *reply, const struct interface *interface,
                            const struct interface_address *own);

static void dump_addresses(struct netlink_reply *reply, int family, address_dumper *add)
{
    for (size_t i = 0; family != AF_INET6 && i < INTERFACE_COUNT; i++)
        add(reply, &interfaces[i], &interfaces[i].inet);
    for (size_t i = 0; family != AF_INET && i < INTERFACE_COUNT; i++)
        add(reply, &interfaces[i], &interfaces[i].inet6);
}

/* Copies up to size bytes of the first attribute of a type. Returns its length, or 0. */
static size_t read_attribute(const char *attributes, size_t length, int type, void *value,
                             size_t size)
{
    struct rtattr header;
    for (size_t at = 0; at + sizeof(header) <= length; at += RTA_ALIGN(header.rta_len)) {
        memcpy(&header, attributes + at, sizeof(header));
        if (header.rta_len < sizeof(header) || header.rta_len > length - at)
            break;
        if (header.rta_type == type) {
            size_t found = header.rta_len - sizeof(header);
            memcpy(value, attributes + at + sizeof(header), MIN(found, size));
            return found;
        }
    }
    return 0;
}

static int get_link(const char *body, size_t size, struct netlink_reply *reply)
{
    struct ifinfomsg request;
    char name[INTERFACE_NAME_BYTES + 1] = "";
    if (size < sizeof(request))
        return -EINVAL;
    memcpy(&request, body, sizeof(request));
    size_t length = read_attribute(body + sizeof(request), size - sizeof(request), IFLA_IFNAME,
                                   name, INTERFACE_NAME_BYTES);
    if (length > INTERFACE_NAME_BYTES)
        return -ERANGE;
    if (request.ifi_index <= 0 && length == 0)
        return -EINVAL;
    const struct interface *interface =
        request.ifi_index > 0 ? interface_by_index(request.ifi_index) : interface_by_name(name);
    if (!interface)
        return -ENODEV;
    add_link(reply, interface);
    return 0;
}

static int get_route(const char *body, size_t size, struct netlink_reply *reply)
{
    struct rtmsg request;
    struct in6_addr target = {0};
    if (size < sizeof(request))
        return -EINVAL;
    memcpy(&request, body, sizeof(request));
    if (request.rtm_family != AF_INET && request.rtm_family != AF_INET6)
        return -EOPNOTSUPP;
    read_attribute(body + sizeof(request), size - sizeof(request), RTA_DST, &target,
                   sizeof(target));
    if (request.rtm_family == AF_INET)
        target = address_from_inet(target.s6_addr32[0]);

    bool local = address_is_local(&target) || address_is_any(&target);
    add_route(reply, &(struct route){target, bits_of(&target), local ? RTN_LOCAL : RTN_UNICAST,
                                     !local, local ? INTERFACE_LOOPBACK : INTERFACE_OUTSIDE,
                                     address_source(&target)});
    return 0;
}

int netlink_route_answer(int type, bool dump, const char *body, size_t size,
                         struct netlink_reply *reply)
{
    if (!dump && type == RTM_GETLINK)
        return get_link(body, size, reply);
    if (!dump)
        return type == RTM_GETROUTE ? get_route(body, size, reply) : -EOPNOTSUPP;
    switch (type) {
    case RTM_GETLINK:
        for (size_t i = 0; i < INTERFACE_COUNT; i++)
            add_link(reply, &interfaces[i]);
        return 0;
    case RTM_GETADDR:
        dump_addresses(reply, body[0], add_interface_address);
        return 0;
    case RTM_GETROUTE:
        dump_addresses(reply, body[0], add_routes);
        return 0;
    case RTM_GETNEIGH:
    case RTM_GETRULE:
    case RTM_GETQDISC:
    case RTM_GETNEXTHOP:
        return 0; /* There are none. */
    default:
        return -EOPNOTSUPP;
    }
}
