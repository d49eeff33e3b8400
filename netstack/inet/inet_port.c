/*
 * Who holds which port, and who gets what is sent to it.
 *
 * A socket that holds a port is in exactly one table. TCP listeners have a table of their own, so
 * that a connect does not walk past every connection that the listener has accepted.
 */
#include "inet.h"

#include "kernel/host.h"
#include "netstack/tcp/tcp.h"

#define BUCKETS 1024
#define EPHEMERAL_COUNT (PORT_EPHEMERAL_LAST - PORT_EPHEMERAL_FIRST + 1)

static struct list udp_table[BUCKETS];
static struct list tcp_table[BUCKETS];
static struct list listener_table[BUCKETS];

struct list *port_receivers(int protocol, uint16_t port)
{
    return &(protocol == IPPROTO_UDP ? udp_table : listener_table)[port % BUCKETS];
}

static bool is_udp(const struct inet_socket *self)
{
    return self->socket.protocol == IPPROTO_UDP;
}

static bool is_time_wait(struct inet_socket *self)
{
    return !is_udp(self) && tcp_of(&self->socket)->state == TCP_TIME_WAIT;
}

/* Whether what is sent to address can reach a socket with this local address. */
static bool covers(const struct inet_socket *self, const struct in6_addr *address)
{
    const struct in6_addr *own = &self->local.address;
    if (!address_is_any(own))
        return address_equal(own, address);
    if (address_is_inet(own))
        return address_is_inet(address);
    return !address_is_inet(address) || !self->ip.only_inet6;
}

static bool overlaps(struct inet_socket *self, struct inet_socket *other)
{
    int device = self->socket.options.device;
    int other_device = other->socket.options.device;
    if (device && other_device && device != other_device)
        return false;
    return covers(self, &other->local.address) || covers(other, &self->local.address);
}

typedef bool port_conflict(struct inet_socket *self, struct inet_socket *other);

static bool conflicts_unless_reused(struct inet_socket *self, struct inet_socket *other)
{
    const struct socket_options *own = &self->socket.options;
    const struct socket_options *theirs = &other->socket.options;
    if (own->reuse_address && theirs->reuse_address && !other->socket.listening)
        return false;
    if (own->reuse_port && theirs->reuse_port &&
        (self->socket.uid == other->socket.uid || is_time_wait(other)))
        return false;
    return overlaps(self, other);
}

/* Nothing can be in flight here, so a connection in TIME_WAIT never stands in the way. */
static bool is_same_connection(struct inet_socket *self, struct inet_socket *other)
{
    return endpoint_equal(&self->local, &other->local) &&
           endpoint_equal(&self->remote, &other->remote) && !is_time_wait(other) &&
           tcp_of(&other->socket)->state != TCP_CLOSE;
}

static bool conflicts_for_connection(struct inet_socket *self, struct inet_socket *other)
{
    return !other->port_shared || is_same_connection(self, other);
}

static bool bucket_conflicts(struct list *bucket, struct inet_socket *self, port_conflict *conflict)
{
    LIST_FOR_EACH(struct inet_socket, other, bucket, port_link) {
        if (other != self && other->local.port == self->local.port && conflict(self, other))
            return true;
    }
    return false;
}

static bool is_taken(struct inet_socket *self, port_conflict *conflict)
{
    uint16_t port = self->local.port;
    return bucket_conflicts(port_receivers(self->socket.protocol, port), self, conflict) ||
           (!is_udp(self) && bucket_conflicts(&tcp_table[port % BUCKETS], self, conflict));
}

/* The newest comes first: of two UDP sockets that fit alike, Linux chooses it. */
static void enter(struct inet_socket *self, struct list *table)
{
    struct list *bucket = &table[self->local.port % BUCKETS];
    list_remove(&self->port_link);
    list_insert(bucket, bucket->first, &self->port_link);
}

void port_share(struct inet_socket *self)
{
    enter(self, is_udp(self) ? udp_table : tcp_table);
}

static bool take_ephemeral(struct inet_socket *self, port_conflict *conflict)
{
    static uint32_t next;
    if (next == 0)
        host_random(&next, sizeof(next));
    for (unsigned tries = 0; tries < EPHEMERAL_COUNT; tries++) {
        self->local.port = PORT_EPHEMERAL_FIRST + next++ % EPHEMERAL_COUNT;
        /* The first test keeps a connect to a closed port from meeting itself by chance. */
        if (!endpoint_equal(&self->local, &self->remote) && !is_taken(self, conflict)) {
            port_share(self);
            return true;
        }
    }
    self->local.port = 0;
    return false;
}

int port_take(struct inet_socket *self)
{
    if (self->local.port == 0)
        return take_ephemeral(self, overlaps) ? 0 : -EADDRINUSE;
    if (is_taken(self, conflicts_unless_reused))
        return -EADDRINUSE;
    port_share(self);
    return 0;
}

int port_take_for_connection(struct inet_socket *self)
{
    if (list_is_linked(&self->port_link))
        return is_taken(self, is_same_connection) ? -EADDRNOTAVAIL : 0;
    self->port_shared = take_ephemeral(self, conflicts_for_connection);
    return self->port_shared ? 0 : -EADDRNOTAVAIL;
}

int port_listen(struct inet_socket *self)
{
    if (is_taken(self, conflicts_unless_reused))
        return -EADDRINUSE;
    enter(self, listener_table);
    return 0;
}

void port_release(struct inet_socket *self)
{
    list_remove(&self->port_link);
    self->port_shared = false;
}

int port_score(const struct inet_socket *self, const struct endpoint *source,
               const struct endpoint *destination)
{
    bool connected = !address_is_any(&self->remote.address);
    int device = self->socket.options.device;
    if (self->local.port != destination->port || !covers(self, &destination->address))
        return 0;
    if (connected && (!address_equal(&self->remote.address, &source->address) ||
                      (self->remote.port != 0 && self->remote.port != source->port)))
        return 0;
    if (device && address_is_local(&destination->address) &&
        device != address_interface(&destination->address)->index)
        return 0;
    return 1 + (self->socket.family == AF_INET) + 2 * (device != 0) + 4 * connected +
           8 * !address_is_any(&self->local.address);
}

struct inet_socket *port_find(int protocol, const struct endpoint *source,
                              const struct endpoint *destination)
{
    struct inet_socket *best = NULL;
    int best_score = 0;
    uint32_t equals = 0;
    /* Under SO_REUSEPORT, one source always meets the same socket, and sources spread evenly. */
    uint32_t chance = (source->port ^ source->address.s6_addr32[3]) * 2654435761U;
    LIST_FOR_EACH(struct inet_socket, other, port_receivers(protocol, destination->port),
                  port_link) {
        int score = port_score(other, source, destination);
        if (score > best_score) {
            best = other;
            best_score = score;
            equals = 1;
        } else if (best && score == best_score && other->socket.options.reuse_port &&
                   best->socket.options.reuse_port) {
            chance = chance * 1664525 + 1013904223;
            if (((uint64_t)chance * ++equals) >> 32 == 0)
                best = other;
        }
    }
    return best;
}
