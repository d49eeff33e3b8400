/*
 * Reads any bytes as a program. Whatever is accepted must be safe for the loader to add up: each
 * segment lies within the image's bounds, and those within user space.
 *
 * Links: kernel
 */
#include "sentry/mm/elf.h"

#include "kernel/report.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const uint8_t *content;
static size_t content_bytes;

void report_unsupported(UNUSED const char *format, ...)
{
}

void io_from_local(struct io *io, void *buffer, size_t length)
{
    *io = (struct io){.remaining = length, .local = buffer};
}

ssize_t file_read(UNUSED struct file *file, struct io *io, int64_t *offset)
{
    if (*offset < 0)
        abort();
    if ((uint64_t)*offset >= content_bytes)
        return 0;
    size_t length = MIN(io->remaining, content_bytes - *offset);
    memcpy(io->local, content + *offset, length);
    return length;
}

static bool segment_is_sound(const struct elf_image *image, const Elf64_Phdr *segment)
{
    uint64_t end;
    uint64_t file_end;
    return !__builtin_add_overflow(segment->p_vaddr, segment->p_memsz, &end) &&
           !__builtin_add_overflow(segment->p_offset, segment->p_filesz, &file_end) &&
           segment->p_vaddr >= image->lowest && end <= image->highest && file_end <= INT64_MAX &&
           segment->p_filesz <= segment->p_memsz;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    content = data;
    content_bytes = size;
    struct elf_image image;
    if (elf_read(NULL, &image) < 0)
        return 0;
    if (image.lowest >= image.highest || image.highest > USER_ADDRESS_END ||
        (image.lowest | image.highest | image.alignment) % PAGE_BYTES ||
        __builtin_popcountl(image.alignment) != 1)
        abort();
    for (size_t i = 0; i < image.header.e_phnum; i++) {
        if (image.segments[i].p_type == PT_LOAD && !segment_is_sound(&image, &image.segments[i]))
            abort();
    }
    char interpreter[PATH_MAX];
    memset(interpreter, 'x', sizeof(interpreter));
    if (elf_read_interpreter(&image, interpreter) == 0 && !memchr(interpreter, 0, PATH_MAX))
        abort();
    if (elf_headers_address(&image) >= image.highest)
        abort();
    return 0;
}
