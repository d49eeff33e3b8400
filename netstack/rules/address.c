/* Which kind of address this is, in whatever form IPv6 wraps it. */
#include "wire/proxy_rules.h"

#include <arpa/inet.h>
#include <string.h>

struct range {
    const char *first;
    unsigned bits;
    enum proxy_address_class kind;
};

/* In both tables the first match wins. */
static const struct range ipv4_ranges[] = {
    {"0.0.0.0", 8, PROXY_ADDRESS_UNSPECIFIED},
    {"127.0.0.0", 8, PROXY_ADDRESS_LOOPBACK},
    {"169.254.0.0", 16, PROXY_ADDRESS_LINK_LOCAL},
    {"100.100.100.200", 32, PROXY_ADDRESS_LINK_LOCAL}, /* Alibaba Cloud's metadata */
    {"168.63.129.16", 32, PROXY_ADDRESS_LINK_LOCAL},   /* Azure's host agent */
    {"192.0.0.0", 24, PROXY_ADDRESS_RESERVED},
    {"224.0.0.0", 3, PROXY_ADDRESS_RESERVED},
    {"10.0.0.0", 8, PROXY_ADDRESS_PRIVATE},
    {"100.64.0.0", 10, PROXY_ADDRESS_PRIVATE},
    {"172.16.0.0", 12, PROXY_ADDRESS_PRIVATE},
    {"192.168.0.0", 16, PROXY_ADDRESS_PRIVATE},
    {"198.18.0.0", 15, PROXY_ADDRESS_PRIVATE},
};

static const struct range ipv6_ranges[] = {
    {"::", 128, PROXY_ADDRESS_UNSPECIFIED},
    {"::1", 128, PROXY_ADDRESS_LOOPBACK},
    {"fe80::", 10, PROXY_ADDRESS_LINK_LOCAL},
    {"fd00:ec2::", 32, PROXY_ADDRESS_LINK_LOCAL},    /* AWS's metadata */
    {"fd20:ce::254", 128, PROXY_ADDRESS_LINK_LOCAL}, /* Google Cloud's */
    {"fc00::", 7, PROXY_ADDRESS_PRIVATE},
    {"fec0::", 10, PROXY_ADDRESS_PRIVATE},
    {"2001::", 32, PROXY_ADDRESS_RESERVED}, /* Teredo, which hides two IPv4 addresses */
};

/* The IPv6 ranges that carry an IPv4 address, and at which byte. */
static const struct {
    const char *first;
    unsigned bits;
    size_t offset;
} carriers[] = {
    {"::ffff:0:0", 96, 12}, {"::ffff:0:0:0", 96, 12}, {"::", 96, 12},
    {"64:ff9b::", 96, 12},  {"2002::", 16, 2},
};

static bool in_range(int family, const uint8_t *address, const char *first, unsigned bits)
{
    uint8_t base[sizeof(struct in6_addr)] = {0};
    inet_pton(family, first, base);
    size_t whole = bits / 8;
    unsigned rest = bits % 8;
    return memcmp(address, base, whole) == 0 &&
           (rest == 0 || (address[whole] ^ base[whole]) >> (8 - rest) == 0);
}

static enum proxy_address_class classify_ipv4(const uint8_t *address)
{
    for (size_t i = 0; i < ARRAY_SIZE(ipv4_ranges); i++) {
        if (in_range(AF_INET, address, ipv4_ranges[i].first, ipv4_ranges[i].bits))
            return ipv4_ranges[i].kind;
    }
    return PROXY_ADDRESS_PUBLIC;
}

enum proxy_address_class proxy_address_classify(const struct in6_addr *address)
{
    const uint8_t *bytes = address->s6_addr;
    for (size_t i = 0; i < ARRAY_SIZE(ipv6_ranges); i++) {
        if (in_range(AF_INET6, bytes, ipv6_ranges[i].first, ipv6_ranges[i].bits))
            return ipv6_ranges[i].kind;
    }
    for (size_t i = 0; i < ARRAY_SIZE(carriers); i++) {
        if (in_range(AF_INET6, bytes, carriers[i].first, carriers[i].bits))
            return classify_ipv4(bytes + carriers[i].offset);
    }
    return in_range(AF_INET6, bytes, "2000::", 3) ? PROXY_ADDRESS_PUBLIC : PROXY_ADDRESS_RESERVED;
}

struct in6_addr proxy_address_from_ipv4(struct in_addr address)
{
    struct in6_addr mapped = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(&mapped.s6_addr[12], &address, sizeof(address));
    return mapped;
}
