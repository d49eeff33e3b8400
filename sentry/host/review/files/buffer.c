/* See buffer.h. Nothing here depends on the locale. */
#include "buffer.h"

#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory)
        fail("out of memory; nothing was lost, so free some and try again");
    return memory;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

const char *buffer_string(const struct buffer *buffer)
{
    return buffer->length ? buffer->bytes : "";
}

const struct buffer *buffer_keep(const struct buffer *buffer)
{
    struct buffer *copy = allocate(1, sizeof *copy);
    copy->bytes = memcpy(allocate(buffer->length + 1, 1), buffer_string(buffer), buffer->length);
    copy->length = buffer->length;
    return copy;
}

bool buffers_equal(const struct buffer *one, const struct buffer *other)
{
    return one->length == other->length &&
           memcmp(buffer_string(one), buffer_string(other), one->length) == 0;
}

bool buffer_is_text(const struct buffer *buffer)
{
    return !memchr(buffer_string(buffer), '\0', buffer->length);
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
    if (!buffer->bytes || buffer->capacity - buffer->length <= length) {
        buffer->capacity = MAX(buffer->capacity * 2, buffer->length + length + 64);
        buffer->bytes = checked(realloc(buffer->bytes, buffer->capacity));
    }
    if (length)
        memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->length += length;
    buffer->bytes[buffer->length] = '\0';
}

void buffer_add(struct buffer *buffer, const char *string)
{
    buffer_append(buffer, string, strlen(string));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *formatted;
    int length = vasprintf(&formatted, format, arguments);
    va_end(arguments);
    buffer_add(buffer, checked(length < 0 ? NULL : formatted));
    free(formatted);
}

const char *count_of(size_t count, const char *noun)
{
    return text_format("%zu %s%s", count, noun, count == 1 ? "" : "s");
}

bool character_is_invisible(uint32_t character)
{
    /* Zero-width marks, direction overrides, and the tags that hide text from people alone. */
    static const uint32_t ranges[][2] = {{0x061c, 0x061c}, {0x200b, 0x200f}, {0x2028, 0x202e},
                                         {0x2060, 0x206f}, {0xfeff, 0xfeff}, {0xe0000, 0xe007f}};
    for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
        if (character >= ranges[i][0] && character <= ranges[i][1])
            return true;
    return false;
}

static bool character_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0);
}

bool bytes_control_terminal(const char *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        uint32_t character;
        size_t size = text_decode(bytes + at, &character);
        at += size ? size : 1;
        bool layout = character == '\t' || character == '\n' || character == '\f' ||
                      (character == '\r' && at < length && bytes[at] == '\n');
        if (size && !layout && character_is_control(character))
            return true;
    }
    return false;
}

/* The length of the character at bytes if it is safe to print, else 0. */
static size_t printable_length(const char *bytes, size_t length)
{
    uint32_t character;
    size_t size = text_decode(bytes, &character);
    bool hidden = character_is_control(character) || character_is_invisible(character);
    return hidden || size > length ? 0 : size;
}

static void append_escape(struct buffer *buffer, char byte)
{
    static const char bytes[] = "\n\r\t\"\\";
    static const char letters[] = "nrt\"\\";
    const char *known = byte ? strchr(bytes, byte) : NULL;
    if (known)
        buffer_printf(buffer, "\\%c", letters[known - bytes]);
    else
        buffer_printf(buffer, "\\%03o", (unsigned char)byte);
}

void buffer_append_escaped(struct buffer *buffer, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        size_t size = bytes[at] == '\t' ? 1 : printable_length(bytes + at, length - at);
        if (size)
            buffer_append(buffer, bytes + at, size);
        else
            append_escape(buffer, bytes[at]);
        at += size ? size : 1;
    }
}

const char *path_quote(const char *path)
{
    struct buffer escaped = {0};
    size_t length = strlen(path);
    for (size_t at = 0; at < length;) {
        size_t size = strchr("\"\\", path[at]) ? 0 : printable_length(path + at, length - at);
        if (size)
            buffer_append(&escaped, path + at, size);
        else
            append_escape(&escaped, path[at]);
        at += size ? size : 1;
    }
    const char *quoted = escaped.length == length ? path : text_format("\"%s\"", escaped.bytes);
    buffer_free(&escaped);
    return quoted;
}
