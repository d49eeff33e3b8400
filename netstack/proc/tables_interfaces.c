/* The tables of /proc/net that describe interfaces and routes. */
#include "netstack/socket/counters.h"
#include "tables.h"

#include <net/route.h>
#include <stdio.h>

#define ROUTE_LINE_WIDTH 127
#define SCOPE_HOST 0x10
#define ADDRESS_PERMANENT 0x80
#define INET6_BITS 128

struct hex_text {
    char text[2 * sizeof(struct in6_addr) + 1];
};

/* prefix is a multiple of eight. The bits beyond it are shown as zeros. */
static struct hex_text in_hex(const struct in6_addr *address, unsigned prefix)
{
    struct hex_text result;
    for (size_t i = 0; i < sizeof(*address); i++)
        snprintf(result.text + 2 * i, 3, "%02x", i < prefix / 8 ? address->s6_addr[i] : 0);
    return result;
}

void table_show_devices(struct netstack_output output)
{
    table_line(output, 0, "Inter-|   Receive%48s|  Transmit", "");
    table_line(output, 0,
               " face |bytes    packets errs drop fifo frame compressed multicast"
               "|bytes    packets errs drop fifo colls carrier compressed");
    for (size_t i = 0; i < INTERFACE_COUNT; i++) {
        const struct traffic *in = &netstack_counters.received[i];
        const struct traffic *out = &netstack_counters.sent[i];
        table_line(output, 0,
                   "%6s: %7lu %7lu    0    0    0     0          0         0"
                   " %8lu %7lu    0    0    0     0       0          0",
                   interfaces[i].name, in->bytes, in->packets, out->bytes, out->packets);
    }
}

void table_show_inet6_addresses(struct netstack_output output)
{
    for (size_t i = 0; i < INTERFACE_COUNT; i++) {
        const struct interface *interface = &interfaces[i];
        table_line(output, 0, "%s %02x %02x %02x %02x %8s",
                   in_hex(&interface->inet6.address, INET6_BITS).text, interface->index,
                   interface->inet6.prefix, interface->index == INTERFACE_LOOPBACK ? SCOPE_HOST : 0,
                   ADDRESS_PERMANENT, interface->name);
    }
}

static void put_route(struct netstack_output output, const struct interface *interface,
                      in_addr_t mask, in_addr_t gateway)
{
    table_line(output, ROUTE_LINE_WIDTH, "%s\t%08X\t%08X\t%04X\t0\t0\t0\t%08X\t0\t0\t0",
               interface->name, address_to_inet(&interface->inet.address) & mask, gateway,
               RTF_UP | (gateway ? RTF_GATEWAY : 0), mask);
}

void table_show_routes(struct netstack_output output)
{
    const struct interface *outside = interface_by_index(INTERFACE_OUTSIDE);
    table_line(
        output, ROUTE_LINE_WIDTH,
        "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT");
    put_route(output, outside, 0, address_to_inet(&outside->inet.gateway));
    put_route(output, outside, interface_netmask(outside), 0);
}

static void put_inet6_route(struct netstack_output output, const struct interface *interface,
                            unsigned prefix, bool by_gateway)
{
    const struct interface_address *own = &interface->inet6;
    table_line(output, 0, "%s %02x %032d 00 %s 00000100 00000001 00000000 %08x %8s",
               in_hex(&own->address, prefix).text, prefix, 0,
               in_hex(&own->gateway, by_gateway ? INET6_BITS : 0).text,
               RTF_UP | (by_gateway ? RTF_GATEWAY : 0), interface->name);
}

void table_show_inet6_routes(struct netstack_output output)
{
    for (size_t i = 0; i < INTERFACE_COUNT; i++)
        put_inet6_route(output, &interfaces[i], interfaces[i].inet6.prefix, false);
    put_inet6_route(output, interface_by_index(INTERFACE_OUTSIDE), 0, true);
}

void table_show_neighbours(struct netstack_output output)
{
    table_line(output, 0,
               "IP address       HW type     Flags       HW address            Mask     Device");
}
