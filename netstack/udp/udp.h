/* UDP: what its files share. */
#pragma once

#include "netstack/inet/inet.h"

struct udp_socket {
    struct inet_socket inet;
    int corked;
    struct packet *unfinished;  /* the datagram that MSG_MORE or UDP_CORK holds back */
    struct packet_queue errors; /* for MSG_ERRQUEUE */
    uint64_t drops;
};

static inline struct udp_socket *udp_of(struct socket *socket)
{
    return CONTAINER_OF(socket, struct udp_socket, inet.socket);
}

/* udp_send.c */

MUST_CHECK int udp_bind_automatically(struct udp_socket *self);
ssize_t udp_send(struct socket *socket, struct socket_message *message);
/* Sends what was held back. */
void udp_flush(struct udp_socket *self);

/* udp_control.c */

/* What the control messages of a send can change. */
struct udp_header {
    struct endpoint source, destination;
    int hops, traffic_class;
};

MUST_CHECK int udp_read_control(const struct socket_message *message, struct udp_header *header);
void udp_describe(struct socket *socket, struct packet *packet, struct socket_message *message);
ssize_t udp_receive_error(struct udp_socket *self, struct socket_message *message);
