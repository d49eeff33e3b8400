/* The control messages of UDP, in both directions, and its error queue. */
#include "udp.h"

#include <linux/errqueue.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <string.h>

/* Leaves value alone if the item says -1, where that is allowed. */
static int read_byte_value(const struct control_item *item, int minimum, int *value)
{
    int given = 0;
    if (item->length != sizeof(given))
        return -EINVAL;
    memcpy(&given, item->data, sizeof(given));
    if (given < minimum || given > UINT8_MAX)
        return -EINVAL;
    if (given >= 0)
        *value = given;
    return 0;
}

static int use_source(struct udp_header *header, const struct in6_addr *source, int interface)
{
    if (interface != 0 && !interface_by_index(interface))
        return -ENODEV;
    if (address_is_any(source))
        return 0;
    if (!address_is_local(source))
        return address_is_inet(source) ? -ENETUNREACH : -EINVAL;
    if (address_is_inet(source) != address_is_inet(&header->destination.address))
        return -EINVAL;
    header->source.address = *source;
    return 0;
}

static int read_inet_item(const struct control_item *item, struct udp_header *header)
{
    struct in_pktinfo information;
    if (item->type == IP_TTL)
        return read_byte_value(item, 1, &header->hops);
    if (item->type == IP_TOS && item->length == 1) {
        header->traffic_class = (uint8_t)item->data[0];
        return 0;
    }
    if (item->type == IP_TOS)
        return read_byte_value(item, 0, &header->traffic_class);
    if (item->type != IP_PKTINFO || item->length != sizeof(information))
        return -EINVAL;
    memcpy(&information, item->data, sizeof(information));
    struct in6_addr source = address_from_inet(information.ipi_spec_dst.s_addr);
    return use_source(header, &source, information.ipi_ifindex);
}

static int read_inet6_item(const struct control_item *item, struct udp_header *header)
{
    struct in6_pktinfo information;
    if (item->type == IPV6_HOPLIMIT)
        return read_byte_value(item, -1, &header->hops);
    if (item->type == IPV6_TCLASS)
        return read_byte_value(item, -1, &header->traffic_class);
    if (item->type == IPV6_DONTFRAG)
        return item->length == sizeof(int) ? 0 : -EINVAL;
    if (item->type != IPV6_PKTINFO || item->length < sizeof(information))
        return -EINVAL;
    memcpy(&information, item->data, sizeof(information));
    return use_source(header, &information.ipi6_addr, information.ipi6_ifindex);
}

int udp_read_control(const struct socket_message *message, struct udp_header *header)
{
    bool inet = address_is_inet(&header->destination.address);
    size_t position = 0;
    struct control_item item;
    int result = 0;
    while (result == 0 && (result = control_next(message, &position, &item)) > 0) {
        if (item.level == SOL_SOCKET)
            result = control_check_plain(&item);
        else if (item.level == IPPROTO_IP && inet)
            result = read_inet_item(&item, header);
        else if (item.level == IPPROTO_IPV6 && (!inet || item.type == IPV6_PKTINFO))
            result = read_inet6_item(&item, header);
        else
            result = 0;
    }
    return result;
}

static void put_original(struct socket_message *message, int level, int type,
                         const struct endpoint *destination)
{
    struct socket_address address;
    inet_write_address(level == IPPROTO_IP ? AF_INET : AF_INET6, destination, &address);
    control_put(message, level, type, address.bytes, address.length);
}

static void describe_inet(const struct ip_level_options *level, const struct packet *packet,
                          struct socket_message *message)
{
    const struct in6_addr *target = &packet->inet.destination.address;
    if (level->wants_destination) {
        const struct in6_addr *own =
            address_is_local(target) ? target : &packet->inet.source.address;
        struct in_pktinfo information = {
            .ipi_ifindex = address_interface(own)->index,
            .ipi_spec_dst = {address_to_inet(own)},
            .ipi_addr = {address_to_inet(target)},
        };
        control_put(message, IPPROTO_IP, IP_PKTINFO, &information, sizeof(information));
    }
    if (level->wants_hops)
        control_put_int(message, IPPROTO_IP, IP_TTL, packet->inet.hops);
    if (level->wants_class)
        control_put(message, IPPROTO_IP, IP_TOS, &packet->inet.traffic_class, 1);
    if (level->wants_original)
        put_original(message, IPPROTO_IP, IP_ORIGDSTADDR, &packet->inet.destination);
}

static void describe_inet6(const struct ip_level_options *level, const struct packet *packet,
                           struct socket_message *message)
{
    if (level->wants_hops)
        control_put_int(message, IPPROTO_IPV6, IPV6_HOPLIMIT, packet->inet.hops);
    if (level->wants_class)
        control_put_int(message, IPPROTO_IPV6, IPV6_TCLASS, packet->inet.traffic_class);
    if (level->wants_original)
        put_original(message, IPPROTO_IPV6, IPV6_ORIGDSTADDR, &packet->inet.destination);
}

void udp_describe(struct socket *socket, struct packet *packet, struct socket_message *message)
{
    if (socket->options.tells_drops && packet->inet.drops > 0)
        control_put_int(message, SOL_SOCKET, SO_RXQ_OVFL, packet->inet.drops);
    const struct ip_options *options = &inet_of(socket)->ip;
    const struct in6_addr *target = &packet->inet.destination.address;
    inet_write_address(socket->family, &packet->inet.source, &message->address);
    if (options->inet6.wants_destination) {
        const struct in6_addr *own =
            address_is_local(target) ? target : &packet->inet.source.address;
        struct in6_pktinfo information = {*target, address_interface(own)->index};
        control_put(message, IPPROTO_IPV6, IPV6_PKTINFO, &information, sizeof(information));
    }
    if (address_is_inet(target))
        describe_inet(&options->inet, packet, message);
    else
        describe_inet6(&options->inet6, packet, message);
}

static void put_error(const struct socket *socket, const struct packet *packet,
                      struct socket_message *message)
{
    const struct endpoint offender = {.address = packet->inet.destination.address};
    bool inet = address_is_inet(&offender.address);
    struct socket_address address;
    inet_write_address(socket->family, &offender, &address);
    struct {
        struct sock_extended_err error;
        struct sockaddr_in6 offender;
    } report = {
        .error.ee_errno = ECONNREFUSED,
        .error.ee_origin = inet ? SO_EE_ORIGIN_ICMP : SO_EE_ORIGIN_ICMP6,
        .error.ee_type = inet ? ICMP_DEST_UNREACH : ICMP6_DST_UNREACH,
        .error.ee_code = inet ? ICMP_PORT_UNREACH : ICMP6_DST_UNREACH_NOPORT,
        .offender = address.inet6,
    };
    size_t size = sizeof(report.error) + address.length;
    if (socket->family == AF_INET)
        control_put(message, IPPROTO_IP, IP_RECVERR, &report, size);
    else
        control_put(message, IPPROTO_IPV6, IPV6_RECVERR, &report, size);
}

ssize_t udp_receive_error(struct udp_socket *self, struct socket_message *message)
{
    struct socket *socket = &self->inet.socket;
    struct packet *packet = packet_queue_first(&self->errors);
    if (!packet)
        return -EAGAIN;
    packet_queue_remove(&self->errors, packet);
    socket->error = self->errors.count > 0 ? -ECONNREFUSED : 0;

    size_t count = MIN(packet_length(packet), message->io->remaining);
    int result = packet_copy_out(packet, 0, count, message->io);
    message->result_flags |= MSG_ERRQUEUE | (count < packet_length(packet) ? MSG_TRUNC : 0);
    inet_write_address(socket->family, &packet->inet.destination, &message->address);
    control_put_timestamp(message, socket, packet->arrival);
    put_error(socket, packet, message);
    packet_free(packet);
    return result < 0 ? result : (ssize_t)count;
}
