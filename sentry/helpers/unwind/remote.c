/* The guest's address space, fetched piece by piece. Each fetch is four hops, so all is kept. */
#include "unwind.h"

#include <string.h>
#include <unistd.h>

#define AREAS_MAX 256
#define BLOCKS_MAX 128
#define BLOCK_BYTES (2 * PAGE_BYTES)

static struct remote_area areas[AREAS_MAX];
static size_t area_count;

static struct block {
    uint64_t start;
    size_t length;
    char bytes[BLOCK_BYTES];
} blocks[BLOCKS_MAX];
static size_t block_count;

void channel_send(struct control_message *message)
{
    size_t length = offsetof(struct control_message, text) + strlen(message->text) + 1;
    if (write(STDIN_FILENO, message, length) < 0)
        _exit(1);
}

void channel_receive(struct control_message *message)
{
    if (read(STDIN_FILENO, message, sizeof(*message)) != sizeof(*message))
        _exit(0);
}

void remote_begin(void)
{
    area_count = block_count = 0;
}

const struct remote_area *remote_area(uint64_t address)
{
    for (size_t i = 0; i < area_count; i++) {
        if (address >= areas[i].start && address < areas[i].end)
            return &areas[i];
    }
    if (area_count == AREAS_MAX)
        return NULL;
    struct control_message message = {.kind = CONTROL_UNWIND_AREA, .values = {(int64_t)address}};
    channel_send(&message);
    channel_receive(&message);
    const int64_t *values = message.values;
    struct remote_area area = {values[AREA_START], values[AREA_END], values[AREA_OFFSET], NULL};
    if (address < area.start || address >= area.end)
        return NULL;
    if (values[AREA_IMAGE])
        area.image = image_find(values[AREA_IMAGE], values[AREA_IMAGE_BYTES], message.text);
    areas[area_count] = area;
    return &areas[area_count++];
}

size_t remote_fetch(void *to, uint64_t address, size_t length, int64_t offset)
{
    struct control_message message = {.kind = CONTROL_UNWIND_READ,
                                      .values = {(int64_t)address, (int64_t)length, offset}};
    channel_send(&message);
    size_t done = 0;
    for (size_t count = UNWIND_PACKET_BYTES; done < length && count == UNWIND_PACKET_BYTES;) {
        channel_receive(&message);
        count = MIN((uint64_t)message.values[0], MIN(length - done, UNWIND_PACKET_BYTES));
        memcpy((char *)to + done, message.text, count);
        done += count;
    }
    return done;
}

static const void *memory_bytes(uint64_t address, size_t length)
{
    for (const struct block *block = blocks; block < blocks + block_count; block++) {
        if (address >= block->start && address - block->start + length <= block->length)
            return block->bytes + (address - block->start);
    }
    if (block_count == BLOCKS_MAX)
        return NULL;
    struct block *block = &blocks[block_count++];
    block->start = address;
    block->length = remote_fetch(block->bytes, address, BLOCK_BYTES, -1);
    return block->length >= length ? block->bytes : NULL;
}

bool remote_read(void *to, uint64_t address, size_t length)
{
    const struct remote_area *area = remote_area(address);
    if (!area)
        return false;
    const void *bytes = area->image
                            ? image_bytes(area, address - area->start + area->offset, length)
                            : memory_bytes(address, length);
    if (bytes)
        memcpy(to, bytes, length);
    return bytes != NULL;
}
