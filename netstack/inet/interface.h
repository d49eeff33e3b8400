/*
 * The guest's network, which never changes: lo, and an eth0 whose default routes lead to the proxy.
 * eth0 has an address of each family because AI_ADDRCONFIG hides a family that has only loopback.
 */
#pragma once

#include "kernel/guest_memory.h"

#include <netinet/in.h>

#define INTERFACE_NAME_BYTES 16
#define INTERFACE_COUNT 2
#define INTERFACE_LOOPBACK 1
#define INTERFACE_OUTSIDE 2
#define INTERFACE_QUEUE_LENGTH 1000
#define HARDWARE_ADDRESS_BYTES 6

/* An IPv4 address is in its mapped form, and its prefix counts IPv4 bits. */
struct interface_address {
    struct in6_addr address;
    unsigned prefix;
    struct in6_addr gateway; /* for eth0 */
};

struct interface {
    int index;
    const char *name;
    unsigned flags; /* IFF_* */
    int mtu;
    int hardware_type; /* ARPHRD_* */
    uint8_t hardware_address[HARDWARE_ADDRESS_BYTES];
    struct interface_address inet, inet6;
};

extern const struct interface interfaces[INTERFACE_COUNT];

const struct interface *interface_by_name(const char *name);
const struct interface *interface_by_index(int index);
/* -ENOTTY for a request that is not about interfaces. */
long interface_ioctl(int family, unsigned request, guest_address argument);

enum address_kind {
    ADDRESS_ANY,
    ADDRESS_LOOPBACK,
    ADDRESS_OWN, /* eth0's */
    ADDRESS_BROADCAST,
    ADDRESS_MULTICAST,
    ADDRESS_OUTSIDE,
};

enum address_kind address_classify(const struct in6_addr *address);
struct in6_addr address_from_inet(in_addr_t address);
in_addr_t address_to_inet(const struct in6_addr *address);
/* The interface that serves a destination, and its address in the destination's family. */
const struct interface *address_interface(const struct in6_addr *destination);
const struct interface_address *address_source(const struct in6_addr *destination);
/* In network byte order. */
in_addr_t interface_netmask(const struct interface *interface);
in_addr_t interface_broadcast(const struct interface *interface);
/* Writes an IPv4 address as such, even if it is mapped. */
void address_format(const struct in6_addr *address, char text[INET6_ADDRSTRLEN]);

static inline bool address_is_inet(const struct in6_addr *address)
{
    return IN6_IS_ADDR_V4MAPPED(address);
}

static inline bool address_equal(const struct in6_addr *first, const struct in6_addr *second)
{
    return IN6_ARE_ADDR_EQUAL(first, second);
}

static inline bool address_is_any(const struct in6_addr *address)
{
    return IN6_IS_ADDR_UNSPECIFIED(address) ||
           (address_is_inet(address) && address_to_inet(address) == INADDR_ANY);
}

static inline bool address_is_local(const struct in6_addr *address)
{
    enum address_kind kind = address_classify(address);
    return kind == ADDRESS_LOOPBACK || kind == ADDRESS_OWN;
}
