/* The buffers that all socket data waits in, and the one budget that they share. */
#pragma once

#include "kernel/guest_memory.h"
#include "list.h"

#include <netinet/in.h>
#include <sys/socket.h>

/* For all sockets and their data together; half of the memory limit, if that is less. */
#define NETSTACK_MEMORY_MAX (512 * MIB)
/* What a packet counts against a socket's buffer beyond its data. Near Linux's own figure. */
#define PACKET_OVERHEAD 768

/* An IPv4 address is kept in its mapped form, ::ffff:a.b.c.d. */
struct endpoint {
    struct in6_addr address;
    uint16_t port; /* in host byte order */
};

struct packet {
    struct list_link link;
    void (*dispose)(struct packet *packet); /* releases what the union holds; may be NULL */
    uint32_t start, end, capacity;          /* data[start] to data[end] is yet to be read */
    bool urgent;                            /* its one byte was sent with MSG_OOB */
    int64_t arrival;                        /* on CLOCK_REALTIME; datagrams only */
    union {
        struct {
            struct unix_socket *sender;
            struct rights *rights;
            struct ucred credentials;
        } local;
        struct {
            struct endpoint source, destination;
            uint8_t hops, traffic_class;
            uint32_t drops; /* how many its receiver had lost before it */
        } inet;
    };
    char data[];
};

/* A zeroed queue is empty. */
struct packet_queue {
    struct list packets;
    size_t count;
    size_t bytes; /* yet to be read */
};

void netstack_memory_set_limit(size_t bytes);
/* Zeroes the first header bytes. Returns NULL, and tells the user, when the budget is spent. */
void *netstack_allocate(size_t header, size_t extra);
void netstack_free(void *memory, size_t size);
/* Counts bytes that are held elsewhere and may come back. Only while memory is not tight. */
void netstack_memory_reserve(size_t size);
void netstack_memory_release(size_t size);
/* Whether so much is in use that buffers should stay small. */
bool netstack_memory_is_tight(void);

struct packet *packet_create(size_t capacity);
/* A full packet with the next length bytes of io. Fails with -ENOBUFS or -EFAULT. */
MUST_CHECK int packet_from_io(struct io *io, size_t length, struct packet **packet);
struct packet *packet_from_bytes(const void *bytes, size_t length);
/* Copies all of length bytes, from skip bytes into what is unread, or fails with -EFAULT. */
MUST_CHECK int packet_copy_out(const struct packet *packet, size_t skip, size_t length,
                               struct io *io);
void packet_free(struct packet *packet); /* accepts NULL */

static inline size_t packet_length(const struct packet *packet)
{
    return packet->end - packet->start;
}

static inline struct packet *packet_next(const struct packet *packet)
{
    return LIST_ITEM(packet->link.next, struct packet, link);
}

static inline struct packet *packet_queue_first(const struct packet_queue *queue)
{
    return LIST_ITEM(queue->packets.first, struct packet, link);
}

static inline struct packet *packet_queue_last(const struct packet_queue *queue)
{
    return LIST_ITEM(queue->packets.last, struct packet, link);
}

/* How much of a socket's buffer a queue of datagrams takes up. */
static inline size_t packet_queue_weight(const struct packet_queue *queue)
{
    return queue->bytes + queue->count * PACKET_OVERHEAD;
}

void packet_queue_append(struct packet_queue *queue, struct packet *packet);
/* For streams: the bytes join the last packet if they fit, and then packet is freed. */
void packet_queue_merge(struct packet_queue *queue, struct packet *packet);
void packet_queue_remove(struct packet_queue *queue, struct packet *packet);
/* Marks bytes as read. The packet stays in the queue. */
void packet_queue_advance(struct packet_queue *queue, struct packet *packet, size_t length);
/* Drops bytes from the front of a stream. */
void packet_queue_discard(struct packet_queue *queue, size_t length);
void packet_queue_clear(struct packet_queue *queue);
