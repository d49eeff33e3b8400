/* What /proc/net and /proc/sys/net hold. */
#include "tables.h"

#include "netstack/tcp/tcp.h"
#include "netstack/unix/unix.h"

#include <stdarg.h>
#include <stdio.h>

#define LINE_BYTES 512

void table_line(struct netstack_output output, int width, const char *format, ...)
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

const struct netstack_table netstack_tables[] = {
    {"arp", table_show_neighbours},
    {"dev", table_show_devices},
    {"if_inet6", table_show_inet6_addresses},
    {"ipv6_route", table_show_inet6_routes},
    {"netlink", table_show_netlink},
    {"packet", table_show_packet},
    {"raw", table_show_raw},
    {"raw6", table_show_raw6},
    {"route", table_show_routes},
    {"snmp", table_show_counters},
    {"sockstat", table_show_totals},
    {"sockstat6", table_show_totals6},
    {"tcp", table_show_tcp},
    {"tcp6", table_show_tcp6},
    {"udp", table_show_udp},
    {"udp6", table_show_udp6},
    {"unix", table_show_unix},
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
