/* A queue of bytes. Zeroed, it is empty. Its users bound it: they stop adding while it is full. */
#pragma once

#include "base.h"

struct buffer {
    char *bytes;
    size_t start;
    size_t end;
    size_t capacity;
};

static inline size_t buffer_length(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

/* Never NULL. */
static inline char *buffer_data(const struct buffer *buffer)
{
    return buffer->bytes ? buffer->bytes + buffer->start : (char *)"";
}

/* Makes room for length more bytes and returns where they go; the caller then advances end. */
__attribute__((returns_nonnull)) char *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);
void buffer_append_base64(struct buffer *buffer, const void *bytes, size_t length);
void buffer_consume(struct buffer *buffer, size_t length);
void buffer_clear(struct buffer *buffer);
/* Moves everything, without copying if it can. */
void buffer_move(struct buffer *to, struct buffer *from);
void buffer_free(struct buffer *buffer);

/* Zeroed memory. Without memory the proxy exits, which leaves the sandbox with no network. */
__attribute__((returns_nonnull)) void *proxy_allocate(size_t count, size_t size);
