/*
 * File contents and output for the reviewer.
 *
 * Names and small records come from support.h and last until exit. Contents can be large, so they
 * live in buffers, which are freed. Both come from the guest, and reach a terminal only escaped.
 */
#pragma once

#include "host/support.h"

/* Bytes that grow. A NUL follows them once anything was appended. */
struct buffer {
    char *bytes;
    size_t length;
    size_t capacity;
};

void buffer_free(struct buffer *buffer);
#define BUFFER(name) CLEANUP(buffer_free) struct buffer name = {0}
const char *buffer_string(const struct buffer *buffer);
/* A copy that lasts until exit, and must not grow. */
const struct buffer *buffer_keep(const struct buffer *buffer);
bool buffers_equal(const struct buffer *one, const struct buffer *other);
/* Whether it has no NUL, which is what git asks of text too. */
bool buffer_is_text(const struct buffer *buffer);
void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add(struct buffer *buffer, const char *string);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* In these two, bytes is a part of a string that ends in a NUL, though it may hold others. */
/* Writes control characters, invisible marks and broken UTF-8 in octal; tabs stay. */
void buffer_append_escaped(struct buffer *buffer, const char *bytes, size_t length);
/* Whether printing this could move a terminal's cursor or change its state. CRLF does not count. */
bool bytes_control_terminal(const char *bytes, size_t length);

bool character_is_invisible(uint32_t character);
/* As git writes a path: in double quotes, with C escapes, if it needs any. */
const char *path_quote(const char *path);
/* "1 file", "2 files". */
const char *count_of(size_t count, const char *noun);
