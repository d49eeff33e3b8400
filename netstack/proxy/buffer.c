#include "buffer.h"

#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SMALLEST_CAPACITY 512

static void *checked(void *memory)
{
    if (!memory)
        _exit(EXIT_FAILURE);
    return memory;
}

void *proxy_allocate(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

char *buffer_reserve(struct buffer *buffer, size_t length)
{
    if (buffer->bytes && length <= buffer->capacity - buffer->end)
        return buffer->bytes + buffer->end;
    size_t held = buffer_length(buffer);
    if (buffer->bytes)
        memmove(buffer->bytes, buffer->bytes + buffer->start, held);
    buffer->start = 0;
    buffer->end = held;
    if (!buffer->bytes || length > buffer->capacity - held) {
        buffer->capacity = MAX(2 * held + length, SMALLEST_CAPACITY);
        buffer->bytes = checked(realloc(buffer->bytes, buffer->capacity));
    }
    return buffer->bytes + buffer->end;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
    memcpy(buffer_reserve(buffer, length), bytes, length);
    buffer->end += length;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    vsnprintf(buffer_reserve(buffer, length + 1), length + 1, format, arguments);
    va_end(arguments);
    buffer->end += length;
}

void buffer_append_base64(struct buffer *buffer, const void *bytes, size_t length)
{
    unsigned char *room = (unsigned char *)buffer_reserve(buffer, (length + 2) / 3 * 4 + 1);
    buffer->end += (size_t)EVP_EncodeBlock(room, bytes, (int)length);
}

void buffer_consume(struct buffer *buffer, size_t length)
{
    buffer->start += length;
    if (buffer->start == buffer->end)
        buffer_clear(buffer);
}

void buffer_clear(struct buffer *buffer)
{
    buffer->start = buffer->end = 0;
}

void buffer_move(struct buffer *to, struct buffer *from)
{
    if (buffer_length(to) == 0) {
        struct buffer spare = *to;
        *to = *from;
        *from = spare;
    } else {
        buffer_append(to, buffer_data(from), buffer_length(from));
    }
    buffer_clear(from);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
