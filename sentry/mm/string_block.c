#include "stack.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(struct string_block *block, size_t more)
{
    if (more <= block->capacity - block->length)
        return true;
    size_t capacity = 2 * block->length + more;
    char *grown = realloc(block->bytes, capacity);
    if (!grown)
        return false;
    block->bytes = grown;
    block->capacity = capacity;
    return true;
}

static int insert(struct string_block *block, size_t at, const char *text)
{
    size_t size = strlen(text) + 1;
    if (!reserve(block, size))
        return -ENOMEM;
    memmove(block->bytes + at + size, block->bytes + at, block->length - at);
    memcpy(block->bytes + at, text, size);
    block->length += size;
    block->count++;
    return 0;
}

int string_block_append(struct string_block *block, const char *text)
{
    return insert(block, block->length, text);
}

int string_block_prepend(struct string_block *block, const char *text)
{
    return insert(block, 0, text);
}

void string_block_drop_first(struct string_block *block)
{
    if (!block->count)
        return;
    size_t size = strlen(block->bytes) + 1;
    block->length -= size;
    block->count--;
    memmove(block->bytes, block->bytes + size, block->length);
}

void string_block_release(struct string_block *block)
{
    free(block->bytes);
    *block = (struct string_block){0};
}

static int read_one(struct string_block *block, guest_address address, size_t *room)
{
    ssize_t length = -ENAMETOOLONG;
    for (size_t size = PAGE_BYTES / 2; length == -ENAMETOOLONG && size <= STRING_BYTES_MAX;
         size *= 8) {
        if (!reserve(block, size))
            return -ENOMEM;
        length = guest_read_string(block->bytes + block->length, address, size);
    }
    if (length < 0)
        return length == -ENAMETOOLONG ? -E2BIG : (int)length;
    size_t cost = length + 1 + sizeof(guest_address);
    if (cost > *room)
        return -E2BIG;
    *room -= cost;
    block->length += length + 1;
    block->count++;
    return 0;
}

int string_block_read(struct string_block *block, guest_address array, size_t *room)
{
    guest_address pointers[PAGE_BYTES / sizeof(guest_address)];
    while (array) {
        /* Never past the page, since the array may end just before a hole. */
        size_t count = (PAGE_BYTES - array % PAGE_BYTES) / sizeof(*pointers);
        count = MAX(count, 1);
        if (guest_read(pointers, array, count * sizeof(*pointers)) < 0)
            return -EFAULT;
        for (size_t i = 0; i < count; i++) {
            int error = pointers[i] ? read_one(block, pointers[i], room) : 0;
            if (error || !pointers[i])
                return error;
        }
        array += count * sizeof(*pointers);
    }
    return 0;
}
