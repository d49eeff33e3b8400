/*
 * The link for TCP connections whose far end is the proxy.
 *
 * A stream is read only while the socket's receive queue has room, and written as the proxy takes
 * it, so a connection holds a few hundred kilobytes however much passes through. The host's watch
 * is edge-triggered: readable and writable stay set until the host says EAGAIN.
 *
 * A guest that reads in bulk gets the bytes straight from the stream. Its queue then holds only a
 * few, which are there to make the socket readable. While tcp_read_buffer.c has laid bytes out for
 * the guest, nothing more is read.
 */
#include "outside.h"

#include "kernel/host.h"
#include "kernel/report.h"
#include "netstack/dns/dns.h"
#include "netstack/socket/counters.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BUCKETS 1024
#define SEND_BUFFER 87040
#define FORETASTE_BYTES 512
/* After a reset, what the proxy had already passed on can still be read, up to this much. */
#define SALVAGE_MAX (4 * MIB)
/* Denials that are reported when there is no proxy to count them. */
#define DENIALS_MAX 256
#define CLOSED_PORTS_MAX 32

struct outside_stream {
    uint64_t id;
    struct tcp_socket *owner;
    struct list_link link;
    struct host_watch watch;
    int descriptor; /* -1 until the proxy has answered */
    bool readable, writable, hung_up;
};

static struct list table[BUCKETS];
static size_t stream_count;
static struct wait_queue progress;

static struct outside_stream *find(uint64_t id)
{
    LIST_FOR_EACH(struct outside_stream, stream, &table[id % BUCKETS], link) {
        if (stream->id == id)
            return stream;
    }
    return NULL;
}

static void send_reset(uint64_t id)
{
    outside_channel_send(&(struct proxy_message){.id = id, .kind = PROXY_RESET});
}

/* Returns what the host's read returned, or -ENOBUFS. */
static ssize_t read_once(struct tcp_socket *self, size_t size)
{
    struct packet *packet = packet_create(size);
    if (!packet)
        return -ENOBUFS;
    ssize_t count =
        host_read(self->stream->descriptor, packet->data, packet->capacity, HOST_POSITION, 0);
    if (count <= 0) {
        packet_free(packet);
        return count;
    }
    packet->end = count;
    outside_events++;
    tcp_input_data(self, packet);
    return count;
}

static void reset(struct tcp_socket *self)
{
    struct socket *socket = socket_get(tcp_socket(self));
    tcp_stop_read_buffers(self);
    while (self->stream && self->stream->descriptor >= 0 && !self->fin_received &&
           socket->received.bytes < SALVAGE_MAX && read_once(self, TCP_PACKET_BYTES) > 0)
        continue;
    tcp_input_reset(self);
    socket_put(socket);
}

/* result is what a read gave in place of bytes. */
static void meet_end(struct tcp_socket *self, ssize_t result)
{
    if (result == -EAGAIN) {
        self->stream->readable = false;
    } else if (result < 0) {
        tcp_finish(self, result == -ENOBUFS ? result : -ECONNRESET, true);
    } else {
        /* Only the channel can tell an orderly end from a reset. */
        outside_events++;
        outside_channel_read();
        if (self->stream)
            tcp_input_fin(self);
    }
}

static bool may_read(const struct tcp_socket *self)
{
    return self->stream && self->stream->readable && !self->fin_received &&
           !self->read_buffer.claim;
}

static void refill(struct tcp_socket *self)
{
    const struct socket *socket = tcp_socket(self);
    while (may_read(self) && tcp_window_is_open(self)) {
        bool sparing =
            self->reads_in_bulk && !self->stream->hung_up && socket->options.receive_low_water == 1;
        if (sparing && socket->received.bytes > 0)
            return;
        ssize_t count = read_once(self, sparing ? FORETASTE_BYTES : TCP_PACKET_BYTES);
        if (count <= 0)
            meet_end(self, count);
    }
}

static ssize_t read_chunk(void *stream, void *chunk, size_t length)
{
    return host_read(((struct outside_stream *)stream)->descriptor, chunk, length, HOST_POSITION,
                     0);
}

static ssize_t read_directly(struct tcp_socket *self, struct io *io)
{
    if (!may_read(self) || self->state == TCP_SYN_SENT ||
        (tcp_socket(self)->shutdown & SHUTDOWN_RECEIVE))
        return 0;
    ssize_t count = io_fill(io, read_chunk, self->stream);
    if (count > 0) {
        outside_events++;
        self->bytes_received += count;
        count_traffic(netstack_counters.received, &self->inet.remote.address, count);
    } else if (count != -EFAULT) {
        meet_end(self, count);
        return 0;
    }
    return count;
}

static void write_queue(struct tcp_socket *self)
{
    while (self->stream && self->stream->writable && self->sending.count > 0) {
        struct packet *packet = packet_queue_first(&self->sending);
        ssize_t count = host_write(self->stream->descriptor, packet->data + packet->start,
                                   packet_length(packet), HOST_POSITION, 0);
        if (count == -EAGAIN) {
            self->stream->writable = false;
        } else if (count < 0) {
            reset(self);
        } else {
            packet_queue_discard(&self->sending, count);
            tcp_output_data(self, count);
        }
    }
}

static void transmit(struct tcp_socket *self)
{
    struct socket *socket = socket_get(tcp_socket(self));
    write_queue(self);
    if (tcp_take_fin(self)) {
        host_shutdown(self->stream->descriptor, SHUT_WR);
        tcp_output_fin(self);
    }
    /* Once a closed socket has said everything, closing the stream leaves the rest to the proxy. */
    if (self->state == TCP_FIN_WAIT2 && !socket->file)
        tcp_finish(self, 0, false);
    wait_queue_wake(&progress, POLLOUT);
    socket_put(socket);
}

static void leave(struct tcp_socket *self, bool tell_reset)
{
    struct outside_stream *stream = self->stream;
    if (tell_reset)
        send_reset(stream->id);
    if (stream->descriptor >= 0) {
        host_watch_stop(&stream->watch);
        host_close(stream->descriptor);
    }
    list_remove(&stream->link);
    netstack_free(stream, sizeof(*stream));
    stream_count--;
    self->stream = NULL;
    wait_queue_wake(&progress, POLLOUT);
}

static const struct tcp_link outside_link = {transmit, refill, leave, SEND_BUFFER, read_directly};

static void ready(struct host_watch *watch, uint32_t events)
{
    struct outside_stream *stream = CONTAINER_OF(watch, struct outside_stream, watch);
    struct tcp_socket *self = stream->owner;
    struct socket *socket = socket_get(tcp_socket(self));
    stream->readable |= (events & (POLLIN | POLLHUP | POLLERR)) != 0;
    stream->writable |= (events & (POLLOUT | POLLHUP | POLLERR)) != 0;
    stream->hung_up |= (events & (POLLRDHUP | POLLHUP | POLLERR)) != 0;
    /* What stays in the stream has arrived all the same, and that is an edge. */
    if ((events & POLLIN) && (self->reads_in_bulk || self->read_buffer.claim) &&
        socket->received.bytes > 0)
        socket_wake(socket, EVENTS_READABLE);
    if (stream->hung_up)
        tcp_stop_read_buffers(self);
    refill(self);
    if (self->stream && !self->timer.armed)
        transmit(self);
    socket_put(socket);
}

static struct outside_stream *create_stream(uint64_t id)
{
    if (stream_count >= PROXY_CONNECTIONS_MAX) {
        report_limit("connections to the outside (%d)", PROXY_CONNECTIONS_MAX);
        return NULL;
    }
    struct outside_stream *stream = netstack_allocate(sizeof(*stream), 0);
    if (stream)
        *stream = (struct outside_stream){.id = id, .descriptor = -1, .watch.ready = ready};
    return stream;
}

static void attach(struct tcp_socket *self, struct outside_stream *stream)
{
    stream->owner = self;
    self->stream = stream;
    list_append(&table[stream->id % BUCKETS], &stream->link);
    stream_count++;
}

/* Takes descriptor. On failure the connection is over. */
static bool open_stream(struct tcp_socket *self, int descriptor)
{
    if (descriptor < 0 || host_watch_start(&self->stream->watch, descriptor) < 0) {
        report_limit("the sentry's descriptors, for connections to the outside");
        tcp_finish(self, -ENOBUFS, true);
        if (descriptor >= 0)
            host_close(descriptor);
        return false;
    }
    self->stream->descriptor = descriptor;
    self->stream->writable = true;
    return true;
}

bool outside_has_host_port(const struct endpoint *remote)
{
    if (address_classify(&remote->address) != ADDRESS_LOOPBACK)
        return false;
    LAUNCH_FOR_EACH(record, "host-port") {
        if (strtoul(record->fields[0], NULL, 10) == remote->port)
            return true;
    }
    return false;
}

static void name_host(const struct in6_addr *address, struct proxy_message *request)
{
    const char *name = address_is_inet(address) ? dns_name_of(address_to_inet(address)) : NULL;
    if (address_is_local(address))
        name = "localhost";
    if (name)
        memcpy(request->host, name, strlen(name));
    else
        address_format(address, request->host);
    request->host_length = strlen(request->host);
}

static void send_denial(const char *host, uint16_t port)
{
    struct control_message message = {.kind = CONTROL_NETWORK_DENIED, .values = {port}};
    snprintf(message.text, sizeof(message.text), "%s", host);
    report_send(&message);
}

/* Most of these are a program's wait for its own server, so to run out of room is no news. */
void outside_note_closed_port(uint16_t port)
{
    static uint16_t reported[CLOSED_PORTS_MAX];
    static size_t count;
    size_t slot = 0;
    while (slot < count && reported[slot] != port)
        slot++;
    if (slot < count || count == CLOSED_PORTS_MAX)
        return;
    reported[count++] = port;
    send_denial("localhost", port);
}

static void report_denied(const struct endpoint *remote, const char *host)
{
    static struct endpoint reported[DENIALS_MAX];
    static size_t count;
    for (size_t i = 0; i < count; i++) {
        if (endpoint_equal(&reported[i], remote))
            return;
    }
    if (count == DENIALS_MAX) {
        report_limit("denied connections that are named (%d)", DENIALS_MAX);
        return;
    }
    reported[count++] = *remote;
    send_denial(host, remote->port);
}

int outside_connect(struct tcp_socket *self)
{
    static uint64_t last_id;
    const struct endpoint *remote = &self->inet.remote;
    struct proxy_message request = {.id = ++last_id, .kind = PROXY_CONNECT, .port = remote->port};
    name_host(&remote->address, &request);
    if (outside_channel_state() == CHANNEL_ABSENT) {
        report_denied(remote, request.host);
        return -PROXY_DENIED;
    }
    struct outside_stream *stream = create_stream(request.id);
    if (!stream)
        return -ENOBUFS;
    int result = outside_channel_send(&request);
    if (result < 0) {
        netstack_free(stream, sizeof(*stream));
        return result;
    }
    attach(self, stream);
    tcp_begin(self, &outside_link);
    return 0;
}

/* Tries loopback first, so that a server which trusts only local clients lets the user in. */
static struct inet_socket *find_listener(uint16_t port, struct endpoint *local,
                                         struct endpoint *remote)
{
    for (size_t i = 0; i < 2 * INTERFACE_COUNT; i++) {
        const struct interface *interface = &interfaces[i / 2];
        local->address = remote->address = (i % 2 ? interface->inet6 : interface->inet).address;
        local->port = port;
        struct inet_socket *listener = port_find(IPPROTO_TCP, remote, local);
        if (listener)
            return listener;
    }
    return NULL;
}

/* The proxy has completed the host's handshake, so the listener's own backlog cannot refuse it. */
static void accept_incoming(const struct proxy_message *message, int descriptor)
{
    struct endpoint local;
    /* Above the ephemeral range, where it cannot be mistaken for a socket of the sandbox. */
    struct endpoint remote = {.port =
                                  UINT16_MAX - message->id % (UINT16_MAX - PORT_EPHEMERAL_LAST)};
    struct inet_socket *listener = find_listener(message->port, &local, &remote);
    struct outside_stream *stream = listener ? create_stream(message->id) : NULL;
    struct tcp_socket *child =
        stream ? tcp_create_child(tcp_of(&listener->socket), &outside_link, &local, &remote) : NULL;
    if (!child) {
        if (stream)
            netstack_free(stream, sizeof(*stream));
        send_reset(message->id);
        if (descriptor >= 0)
            host_close(descriptor);
        return;
    }
    attach(child, stream);
    if (open_stream(child, descriptor))
        tcp_offer(tcp_of(&listener->socket), child);
    else
        socket_put(tcp_socket(child));
}

void outside_receive(const struct proxy_message *message, int descriptor)
{
    struct outside_stream *stream = find(message->id);
    struct tcp_socket *self = stream ? stream->owner : NULL;
    bool answers = message->kind == PROXY_CONNECTED && self && self->state == TCP_SYN_SENT;
    if (message->kind == PROXY_INCOMING && !self) {
        accept_incoming(message, descriptor);
        return;
    }
    if (answers && message->error == 0) {
        if (open_stream(self, descriptor))
            tcp_establish(self);
        return;
    }
    if (descriptor >= 0)
        host_close(descriptor);
    if (answers)
        tcp_finish(self,
                   message->error > 0 && message->error < ERESTARTSYS ? -message->error : -EIO,
                   false);
    else if (message->kind == PROXY_RESET && self)
        reset(self);
}

void outside_reset_all(void)
{
    for (size_t i = 0; i < BUCKETS; i++) {
        while (!list_is_empty(&table[i])) {
            struct tcp_socket *self = LIST_ITEM(table[i].first, struct outside_stream, link)->owner;
            if (self->state == TCP_SYN_SENT)
                tcp_finish(self, -ENETUNREACH, false);
            else
                reset(self);
        }
    }
}

static bool has_unsent_data(void)
{
    for (size_t i = 0; stream_count > 0 && i < BUCKETS; i++) {
        LIST_FOR_EACH(struct outside_stream, stream, &table[i], link) {
            if (stream->owner->sending.count > 0)
                return true;
        }
    }
    return false;
}

static void end_drain(UNUSED struct timer *timer)
{
    wait_queue_wake(&progress, POLLOUT);
}

void outside_drain(int64_t deadline)
{
    struct timer timer = {.fire = end_drain};
    timer_start(&timer, deadline);
    while (timer.armed && has_unsent_data())
        wait_on_uninterruptibly(&progress);
    timer_cancel(&timer);
}
