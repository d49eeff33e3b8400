/* Netlink sockets, of which there is one kind: NETLINK_ROUTE, for reading. */
#pragma once

#include "netstack/socket/socket.h"

/* netlink.c */

extern struct list netlink_sockets;
MUST_CHECK int netlink_choose(int type, int protocol, const struct socket_operations **operations);

/* netlink_route.c */

/* Holds the longest answer, a dump of every route, several times over. */
#define NETLINK_REPLY_MAX 4096

/* The messages of one datagram, as they are built. */
struct netlink_reply {
    uint32_t sequence, port;
    uint16_t flags;
    size_t length;
    size_t last; /* where the newest message starts */
    char bytes[NETLINK_REPLY_MAX];
};

void netlink_begin_message(struct netlink_reply *reply, int type, const void *body, size_t size);
/* Adds the answers to a request that only reads. body follows its header. */
MUST_CHECK int netlink_route_answer(int type, bool dump, const char *body, size_t size,
                                    struct netlink_reply *reply);
