/* Files whose text is made on demand. It is made anew by each read at offset 0, and kept between.
 */
#include "regular.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_BYTES_MAX (64 * MIB)
#define ALL_TEXT_BYTES_MAX (256 * MIB)

struct text {
    char *bytes;
    size_t length;
    size_t capacity;
    bool failed;
};

struct generated {
    const struct generator *generator;
    struct text text;
    bool made;
};

static size_t all_text_bytes;

static bool reserve(struct text *text, size_t more)
{
    if (more <= text->capacity - text->length)
        return true;
    size_t capacity = MAX(2 * (text->length + more), KIB);
    bool allowed = more <= TEXT_BYTES_MAX - MIN(text->length, TEXT_BYTES_MAX) &&
                   all_text_bytes + capacity - text->capacity <= ALL_TEXT_BYTES_MAX;
    char *bytes = allowed ? realloc(text->bytes, capacity) : NULL;
    if (!bytes) {
        text->failed = true;
        return false;
    }
    all_text_bytes += capacity - text->capacity;
    text->bytes = bytes;
    text->capacity = capacity;
    return true;
}

void text_append(struct text *text, const void *bytes, size_t length)
{
    if (!length || !reserve(text, length))
        return;
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
}

void text_printf(struct text *text, const char *format, ...)
{
    for (size_t needed = 1; reserve(text, needed);) {
        size_t room = text->capacity - text->length;
        va_list arguments;
        va_start(arguments, format);
        needed = vsnprintf(text->bytes + text->length, room, format, arguments) + (size_t)1;
        va_end(arguments);
        if (needed <= room) {
            text->length += needed ? needed - 1 : 0;
            return;
        }
    }
}

static ssize_t generated_read(struct file *file, struct io *io, int64_t *offset, UNUSED int flags)
{
    struct generated *generated = file->object;
    struct text *text = &generated->text;
    if (!generated->made || *offset == 0) {
        /* The generator may park, so it gets a text that no other read can see. */
        struct text fresh = {0};
        int error = generated->generator->generate(file->node, &fresh);
        all_text_bytes -= text->capacity;
        free(text->bytes);
        *text = fresh;
        generated->made = !error && !fresh.failed;
        if (!generated->made)
            return error ? error : -ENOMEM;
    }
    return regular_read_memory(text->bytes, text->length, io, offset);
}

static ssize_t generated_write(struct file *file, struct io *io, UNUSED int64_t *offset,
                               UNUSED int flags)
{
    const struct generated *generated = file->object;
    if (!generated->generator->store)
        return -EIO;
    char bytes[PAGE_BYTES + 1];
    ssize_t length = io_take(io, bytes, MIN(io->remaining, PAGE_BYTES));
    if (length < 0)
        return length;
    bytes[length] = '\0';
    int error = generated->generator->store(file->node, bytes, length);
    return error ? error : length;
}

static int64_t generated_seek(struct file *file, int64_t offset, int whence)
{
    return regular_seek(file, offset, whence, file->node->attributes.size, -1);
}

static void generated_release(struct file *file)
{
    struct generated *generated = file->object;
    all_text_bytes -= generated->text.capacity;
    free(generated->text.bytes);
    free(generated);
}

static const struct file_operations generated_operations = {
    .read = generated_read,
    .write = generated_write,
    .seek = generated_seek,
    .release = generated_release,
};

int generated_open(struct file *file, const struct generator *generator)
{
    struct generated *generated = calloc(1, sizeof(*generated));
    if (!generated)
        return -ENOMEM;
    generated->generator = generator;
    file->object = generated;
    file->operations = &generated_operations;
    return 0;
}
