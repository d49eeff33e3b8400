#include "scrub.h"

#include "list.h"

#include <ctype.h>
#include <string.h>

/* Shorter runs than this turn up by chance. */
#define TELLING_LENGTH 6

struct pattern {
    struct list_link link;
    size_t length;
    char bytes[];
};

/* Longest first: one secret may hold another, whose stars would hide the rest from the search. */
static struct list patterns;

static void add_pattern(const char *bytes, size_t length)
{
    struct list_link *shorter = NULL;
    LIST_FOR_EACH(struct pattern, known, &patterns, link) {
        if (!shorter && known->length < length)
            shorter = &known->link;
        if (known->length == length && memcmp(known->bytes, bytes, length) == 0)
            return;
    }
    struct pattern *pattern = proxy_allocate(1, sizeof(*pattern) + length);
    pattern->length = length;
    memcpy(pattern->bytes, bytes, length);
    list_insert(&patterns, shorter, &pattern->link);
}

/* The characters that depend on the secret alone, when it starts `shift` bytes into a group. */
static void add_base64(const char *secret, size_t shift)
{
    struct buffer plain = {0};
    struct buffer encoded = {0};
    buffer_append(&plain, "  ", shift);
    buffer_append(&plain, secret, strlen(secret));
    buffer_append_base64(&encoded, buffer_data(&plain), buffer_length(&plain));
    size_t first = (shift * 8 + 5) / 6;
    size_t end = buffer_length(&plain) * 8 / 6;
    if (end >= first + TELLING_LENGTH)
        add_pattern(buffer_data(&encoded) + first, end - first);
    buffer_free(&plain);
    buffer_free(&encoded);
}

/* With a backslash before each of `special`, or, if that is NULL, as in a URL. */
static void add_escaped(const char *secret, const char *special)
{
    struct buffer escaped = {0};
    for (; *secret; secret++) {
        unsigned char byte = (unsigned char)*secret;
        if (!special && !isalnum(byte) && !strchr("-._~", byte))
            buffer_printf(&escaped, "%%%02X", byte);
        else
            buffer_printf(&escaped, "%s%c", special && strchr(special, byte) ? "\\" : "", byte);
    }
    add_pattern(buffer_data(&escaped), buffer_length(&escaped));
    buffer_free(&escaped);
}

void scrub_register(const char *secret)
{
    if (!secret[0])
        return;
    add_pattern(secret, strlen(secret));
    for (size_t shift = 0; shift < 3; shift++)
        add_base64(secret, shift);
    add_escaped(secret, NULL);
    add_escaped(secret, "\"\\");
    add_escaped(secret, "\"\\/");
}

/* Leaves alone what lies wholly in the last `spared` bytes. */
static void overwrite(char *text, size_t length, size_t spared)
{
    LIST_FOR_EACH(struct pattern, pattern, &patterns, link) {
        size_t end = MIN(length, length - spared + pattern->length - 1);
        for (char *at = text;
             (at = memmem(at, end - (size_t)(at - text), pattern->bytes, pattern->length));
             at += pattern->length)
            memset(at, '*', pattern->length);
    }
}

void scrub_text(char *text, size_t length)
{
    overwrite(text, length, 0);
}

size_t scrub_pending(struct buffer *pending)
{
    char *text = buffer_data(pending);
    size_t length = buffer_length(pending);
    size_t held = 0;
    LIST_FOR_EACH(struct pattern, pattern, &patterns, link) {
        for (size_t tail = MIN(length, pattern->length - 1); tail > held; tail--) {
            if (memcmp(text + length - tail, pattern->bytes, tail) == 0)
                held = tail;
        }
    }
    overwrite(text, length, held);
    return length - held;
}

size_t scrub_finish(struct buffer *pending)
{
    scrub_text(buffer_data(pending), buffer_length(pending));
    return buffer_length(pending);
}

size_t scrub_cut_short(struct buffer *pending)
{
    if (buffer_length(pending) >= TELLING_LENGTH)
        memset(buffer_data(pending), '*', buffer_length(pending));
    return scrub_finish(pending);
}
