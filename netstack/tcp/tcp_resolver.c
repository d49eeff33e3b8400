/*
 * DNS over TCP: a link whose far end is the netstack's own resolver.
 *
 * A query stays in the send queue until all of it is there and the receive queue has room for the
 * answer, so the link keeps no state and a client that never reads is held back.
 */
#include "netstack/dns/dns.h"
#include "tcp.h"

#define LENGTH_BYTES 2
/* Room for a question and any options that a client adds. It fits in the smallest send buffer. */
#define QUERY_MAX 2048
#define SEND_BUFFER 16384

/* Copies the front of the send queue, and returns the count. */
static size_t look_ahead(const struct tcp_socket *self, uint8_t *bytes, size_t size)
{
    size_t count = 0;
    LIST_FOR_EACH(struct packet, packet, &self->sending.packets, link) {
        for (size_t i = packet->start; i < packet->end && count < size; i++)
            bytes[count++] = packet->data[i];
        if (count == size)
            break;
    }
    return count;
}

/* Returns false if the next query is not all there. */
static bool answer_one(struct tcp_socket *self)
{
    uint8_t query[LENGTH_BYTES + QUERY_MAX];
    uint8_t reply[LENGTH_BYTES + DNS_REPLY_MAX];
    size_t available = look_ahead(self, query, sizeof(query));
    if (available < LENGTH_BYTES)
        return false;
    size_t length = query[0] << 8 | query[1];
    if (length <= QUERY_MAX && available < LENGTH_BYTES + length)
        return false;

    size_t size =
        length <= QUERY_MAX ? dns_answer(query + LENGTH_BYTES, length, reply + LENGTH_BYTES) : 0;
    reply[0] = size >> 8;
    reply[1] = size;
    struct packet *packet = size > 0 ? packet_from_bytes(reply, LENGTH_BYTES + size) : NULL;
    if (!packet) {
        tcp_input_reset(self);
        return true;
    }
    packet_queue_discard(&self->sending, LENGTH_BYTES + length);
    tcp_output_data(self, LENGTH_BYTES + length);
    tcp_input_data(self, packet);
    return true;
}

static void serve(struct tcp_socket *self)
{
    socket_get(tcp_socket(self));
    bool whole = true;
    while (whole && self->link && tcp_window_is_open(self))
        whole = answer_one(self);
    if (!whole && self->fin_due)
        packet_queue_clear(&self->sending);
    if (tcp_take_fin(self)) {
        tcp_output_fin(self);
        tcp_input_fin(self);
    }
    socket_put(tcp_socket(self));
}

static void leave(UNUSED struct tcp_socket *self, UNUSED bool reset)
{
}

static const struct tcp_link resolver_link = {serve, serve, leave, SEND_BUFFER, NULL};

void tcp_resolver_connect(struct tcp_socket *self)
{
    tcp_begin(self, &resolver_link);
    tcp_establish(self);
}
