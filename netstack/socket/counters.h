/* Totals for /proc/net. Traffic is payload alone, and a packet is one piece that was moved. */
#pragma once

#include "netstack/inet/interface.h"

struct traffic {
    uint64_t bytes, packets;
};

struct netstack_counters {
    struct traffic sent[INTERFACE_COUNT], received[INTERFACE_COUNT];
    uint64_t tcp_connects, tcp_accepts, tcp_failed_connects, tcp_resets;
    uint64_t udp_sent, udp_received, udp_refused, udp_dropped;
};

extern struct netstack_counters netstack_counters;

/* direction is sent or received. */
static inline void count_traffic(struct traffic *direction, const struct in6_addr *peer,
                                 size_t bytes)
{
    direction += (address_is_local(peer) ? INTERFACE_LOOPBACK : INTERFACE_OUTSIDE) - 1;
    direction->bytes += bytes;
    direction->packets++;
}
