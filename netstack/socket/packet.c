/*
 * Packets, their queues, and the netstack's memory.
 *
 * Whatever a guest can make the netstack hold is allocated or reserved here, so one number bounds
 * it all. A packet is on at most one queue, whose count and bytes always match its members.
 */
#include "packet.h"

#include "kernel/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static size_t memory_limit = NETSTACK_MEMORY_MAX;
static size_t memory_used;
static struct object_count allocations = {.name = "sockets and their buffers"};

void netstack_memory_set_limit(size_t bytes)
{
    memory_limit = bytes;
}

void *netstack_allocate(size_t header, size_t extra)
{
    size_t size = header + extra;
    if (memory_used + size > memory_limit) {
        report_limit("socket buffers (%zu MiB)", memory_limit / MIB);
        return NULL;
    }
    void *memory = malloc(size);
    if (!memory)
        return NULL;
    memory_used += size;
    object_count_add(&allocations, 1);
    return memset(memory, 0, header);
}

void netstack_free(void *memory, size_t size)
{
    memory_used -= size;
    object_count_add(&allocations, -1);
    free(memory);
}

void netstack_memory_reserve(size_t size)
{
    memory_used += size;
}

void netstack_memory_release(size_t size)
{
    memory_used -= size;
}

bool netstack_memory_is_tight(void)
{
    return memory_used > memory_limit / 4;
}

struct packet *packet_create(size_t capacity)
{
    struct packet *packet = netstack_allocate(sizeof(*packet), capacity);
    if (packet)
        packet->capacity = capacity;
    return packet;
}

int packet_from_io(struct io *io, size_t length, struct packet **packet)
{
    struct packet *created = packet_create(length);
    if (!created)
        return -ENOBUFS;
    if (length > 0 && io_take(io, created->data, length) != (ssize_t)length) {
        packet_free(created);
        return -EFAULT;
    }
    created->end = length;
    *packet = created;
    return 0;
}

struct packet *packet_from_bytes(const void *bytes, size_t length)
{
    struct packet *packet = packet_create(length);
    if (packet) {
        memcpy(packet->data, bytes, length);
        packet->end = length;
    }
    return packet;
}

int packet_copy_out(const struct packet *packet, size_t skip, size_t length, struct io *io)
{
    if (length == 0)
        return 0;
    return io_put(io, packet->data + packet->start + skip, length) == (ssize_t)length ? 0 : -EFAULT;
}

void packet_free(struct packet *packet)
{
    if (!packet)
        return;
    if (packet->dispose)
        packet->dispose(packet);
    netstack_free(packet, sizeof(*packet) + packet->capacity);
}

void packet_queue_append(struct packet_queue *queue, struct packet *packet)
{
    list_append(&queue->packets, &packet->link);
    queue->count++;
    queue->bytes += packet_length(packet);
}

void packet_queue_merge(struct packet_queue *queue, struct packet *packet)
{
    struct packet *last = packet_queue_last(queue);
    size_t length = packet_length(packet);
    if (!last || last->urgent || packet->urgent || last->capacity - last->end < length) {
        packet_queue_append(queue, packet);
        return;
    }
    memcpy(last->data + last->end, packet->data + packet->start, length);
    last->end += length;
    queue->bytes += length;
    packet_free(packet);
}

void packet_queue_remove(struct packet_queue *queue, struct packet *packet)
{
    list_remove(&packet->link);
    queue->count--;
    queue->bytes -= packet_length(packet);
}

void packet_queue_advance(struct packet_queue *queue, struct packet *packet, size_t length)
{
    packet->start += length;
    queue->bytes -= length;
}

static void drop_first(struct packet_queue *queue)
{
    struct packet *packet = LIST_ITEM(list_pop(&queue->packets), struct packet, link);
    queue->count--;
    queue->bytes -= packet_length(packet);
    packet_free(packet);
}

void packet_queue_discard(struct packet_queue *queue, size_t length)
{
    while (length > 0) {
        struct packet *packet = packet_queue_first(queue);
        if (length < packet_length(packet)) {
            packet_queue_advance(queue, packet, length);
            return;
        }
        length -= packet_length(packet);
        drop_first(queue);
    }
}

void packet_queue_clear(struct packet_queue *queue)
{
    /* Freeing a packet can close sockets, which must find this queue empty already. */
    struct packet_queue taken = {0};
    for (struct packet *packet; (packet = packet_queue_first(queue));) {
        packet_queue_remove(queue, packet);
        packet_queue_append(&taken, packet);
    }
    while (taken.count > 0)
        drop_first(&taken);
}
