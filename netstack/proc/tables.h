/* The files of /proc/net, in Linux's formats. */
#pragma once

#include "kernel/netstack.h"

/* Adds a line, padded to width: Linux pads some tables, and readers seek by that. */
PRINTF_LIKE(3, 4)
void table_line(struct netstack_output output, int width, const char *format, ...);

/* tables_sockets.c */

netstack_show table_show_tcp, table_show_tcp6, table_show_udp, table_show_udp6, table_show_unix;
netstack_show table_show_raw, table_show_raw6, table_show_netlink, table_show_packet;
netstack_show table_show_totals, table_show_totals6, table_show_counters;

/* tables_interfaces.c */

netstack_show table_show_devices, table_show_inet6_addresses, table_show_routes;
netstack_show table_show_inet6_routes, table_show_neighbours;
