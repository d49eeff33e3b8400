/* What TCP and UDP share: addresses, ports, and the options of the IP levels. */
#pragma once

#include "interface.h"
#include "netstack/socket/socket.h"

#define PORT_UNPRIVILEGED_FIRST 1024
#define PORT_EPHEMERAL_FIRST 32768
#define PORT_EPHEMERAL_LAST 60999
#define DEFAULT_HOPS 64
#define MEMBERSHIPS_MAX 20

/* The options that IPv4 and IPv6 both have. */
struct ip_level_options {
    int hops, traffic_class;
    int multicast_hops, multicast_loop, multicast_all;
    int multicast_interface; /* an index, or 0 */
    int wants_errors, wants_destination, wants_hops, wants_class, wants_original;
    int mtu_discovery, free_bind, minimum_hops;
};

struct ip_options {
    struct ip_level_options inet, inet6;
    in_addr_t multicast_source;
    int only_inet6, no_port_at_bind;
    /* Stored for the guest to read back: no packet here has fragments or extension headers. */
    int no_fragments, wants_options, wants_returned_options, wants_routing, wants_hop_options;
    int wants_destination_options, wants_path_mtu, wants_fragment_size, labels_flows;
};

struct membership {
    struct list_link link;
    struct in6_addr group;
    int interface;
};

struct inet_socket {
    struct socket socket;
    struct endpoint local, remote;
    bool address_chosen, port_chosen; /* by bind: they outlast a connection */
    bool port_shared;                 /* connect picked it, and may pick it for another peer too */
    struct list_link port_link;       /* linked while the socket holds its port */
    struct ip_options ip;
    struct list memberships;
};

static inline struct inet_socket *inet_of(struct socket *socket)
{
    return CONTAINER_OF(socket, struct inet_socket, socket);
}

static inline bool endpoint_equal(const struct endpoint *first, const struct endpoint *second)
{
    return first->port == second->port && address_equal(&first->address, &second->address);
}

/* The options that govern traffic to or from this address. */
static inline const struct ip_level_options *inet_level_for(const struct inet_socket *self,
                                                            const struct in6_addr *address)
{
    return address_is_inet(address) ? &self->ip.inet : &self->ip.inet6;
}

/* inet.c */

MUST_CHECK int inet_choose(int family, int type, int *protocol,
                           const struct socket_operations **operations);
void inet_initialize(struct inet_socket *self);
/* Forgets the peer, and whatever bind did not choose. */
void inet_disconnect(struct inet_socket *self);
MUST_CHECK int inet_bind(struct socket *socket, const struct socket_address *address);
/* Checks the address of a connect or a send, and turns "any" into the address that it means. */
MUST_CHECK int inet_read_destination(const struct inet_socket *self,
                                     const struct socket_address *address,
                                     struct endpoint *destination);
/* The address that traffic to destination comes from. */
MUST_CHECK int inet_choose_source(const struct inet_socket *self,
                                  const struct in6_addr *destination, struct in6_addr *source);
void inet_write_address(int family, const struct endpoint *endpoint,
                        struct socket_address *address);

/* inet_port.c */

/* Takes local.port, or a free port if it is 0. Fails with -EADDRINUSE. */
MUST_CHECK int port_take(struct inet_socket *self);
/* For TCP: takes a port that no other connection to remote uses. Fails with -EADDRNOTAVAIL. */
MUST_CHECK int port_take_for_connection(struct inet_socket *self);
/* Holds local.port without asking, as an accepted connection holds its listener's. */
void port_share(struct inet_socket *self);
/* Checks that a TCP socket may listen on the port that it holds, and lets connections find it. */
MUST_CHECK int port_listen(struct inet_socket *self);
void port_release(struct inet_socket *self);

/* How well a socket fits traffic from source to destination; 0 if it does not. */
int port_score(const struct inet_socket *self, const struct endpoint *source,
               const struct endpoint *destination);
/* The UDP sockets, or the TCP listeners, that may be on a port; linked by port_link. */
struct list *port_receivers(int protocol, uint16_t port);
/* The one that fits best, or NULL. */
struct inet_socket *port_find(int protocol, const struct endpoint *source,
                              const struct endpoint *destination);

/* inet_options.c */

MUST_CHECK int inet_set_option(struct socket *socket, const struct socket_option *option);
MUST_CHECK int inet_get_option(struct socket *socket, struct socket_option *option);

/* inet_multicast.c */

/* Returns -ENOPROTOOPT if the option is not about groups or the interface for them. */
MUST_CHECK int multicast_set_option(struct inet_socket *self, const struct socket_option *option);
bool multicast_is_wanted(const struct inet_socket *self, const struct in6_addr *group,
                         int interface);
void multicast_leave_all(struct inet_socket *self);

/* netstack/udp/udp.c */

extern struct list udp_sockets;
extern const struct socket_operations udp_operations;
