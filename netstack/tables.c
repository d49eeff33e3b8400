/* The files of /proc/net and /proc/sys/net, in Linux's formats. No traffic is counted. */
#include "tcp.h"
#include "udp.h"
#include "unix.h"

#include <net/route.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define LINE_BYTES 512
/* Linux pads the lines of some tables, and readers seek by that. */
#define TCP_LINE_WIDTH 149
#define UDP_LINE_WIDTH 127
#define ROUTE_LINE_WIDTH 127
#define UNIX_ACCEPTS (1 << 16)
#define UNIX_UNCONNECTED 1
#define UNIX_CONNECTED 3
#define SCOPE_HOST 0x10
#define ADDRESS_PERMANENT 0x80

struct output {
    netstack_print *print;
    void *context;
};

PRINTF_LIKE(3, 4) static void put_line(struct output output, int width, const char *format, ...)
{
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof(line) - 1, format, arguments);
    va_end(arguments);
    length = MIN(length, LINE_BYTES - 2);
    while (length < width)
        line[length++] = ' ';
    line[length++] = '\n';
    output.print(output.context, line, length);
}

struct endpoint_text {
    char text[sizeof(struct in6_addr) * 2 + sizeof(":FFFF")];
};

static struct endpoint_text format_endpoint(int family, const struct endpoint *endpoint)
{
    struct endpoint_text result;
    const uint32_t *words = endpoint->address.s6_addr32;
    if (family == AF_INET)
        snprintf(result.text, sizeof(result.text), "%08X:%04X", words[3], endpoint->port);
    else
        snprintf(result.text, sizeof(result.text), "%08X%08X%08X%08X:%04X", words[0], words[1],
                 words[2], words[3], endpoint->port);
    return result;
}

static void put_inet_heading(struct output output, int family, int width, const char *more)
{
    put_line(output, width,
             "  sl  %s st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode%s",
             family == AF_INET ? "local_address rem_address  "
                               : "local_address                         "
                                 "remote_address                       ",
             more);
}

struct inet_row {
    int state;
    size_t sending, received;
    char tail[64];
};

static void put_inet_row(struct output output, int width, int number, struct socket *socket,
                         const struct inet_row *row)
{
    put_line(
        output, width, "%4d: %s %s %02X %08zX:%08zX 00:00000000 00000000 %5u %8d %lu %u %016d%s",
        number, format_endpoint(socket->family, &inet_of(socket)->local).text,
        format_endpoint(socket->family, &inet_of(socket)->remote).text, row->state, row->sending,
        row->received, socket->uid, 0, socket->inode_number, socket->references, 0, row->tail);
}

static void show_tcp_family(struct output output, int family)
{
    int width = family == AF_INET ? TCP_LINE_WIDTH : 0;
    int number = 0;
    put_inet_heading(output, family, width, "");
    LIST_FOR_EACH(struct socket, socket, &tcp_sockets, link) {
        const struct tcp_socket *self = tcp_of(socket);
        struct inet_row row = {self->state, self->sending.bytes,
                               socket->listening ? socket->pending_count : socket->received.bytes,
                               " 100 0 0 10 0"};
        if (socket->family == family && self->state != TCP_CLOSE)
            put_inet_row(output, width, number++, socket, &row);
    }
}

static void show_udp_family(struct output output, int family)
{
    int width = family == AF_INET ? UDP_LINE_WIDTH : 0;
    int number = 0;
    put_inet_heading(output, family, width, " ref pointer drops");
    LIST_FOR_EACH(struct socket, socket, &udp_sockets, link) {
        const struct inet_socket *self = inet_of(socket);
        struct inet_row row = {address_is_any(&self->remote.address) ? TCP_CLOSE : TCP_ESTABLISHED,
                               0, packet_queue_weight(&socket->received), ""};
        snprintf(row.tail, sizeof(row.tail), " %lu", udp_of(socket)->drops);
        if (socket->family == family && list_is_linked(&self->port_link))
            put_inet_row(output, width, number++, socket, &row);
    }
}

static void show_tcp(netstack_print *print, void *context)
{
    show_tcp_family((struct output){print, context}, AF_INET);
}

static void show_tcp6(netstack_print *print, void *context)
{
    show_tcp_family((struct output){print, context}, AF_INET6);
}

static void show_udp(netstack_print *print, void *context)
{
    show_udp_family((struct output){print, context}, AF_INET);
}

static void show_udp6(netstack_print *print, void *context)
{
    show_udp_family((struct output){print, context}, AF_INET6);
}

/* With a space in front, and "@" for each NUL of an abstract name. */
static void format_unix_name(const struct socket_address *name, char *text)
{
    size_t start = offsetof(struct sockaddr_un, sun_path);
    if (name->length > start) {
        size_t end = name->bytes[start] ? name->length - 1 : name->length;
        *text++ = ' ';
        for (size_t i = start; i < end; i++)
            *text++ = name->bytes[i] ? name->bytes[i] : '@';
    }
    *text = '\0';
}

static void show_unix(netstack_print *print, void *context)
{
    struct output output = {print, context};
    put_line(output, 0, "Num       RefCount Protocol Flags    Type St Inode Path");
    LIST_FOR_EACH(struct socket, socket, &unix_sockets, link) {
        const struct unix_socket *self = unix_of(socket);
        char name[sizeof(self->name.bytes)];
        format_unix_name(&self->name, name);
        if (!self->closed)
            put_line(output, 0, "%016d: %08X %08X %08X %04X %02X %5lu%s", 0, socket->references + 1,
                     0, socket->listening ? UNIX_ACCEPTS : 0, socket->type,
                     self->connected ? UNIX_CONNECTED : UNIX_UNCONNECTED, socket->inode_number,
                     name);
    }
}

static void show_devices(netstack_print *print, void *context)
{
    struct output output = {print, context};
    put_line(output, 0, "Inter-|   Receive%48s|  Transmit", "");
    put_line(output, 0,
             " face |bytes    packets errs drop fifo frame compressed multicast"
             "|bytes    packets errs drop fifo colls carrier compressed");
    for (size_t i = 0; i < INTERFACE_COUNT; i++)
        put_line(output, 0,
                 "%6s:       0       0    0    0    0     0          0         0"
                 "        0       0    0    0    0     0       0          0",
                 interfaces[i].name);
}

static void show_inet6_addresses(netstack_print *print, void *context)
{
    for (size_t i = 0; i < INTERFACE_COUNT; i++) {
        const struct interface *interface = &interfaces[i];
        const uint32_t *words = interface->inet6.address.s6_addr32;
        put_line((struct output){print, context}, 0, "%08x%08x%08x%08x %02x %02x %02x %02x %8s",
                 ntohl(words[0]), ntohl(words[1]), ntohl(words[2]), ntohl(words[3]),
                 interface->index, interface->inet6.prefix,
                 interface->index == INTERFACE_LOOPBACK ? SCOPE_HOST : 0, ADDRESS_PERMANENT,
                 interface->name);
    }
}

static void put_route(struct output output, const struct interface *interface, in_addr_t mask,
                      in_addr_t gateway)
{
    put_line(output, ROUTE_LINE_WIDTH, "%s\t%08X\t%08X\t%04X\t0\t0\t0\t%08X\t0\t0\t0",
             interface->name, address_to_inet(&interface->inet.address) & mask, gateway,
             RTF_UP | (gateway ? RTF_GATEWAY : 0), mask);
}

static void show_routes(netstack_print *print, void *context)
{
    struct output output = {print, context};
    const struct interface *outside = interface_by_index(INTERFACE_OUTSIDE);
    put_line(output, ROUTE_LINE_WIDTH,
             "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT");
    put_route(output, outside, 0, address_to_inet(&outside->inet.gateway));
    put_route(output, outside, interface_netmask(outside), 0);
}

const struct netstack_table netstack_tables[] = {
    {"dev", show_devices},  {"if_inet6", show_inet6_addresses},
    {"route", show_routes}, {"tcp", show_tcp},
    {"tcp6", show_tcp6},    {"udp", show_udp},
    {"udp6", show_udp6},    {"unix", show_unix},
    {NULL, NULL},
};

#define QUOTED(number) #number
#define TEXT(number) QUOTED(number)

const struct netstack_setting netstack_settings[] = {
    {"core/somaxconn", TEXT(SOCKET_BACKLOG_MAX) "\n"},
    {"core/rmem_default", TEXT(SOCKET_BUFFER_DEFAULT) "\n"},
    {"core/wmem_default", TEXT(SOCKET_BUFFER_DEFAULT) "\n"},
    {"core/rmem_max", TEXT(SOCKET_BUFFER_MAX) "\n"},
    {"core/wmem_max", TEXT(SOCKET_BUFFER_MAX) "\n"},
    {"core/optmem_max", TEXT(SOCKET_CONTROL_MAX) "\n"},
    {"ipv4/ip_default_ttl", TEXT(DEFAULT_HOPS) "\n"},
    {"ipv4/ip_forward", "0\n"},
    {"ipv4/ip_local_port_range", TEXT(PORT_EPHEMERAL_FIRST) "\t" TEXT(PORT_EPHEMERAL_LAST) "\n"},
    {"ipv4/ip_unprivileged_port_start", TEXT(PORT_UNPRIVILEGED_FIRST) "\n"},
    {"ipv4/ping_group_range", "1\t0\n"},
    {"ipv4/tcp_available_congestion_control", "reno cubic\n"},
    {"ipv4/tcp_congestion_control", "cubic\n"},
    {"ipv4/tcp_max_tw_buckets", TEXT(TCP_TIME_WAITS_MAX) "\n"},
    {"ipv6/bindv6only", "0\n"},
    {"unix/max_dgram_qlen", TEXT(UNIX_DATAGRAMS_MAX) "\n"},
    {NULL, NULL},
};
