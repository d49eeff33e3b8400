/*
 * Multicast groups. A datagram to a group reaches only sockets of this sandbox.
 *
 * As on Linux, joining is for the whole interface: once any socket has joined, every socket on the
 * port hears the group, unless it has turned IP_MULTICAST_ALL off.
 */
#include "inet.h"

#include "netstack/socket/option.h"

#include <string.h>

static struct membership *find_membership(const struct inet_socket *self,
                                          const struct in6_addr *group, int interface)
{
    LIST_FOR_EACH(struct membership, member, &self->memberships, link) {
        if (address_equal(&member->group, group) && (!interface || member->interface == interface))
            return member;
    }
    return NULL;
}

bool multicast_is_wanted(const struct inet_socket *self, const struct in6_addr *group,
                         int interface)
{
    if (!inet_level_for(self, group)->multicast_all)
        return find_membership(self, group, interface);
    LIST_FOR_EACH(struct socket, socket, &udp_sockets, link) {
        if (find_membership(inet_of(socket), group, interface))
            return true;
    }
    return false;
}

static void leave(struct membership *member)
{
    list_remove(&member->link);
    netstack_free(member, sizeof(*member));
}

void multicast_leave_all(struct inet_socket *self)
{
    LIST_FOR_EACH_SAFE(struct membership, member, &self->memberships, link)
        leave(member);
}

/* interface is 0 to let the route choose, or -1 for one that does not exist. */
static int change_membership(struct inet_socket *self, bool join, const struct in6_addr *group,
                             int interface)
{
    if (self->socket.type == SOCK_STREAM)
        return -EPROTO;
    if (!join) {
        struct membership *member = find_membership(self, group, interface);
        if (member)
            leave(member);
        return member ? 0 : -EADDRNOTAVAIL;
    }
    if (address_classify(group) != ADDRESS_MULTICAST)
        return -EINVAL;
    if (interface == 0)
        interface = INTERFACE_OUTSIDE;
    if (!interface_by_index(interface))
        return -ENODEV;
    if (find_membership(self, group, interface))
        return -EADDRINUSE;

    size_t count = 0;
    LIST_FOR_EACH(struct membership, member, &self->memberships, link)
        count++;
    struct membership *member =
        count < MEMBERSHIPS_MAX ? netstack_allocate(sizeof(*member), 0) : NULL;
    if (!member)
        return -ENOBUFS;
    *member = (struct membership){.group = *group, .interface = interface};
    list_append(&self->memberships, &member->link);
    return 0;
}

static int interface_of_request(const struct ip_mreqn *request)
{
    struct in6_addr address = address_from_inet(request->imr_address.s_addr);
    if (request->imr_ifindex != 0 || address_is_any(&address))
        return request->imr_ifindex;
    return address_is_local(&address) ? address_interface(&address)->index : -1;
}

/* The guest may pass a struct ip_mreq, which is a struct ip_mreqn without its last field. */
static int read_request(const struct socket_option *option, struct ip_mreqn *request)
{
    bool whole = (size_t)option->length >= sizeof(*request);
    return option_read(option, request, whole ? sizeof(*request) : sizeof(struct ip_mreq));
}

static int set_inet_membership(struct inet_socket *self, const struct socket_option *option)
{
    struct ip_mreqn request = {0};
    int result = read_request(option, &request);
    if (result < 0)
        return result;
    struct in6_addr group = address_from_inet(request.imr_multiaddr.s_addr);
    return change_membership(self, option->name == IP_ADD_MEMBERSHIP, &group,
                             interface_of_request(&request));
}

static int set_inet6_membership(struct inet_socket *self, const struct socket_option *option)
{
    struct ipv6_mreq request;
    int result = option_read(option, &request, sizeof(request));
    if (result < 0)
        return result;
    if (!IN6_IS_ADDR_MULTICAST(&request.ipv6mr_multiaddr))
        return -EINVAL;
    return change_membership(self, option->name == IPV6_JOIN_GROUP, &request.ipv6mr_multiaddr,
                             request.ipv6mr_interface);
}

static int set_any_membership(struct inet_socket *self, const struct socket_option *option)
{
    struct group_req request;
    struct socket_address address = {0};
    int result = option_read(option, &request, sizeof(request));
    if (result < 0)
        return result;
    memcpy(address.bytes, &request.gr_group, sizeof(address.bytes));
    bool inet = option->level == IPPROTO_IP;
    if (address.family != (inet ? AF_INET : AF_INET6))
        return inet ? -EINVAL : -EADDRNOTAVAIL;
    struct in6_addr group =
        inet ? address_from_inet(address.inet.sin_addr.s_addr) : address.inet6.sin6_addr;
    return change_membership(self, option->name == MCAST_JOIN_GROUP, &group, request.gr_interface);
}

static int set_inet_interface(struct inet_socket *self, const struct socket_option *option)
{
    struct ip_mreqn request = {0};
    if (self->socket.type == SOCK_STREAM)
        return -EINVAL;
    int result = (size_t)option->length < sizeof(struct ip_mreq)
                     ? option_read(option, &request.imr_address, sizeof(request.imr_address))
                     : read_request(option, &request);
    if (result < 0)
        return result;
    int interface = interface_of_request(&request);
    if (interface != 0 && !interface_by_index(interface))
        return -EADDRNOTAVAIL;
    self->ip.inet.multicast_interface = interface;
    self->ip.multicast_source = request.imr_address.s_addr;
    return 0;
}

int multicast_set_option(struct inet_socket *self, const struct socket_option *option)
{
    int name = option->name;
    if (name == MCAST_JOIN_GROUP || name == MCAST_LEAVE_GROUP)
        return set_any_membership(self, option);
    if (option->level == IPPROTO_IPV6) {
        bool membership = name == IPV6_JOIN_GROUP || name == IPV6_LEAVE_GROUP;
        return membership ? set_inet6_membership(self, option) : -ENOPROTOOPT;
    }
    if (name == IP_ADD_MEMBERSHIP || name == IP_DROP_MEMBERSHIP)
        return set_inet_membership(self, option);
    return name == IP_MULTICAST_IF ? set_inet_interface(self, option) : -ENOPROTOOPT;
}
