/*
 * Sending and delivering UDP datagrams.
 *
 * No datagram leaves the sandbox. One for port 53 that no guest receives is answered by the
 * netstack's resolver, whatever server it names; any other for an outside address is refused.
 */
#include "udp.h"

#include "kernel/report.h"
#include "netstack/dns/dns.h"
#include "netstack/socket/counters.h"

#define INET_PAYLOAD_MAX 65507
#define INET6_PAYLOAD_MAX 65527
/* As much of a refused datagram as fits in the ICMP message that Linux would get back. */
#define INET_ERROR_PAYLOAD_MAX 520
#define INET6_ERROR_PAYLOAD_MAX 1184

int udp_bind_automatically(struct udp_socket *self)
{
    return list_is_linked(&self->inet.port_link) || port_take(&self->inet) == 0 ? 0 : -EAGAIN;
}

/* A copy of packet's addresses around other bytes. */
static struct packet *copy_with(const struct packet *packet, const void *bytes, size_t length)
{
    struct packet *copy = packet_from_bytes(bytes, length);
    if (copy) {
        copy->inet = packet->inet;
        copy->arrival = packet->arrival;
    }
    return copy;
}

static bool has_room(const struct socket *socket, const struct packet_queue *queue)
{
    return packet_queue_weight(queue) <= (size_t)socket->options.receive_buffer;
}

/* Takes the packet, which may be NULL for one that could not be made. */
static void enqueue(struct inet_socket *receiver, struct packet *packet)
{
    struct socket *socket = &receiver->socket;
    if (!packet || !has_room(socket, &socket->received)) {
        udp_of(socket)->drops++;
        netstack_counters.udp_dropped++;
        packet_free(packet);
        return;
    }
    packet->inet.drops = udp_of(socket)->drops;
    netstack_counters.udp_received++;
    count_traffic(netstack_counters.received, &packet->inet.source.address, packet->end);
    packet_queue_append(&socket->received, packet);
    socket_wake(socket, EVENTS_DATA);
}

static int outgoing_interface(const struct inet_socket *self, const struct endpoint *source,
                              const struct endpoint *destination)
{
    int chosen = inet_level_for(self, &destination->address)->multicast_interface;
    if (!chosen)
        chosen = self->socket.options.device;
    return chosen ? chosen : address_interface(&source->address)->index;
}

static void deliver_to_all(struct udp_socket *self, const struct packet *packet, bool multicast)
{
    const struct endpoint *source = &packet->inet.source;
    const struct endpoint *destination = &packet->inet.destination;
    int interface = outgoing_interface(&self->inet, source, destination);
    if (multicast && interface != INTERFACE_LOOPBACK &&
        !inet_level_for(&self->inet, &destination->address)->multicast_loop)
        return;
    LIST_FOR_EACH(struct inet_socket, other, port_receivers(IPPROTO_UDP, destination->port),
                  port_link) {
        if (port_score(other, source, destination) > 0 &&
            (!multicast || multicast_is_wanted(other, &destination->address, interface)))
            enqueue(other, copy_with(packet, packet->data, packet_length(packet)));
    }
}

static void answer_query(struct udp_socket *self, const struct packet *query)
{
    uint8_t bytes[DNS_REPLY_MAX];
    size_t length = dns_answer((const uint8_t *)query->data, packet_length(query), bytes);
    struct packet *reply = length > 0 ? copy_with(query, bytes, length) : NULL;
    if (!reply)
        return;
    reply->inet.source = query->inet.destination;
    reply->inet.destination = query->inet.source;
    enqueue(&self->inet, reply);
}

/* Does what the ICMP "port unreachable" would. */
static void refuse(struct udp_socket *self, const struct packet *packet)
{
    struct socket *socket = &self->inet.socket;
    const struct endpoint *destination = &packet->inet.destination;
    netstack_counters.udp_refused++;
    bool connected = self->inet.remote.port != 0;
    if (connected && !endpoint_equal(&self->inet.remote, destination))
        return;
    if (inet_level_for(&self->inet, &destination->address)->wants_errors) {
        size_t kept = address_is_inet(&destination->address) ? INET_ERROR_PAYLOAD_MAX
                                                             : INET6_ERROR_PAYLOAD_MAX;
        struct packet *report = has_room(socket, &self->errors)
                                    ? copy_with(packet, packet->data, MIN(packet->end, kept))
                                    : NULL;
        if (report)
            packet_queue_append(&self->errors, report);
    } else if (!connected) {
        return;
    }
    socket->error = -ECONNREFUSED;
    socket_wake(socket, POLLERR);
}

/* Takes the packet. */
static void transmit(struct udp_socket *self, struct packet *packet)
{
    const struct endpoint *destination = &packet->inet.destination;
    enum address_kind kind = address_classify(&destination->address);
    packet->arrival = clock_realtime();
    netstack_counters.udp_sent++;
    count_traffic(netstack_counters.sent, &destination->address, packet->end);
    if (kind == ADDRESS_BROADCAST || kind == ADDRESS_MULTICAST) {
        deliver_to_all(self, packet, kind == ADDRESS_MULTICAST);
        packet_free(packet);
        return;
    }
    struct inet_socket *receiver =
        kind == ADDRESS_OUTSIDE ? NULL : port_find(IPPROTO_UDP, &packet->inet.source, destination);
    if (receiver) {
        enqueue(receiver, packet);
        return;
    }
    if (destination->port == DNS_PORT)
        answer_query(self, packet);
    else
        refuse(self, packet);
    packet_free(packet);
}

void udp_flush(struct udp_socket *self)
{
    struct packet *packet = self->unfinished;
    self->unfinished = NULL;
    if (packet)
        transmit(self, packet);
}

static int read_destination(const struct inet_socket *self, struct socket_address *address,
                            struct endpoint *destination)
{
    /* IPv4 takes a missing family for its own, and IPv6 for a missing address. */
    if (address->length > 0 && address->family == AF_UNSPEC && self->socket.family == AF_INET)
        address->family = AF_INET;
    if (address->length == 0 || (address->length > 1 && address->family == AF_UNSPEC)) {
        *destination = self->remote;
        return address_is_any(&self->remote.address) ? -EDESTADDRREQ : 0;
    }
    int result = inet_read_destination(self, address, destination);
    if (result == -EAFNOSUPPORT && self->socket.family == AF_INET6 && address->family != AF_INET6)
        return -EINVAL;
    return result == 0 && destination->port == 0 ? -EINVAL : result;
}

static int check_destination(const struct inet_socket *self, const struct endpoint *destination)
{
    enum address_kind kind = address_classify(&destination->address);
    if (kind == ADDRESS_BROADCAST && !self->socket.options.broadcast)
        return -EACCES;
    if (kind != ADDRESS_OUTSIDE || destination->port == DNS_PORT)
        return 0;
    report_unsupported("UDP to hosts outside the sandbox (port %u)", destination->port);
    return -ENETUNREACH;
}

static int make_header(const struct inet_socket *self, struct socket_message *message,
                       struct udp_header *header)
{
    const struct in6_addr *target = &header->destination.address;
    int result = read_destination(self, &message->address, &header->destination);
    if (result == 0)
        result = inet_choose_source(self, target, &header->source.address);
    if (result < 0)
        return result;

    const struct ip_level_options *level = inet_level_for(self, target);
    bool multicast = address_classify(target) == ADDRESS_MULTICAST;
    if (multicast && level->multicast_interface && !address_is_local(&self->local.address)) {
        const struct interface *chosen = interface_by_index(level->multicast_interface);
        header->source.address = (address_is_inet(target) ? chosen->inet : chosen->inet6).address;
    }
    header->source.port = self->local.port;
    header->hops = multicast ? level->multicast_hops : level->hops;
    header->traffic_class = level->traffic_class;
    result = udp_read_control(message, header);
    return result < 0 ? result : check_destination(self, &header->destination);
}

static size_t payload_max(const struct endpoint *destination)
{
    return address_is_inet(&destination->address) ? INET_PAYLOAD_MAX : INET6_PAYLOAD_MAX;
}

static int begin_datagram(struct udp_socket *self, struct socket_message *message, bool more)
{
    struct socket *socket = &self->inet.socket;
    struct udp_header header;
    int result = make_header(&self->inet, message, &header);
    if (result < 0)
        return result;
    size_t largest = payload_max(&header.destination);
    if (message->io->remaining > largest)
        return -EMSGSIZE;
    if (socket->error)
        return socket_take_error(socket);
    if (socket->shutdown & SHUTDOWN_SEND)
        return -EPIPE;

    struct packet *packet = packet_create(more ? largest : message->io->remaining);
    if (!packet)
        return -ENOBUFS;
    packet->inet.source = header.source;
    packet->inet.destination = header.destination;
    packet->inet.hops = header.hops;
    packet->inet.traffic_class = header.traffic_class;
    self->unfinished = packet;
    return 0;
}

static int append(struct packet *packet, struct io *io)
{
    size_t length = io->remaining;
    if (length > packet->capacity - packet->end)
        return -EMSGSIZE;
    if (length > 0 && io_take(io, packet->data + packet->end, length) != (ssize_t)length)
        return -EFAULT;
    packet->end += length;
    return 0;
}

/* A datagram that was begun at the largest size would hide that weight in a receiver's queue. */
static int trim(struct udp_socket *self)
{
    struct packet *large = self->unfinished;
    if (large->end == large->capacity)
        return 0;
    self->unfinished = copy_with(large, large->data, large->end);
    packet_free(large);
    return self->unfinished ? 0 : -ENOBUFS;
}

ssize_t udp_send(struct socket *socket, struct socket_message *message)
{
    struct udp_socket *self = udp_of(socket);
    size_t length = message->io->remaining;
    bool more = self->corked || (message->flags & MSG_MORE);
    int result = udp_bind_automatically(self);
    if (result < 0)
        return result;
    if (length > UINT16_MAX)
        return -EMSGSIZE;
    if ((message->flags & MSG_OOB) && address_is_inet(&self->inet.remote.address))
        return -EOPNOTSUPP;

    if (!self->unfinished)
        result = begin_datagram(self, message, more);
    if (result == 0)
        result = append(self->unfinished, message->io);
    if (result == 0 && !more)
        result = trim(self);
    if (result < 0) {
        packet_free(self->unfinished);
        self->unfinished = NULL;
        return result;
    }
    if (!more)
        udp_flush(self);
    return length;
}
