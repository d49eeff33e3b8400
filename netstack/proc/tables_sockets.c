/* The tables of /proc/net that list sockets and count their work. */
#include "netstack/netlink/netlink.h"
#include "netstack/socket/counters.h"
#include "netstack/tcp/tcp.h"
#include "netstack/udp/udp.h"
#include "netstack/unix/unix.h"
#include "tables.h"

#include <stdio.h>

#define TCP_LINE_WIDTH 149
#define UDP_LINE_WIDTH 127
#define UNIX_ACCEPTS (1 << 16)
#define UNIX_UNCONNECTED 1
#define UNIX_CONNECTED 3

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

static void put_inet_heading(struct netstack_output output, int family, int width, const char *more)
{
    table_line(output, width,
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

static void put_inet_row(struct netstack_output output, int width, int number,
                         struct socket *socket, const struct inet_row *row)
{
    table_line(
        output, width, "%4d: %s %s %02X %08zX:%08zX 00:00000000 00000000 %5u %8d %lu %u %016d%s",
        number, format_endpoint(socket->family, &inet_of(socket)->local).text,
        format_endpoint(socket->family, &inet_of(socket)->remote).text, row->state, row->sending,
        row->received, socket->uid, 0, socket->inode_number, socket->references, 0, row->tail);
}

static void show_tcp_family(struct netstack_output output, int family)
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

static void show_udp_family(struct netstack_output output, int family)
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

void table_show_tcp(struct netstack_output output)
{
    show_tcp_family(output, AF_INET);
}

void table_show_tcp6(struct netstack_output output)
{
    show_tcp_family(output, AF_INET6);
}

void table_show_udp(struct netstack_output output)
{
    show_udp_family(output, AF_INET);
}

void table_show_udp6(struct netstack_output output)
{
    show_udp_family(output, AF_INET6);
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

void table_show_unix(struct netstack_output output)
{
    table_line(output, 0, "Num       RefCount Protocol Flags    Type St Inode Path");
    LIST_FOR_EACH(struct socket, socket, &unix_sockets, link) {
        const struct unix_socket *self = unix_of(socket);
        char name[sizeof(self->name.bytes)];
        format_unix_name(&self->name, name);
        if (!self->closed)
            table_line(output, 0, "%016d: %08X %08X %08X %04X %02X %5lu%s", 0,
                       socket->references + 1, 0, socket->listening ? UNIX_ACCEPTS : 0,
                       socket->type, self->connected ? UNIX_CONNECTED : UNIX_UNCONNECTED,
                       socket->inode_number, name);
    }
}

void table_show_raw(struct netstack_output output)
{
    put_inet_heading(output, AF_INET, 0, " ref pointer drops");
}

void table_show_raw6(struct netstack_output output)
{
    put_inet_heading(output, AF_INET6, 0, " ref pointer drops");
}

void table_show_packet(struct netstack_output output)
{
    table_line(output, 0, "sk               RefCnt Type Proto  Iface R Rmem   User   Inode");
}

void table_show_netlink(struct netstack_output output)
{
    table_line(
        output, 0,
        "sk               Eth Pid        Groups   Rmem     Wmem     Dump  Locks    Drops    Inode");
    LIST_FOR_EACH(struct socket, socket, &netlink_sockets, link) {
        struct socket_address name;
        if (socket_name(socket, false, &name) == 0 && name.netlink.nl_pid != 0)
            table_line(output, 0, "%016d %-3d %-10u %08x %-8zu %-8d %-5d %-8u %-8d %-8lu", 0,
                       socket->protocol, name.netlink.nl_pid, name.netlink.nl_groups,
                       packet_queue_weight(&socket->received), 0, 0, socket->references + 1, 0,
                       socket->inode_number);
    }
}

/* states has a bit for each TCP_* state to count. */
static unsigned count_tcp(int family, unsigned states)
{
    unsigned count = 0;
    LIST_FOR_EACH(struct socket, socket, &tcp_sockets, link)
        count += (!family || socket->family == family) && (states >> tcp_of(socket)->state & 1);
    return count;
}

static unsigned count_tcp_in_use(int family)
{
    return count_tcp(family, ~(1U << TCP_CLOSE | 1U << TCP_TIME_WAIT));
}

static unsigned count_udp_in_use(int family)
{
    unsigned count = 0;
    LIST_FOR_EACH(struct socket, socket, &udp_sockets, link)
        count += socket->family == family && list_is_linked(&inet_of(socket)->port_link);
    return count;
}

static unsigned count_open(const struct list *sockets)
{
    unsigned count = 0;
    LIST_FOR_EACH(struct socket, socket, sockets, link)
        count += socket->file != NULL;
    return count;
}

void table_show_totals(struct netstack_output output)
{
    unsigned orphans = 0;
    LIST_FOR_EACH(struct socket, socket, &tcp_sockets, link)
        orphans += !socket->file && tcp_of(socket)->fin_due;
    table_line(output, 0, "sockets: used %u",
               count_open(&tcp_sockets) + count_open(&udp_sockets) + count_open(&unix_sockets) +
                   count_open(&netlink_sockets));
    table_line(output, 0, "TCP: inuse %u orphan %u tw %u alloc %u mem 0", count_tcp_in_use(AF_INET),
               orphans, count_tcp(AF_UNSPEC, 1U << TCP_TIME_WAIT),
               count_tcp(AF_UNSPEC, ~(1U << TCP_TIME_WAIT)));
    table_line(output, 0, "UDP: inuse %u mem 0", count_udp_in_use(AF_INET));
    table_line(output, 0, "RAW: inuse 0\nFRAG: inuse 0 memory 0");
}

void table_show_totals6(struct netstack_output output)
{
    table_line(output, 0, "TCP6: inuse %u\nUDP6: inuse %u\nRAW6: inuse 0\nFRAG6: inuse 0 memory 0",
               count_tcp_in_use(AF_INET6), count_udp_in_use(AF_INET6));
}

/* There are no IP packets, ICMP messages or segments to count. */
void table_show_counters(struct netstack_output output)
{
    const struct netstack_counters *all = &netstack_counters;
    table_line(
        output, 0,
        "Ip: Forwarding DefaultTTL InReceives InHdrErrors InAddrErrors "
        "ForwDatagrams InUnknownProtos InDiscards InDelivers OutRequests OutDiscards "
        "OutNoRoutes ReasmTimeout ReasmReqds ReasmOKs ReasmFails FragOKs FragFails FragCreates");
    table_line(output, 0, "Ip: 2 %d 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0", DEFAULT_HOPS);
    table_line(output, 0, "Icmp: InMsgs InErrors OutMsgs OutErrors\nIcmp: 0 0 0 0");
    table_line(output, 0,
               "Tcp: RtoAlgorithm RtoMin RtoMax MaxConn ActiveOpens PassiveOpens "
               "AttemptFails EstabResets CurrEstab InSegs OutSegs RetransSegs InErrs OutRsts "
               "InCsumErrors");
    table_line(output, 0, "Tcp: 1 200 120000 -1 %lu %lu %lu %lu %u 0 0 0 0 0 0", all->tcp_connects,
               all->tcp_accepts, all->tcp_failed_connects, all->tcp_resets,
               count_tcp(AF_UNSPEC, 1U << TCP_ESTABLISHED | 1U << TCP_CLOSE_WAIT));
    table_line(output, 0,
               "Udp: InDatagrams NoPorts InErrors OutDatagrams RcvbufErrors SndbufErrors "
               "InCsumErrors IgnoredMulti MemErrors");
    table_line(output, 0, "Udp: %lu %lu %lu %lu %lu 0 0 0 0", all->udp_received, all->udp_refused,
               all->udp_dropped, all->udp_sent, all->udp_dropped);
}
