/*
 * The two interfaces, what an address means to them, and the ioctls that describe them.
 * The guest can change none of it, whatever its capabilities.
 */
#include "interface.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <string.h>

#define INET(a, b, c, d) \
    { \
        .s6_addr = { [10] = 0xff, 0xff, a, b, c, d } \
    }
#define UNIQUE_LOCAL(last) \
    { \
        .s6_addr = { 0xfd, 0x19, [15] = (last) } \
    }

const struct interface interfaces[INTERFACE_COUNT] = {
    {
        .index = INTERFACE_LOOPBACK,
        .name = "lo",
        .flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING,
        .mtu = 65536,
        .hardware_type = ARPHRD_LOOPBACK,
        .inet = {.address = INET(127, 0, 0, 1), .prefix = 8},
        .inet6 = {.address = IN6ADDR_LOOPBACK_INIT, .prefix = 128},
    },
    {
        .index = INTERFACE_OUTSIDE,
        .name = "eth0",
        .flags = IFF_UP | IFF_BROADCAST | IFF_RUNNING | IFF_MULTICAST,
        .mtu = 1500,
        .hardware_type = ARPHRD_ETHER,
        .hardware_address = {0x02, 0x00, 198, 19, 0, 2},
        /* 198.18.0.0/15 is set aside for benchmarks, so it hides no real host. */
        .inet = {INET(198, 19, 0, 2), 24, INET(198, 19, 0, 1)},
        .inet6 = {UNIQUE_LOCAL(2), 64, UNIQUE_LOCAL(1)},
    },
};

const struct interface *interface_by_name(const char *name)
{
    for (size_t i = 0; i < INTERFACE_COUNT; i++) {
        if (strcmp(interfaces[i].name, name) == 0)
            return &interfaces[i];
    }
    return NULL;
}

const struct interface *interface_by_index(int index)
{
    return index >= 1 && index <= INTERFACE_COUNT ? &interfaces[index - 1] : NULL;
}

struct in6_addr address_from_inet(in_addr_t address)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), address}};
}

in_addr_t address_to_inet(const struct in6_addr *address)
{
    return address->s6_addr32[3];
}

in_addr_t interface_netmask(const struct interface *interface)
{
    return htonl(UINT32_MAX << (32 - interface->inet.prefix));
}

in_addr_t interface_broadcast(const struct interface *interface)
{
    return address_to_inet(&interface->inet.address) | ~interface_netmask(interface);
}

enum address_kind address_classify(const struct in6_addr *address)
{
    const struct interface *outside = interface_by_index(INTERFACE_OUTSIDE);
    if (address_is_any(address))
        return ADDRESS_ANY;
    if (address_equal(address, &outside->inet.address) ||
        address_equal(address, &outside->inet6.address))
        return ADDRESS_OWN;
    if (!address_is_inet(address)) {
        if (IN6_IS_ADDR_LOOPBACK(address))
            return ADDRESS_LOOPBACK;
        return IN6_IS_ADDR_MULTICAST(address) ? ADDRESS_MULTICAST : ADDRESS_OUTSIDE;
    }
    in_addr_t inet = address_to_inet(address);
    if (inet == INADDR_BROADCAST || inet == interface_broadcast(outside) ||
        inet == interface_broadcast(interface_by_index(INTERFACE_LOOPBACK)))
        return ADDRESS_BROADCAST;
    if (ntohl(inet) >> 24 == IN_LOOPBACKNET)
        return ADDRESS_LOOPBACK;
    return IN_MULTICAST(ntohl(inet)) ? ADDRESS_MULTICAST : ADDRESS_OUTSIDE;
}

const struct interface *address_interface(const struct in6_addr *destination)
{
    bool loopback = address_is_inet(destination) ? destination->s6_addr[12] == IN_LOOPBACKNET
                                                 : IN6_IS_ADDR_LOOPBACK(destination);
    return interface_by_index(loopback || address_is_any(destination) ? INTERFACE_LOOPBACK
                                                                      : INTERFACE_OUTSIDE);
}

const struct interface_address *address_source(const struct in6_addr *destination)
{
    const struct interface *interface = address_interface(destination);
    return address_is_inet(destination) ? &interface->inet : &interface->inet6;
}

void address_format(const struct in6_addr *address, char text[INET6_ADDRSTRLEN])
{
    if (address_is_inet(address))
        inet_ntop(AF_INET, &address->s6_addr32[3], text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

static void put_name(struct ifreq *request, const struct interface *interface)
{
    memcpy(request->ifr_name, interface->name, strlen(interface->name) + 1);
}

static void put_address(struct ifreq *request, in_addr_t address)
{
    struct sockaddr_in inet = {.sin_family = AF_INET, .sin_addr = {address}};
    memcpy(&request->ifr_addr, &inet, sizeof(inet));
}

static long list_addresses(guest_address argument)
{
    struct {
        int length;
        guest_address buffer;
    } list;
    struct ifreq entries[INTERFACE_COUNT] = {0};
    if (guest_read(&list, argument, sizeof(list)) < 0)
        return -EFAULT;
    for (size_t i = 0; i < INTERFACE_COUNT; i++) {
        put_name(&entries[i], &interfaces[i]);
        put_address(&entries[i], address_to_inet(&interfaces[i].inet.address));
    }
    int length = sizeof(entries);
    if (list.buffer) {
        length = MIN(length, MAX(list.length, 0) / (int)sizeof(*entries) * (int)sizeof(*entries));
        if (length > 0 && guest_write(list.buffer, entries, length) < 0)
            return -EFAULT;
    }
    return guest_write(argument, &length, sizeof(length));
}

static void describe(const struct interface *interface, unsigned code, struct ifreq *request)
{
    switch (code) {
    case SIOCGIFNAME:
        put_name(request, interface);
        break;
    case SIOCGIFINDEX:
        request->ifr_ifindex = interface->index;
        break;
    case SIOCGIFFLAGS:
        request->ifr_flags = interface->flags;
        break;
    case SIOCGIFMTU:
        request->ifr_mtu = interface->mtu;
        break;
    case SIOCGIFTXQLEN:
        request->ifr_qlen = INTERFACE_QUEUE_LENGTH;
        break;
    case SIOCGIFHWADDR:
        request->ifr_hwaddr = (struct sockaddr){.sa_family = interface->hardware_type};
        memcpy(request->ifr_hwaddr.sa_data, interface->hardware_address, HARDWARE_ADDRESS_BYTES);
        break;
    case SIOCGIFADDR:
    case SIOCGIFDSTADDR:
        put_address(request, address_to_inet(&interface->inet.address));
        break;
    case SIOCGIFNETMASK:
        put_address(request, interface_netmask(interface));
        break;
    case SIOCGIFBRDADDR:
        put_address(request, interface->flags & IFF_BROADCAST ? interface_broadcast(interface) : 0);
        break;
    default: /* the metric and the hardware's map */
        memset(&request->ifr_ifru, 0, sizeof(request->ifr_ifru));
    }
}

static long query(unsigned code, guest_address argument)
{
    struct ifreq request;
    if (guest_read(&request, argument, sizeof(request)) < 0)
        return -EFAULT;
    request.ifr_name[IFNAMSIZ - 1] = '\0';
    const struct interface *interface = code == SIOCGIFNAME
                                            ? interface_by_index(request.ifr_ifindex)
                                            : interface_by_name(request.ifr_name);
    if (!interface)
        return -ENODEV;
    if (code == SIOCETHTOOL)
        return -EOPNOTSUPP;
    describe(interface, code, &request);
    return guest_write(argument, &request, sizeof(request));
}

static long refuse_change(guest_address argument)
{
    struct ifreq request;
    return guest_read(&request, argument, sizeof(request)) < 0 ? -EFAULT : -EPERM;
}

long interface_ioctl(int family, unsigned request, guest_address argument)
{
    switch (request) {
    case SIOCGIFCONF:
        return list_addresses(argument);
    case SIOCGIFADDR:
    case SIOCGIFDSTADDR:
    case SIOCGIFNETMASK:
    case SIOCGIFBRDADDR:
        return family == AF_INET ? query(request, argument) : -ENOTTY;
    case SIOCGIFNAME:
    case SIOCGIFINDEX:
    case SIOCGIFFLAGS:
    case SIOCGIFMTU:
    case SIOCGIFTXQLEN:
    case SIOCGIFHWADDR:
    case SIOCGIFMETRIC:
    case SIOCGIFMAP:
    case SIOCETHTOOL:
        return query(request, argument);
    case SIOCSIFFLAGS:
    case SIOCSIFADDR:
    case SIOCSIFNETMASK:
    case SIOCSIFBRDADDR:
    case SIOCSIFDSTADDR:
    case SIOCSIFMTU:
    case SIOCSIFHWADDR:
    case SIOCSIFNAME:
    case SIOCSIFTXQLEN:
    case SIOCADDRT:
    case SIOCDELRT:
        return refuse_change(argument);
    default:
        return -ENOTTY;
    }
}
