/*
 * Launch records, as bytes: for each record one byte that counts its fields, then the key and the
 * fields, each ending in NUL. Both ends come from one build, so the format has no version.
 */
#include "wire/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct launch_set launch_records;

static void append(struct launch_builder *builder, const void *bytes, size_t length)
{
    if (builder->error)
        return;
    if (length > builder->capacity - builder->length) {
        size_t capacity = 2 * (builder->capacity + length);
        char *grown = realloc(builder->bytes, capacity);
        if (!grown) {
            builder->error = -ENOMEM;
            return;
        }
        builder->bytes = grown;
        builder->capacity = capacity;
    }
    memcpy(builder->bytes + builder->length, bytes, length);
    builder->length += length;
}

void launch_add_fields(struct launch_builder *builder, const char *const *key_and_fields)
{
    unsigned char count = 0;
    while (key_and_fields[count + 1])
        count++;
    if (count > LAUNCH_FIELDS_MAX)
        builder->error = -E2BIG;
    append(builder, &count, 1);
    for (; *key_and_fields; key_and_fields++)
        append(builder, *key_and_fields, strlen(*key_and_fields) + 1);
}

static int write_memory_file(const char *bytes, size_t length)
{
    int descriptor = memfd_create("launch", MFD_CLOEXEC);
    if (descriptor < 0)
        return -errno;
    ssize_t written = write(descriptor, bytes, length);
    if (written == (ssize_t)length)
        return descriptor;
    int error = written < 0 ? -errno : -ENOSPC;
    close(descriptor);
    return error;
}

int launch_finish(struct launch_builder *builder)
{
    int result =
        builder->error ? builder->error : write_memory_file(builder->bytes, builder->length);
    free(builder->bytes);
    *builder = (struct launch_builder){0};
    return result;
}

/* Returns the position after the record, or NULL if it is cut short. */
static const char *parse_record(const char *at, const char *end, struct launch_record *record)
{
    record->count = (unsigned char)*at++;
    if (record->count > LAUNCH_FIELDS_MAX)
        return NULL;
    for (size_t i = 0; i < LAUNCH_FIELDS_MAX; i++)
        record->fields[i] = "";
    for (size_t i = 0; i <= record->count; i++) {
        const char *nul = memchr(at, 0, end - at);
        if (!nul)
            return NULL;
        *(i == 0 ? &record->key : &record->fields[i - 1]) = at;
        at = nul + 1;
    }
    return at;
}

int launch_set_parse(struct launch_set *set, const char *bytes, size_t length)
{
    const char *end = bytes + length;
    size_t capacity = 0;
    set->count = 0;
    for (const char *at = bytes; at < end; set->count++) {
        if (set->count == capacity) {
            capacity = capacity ? 2 * capacity : 256;
            struct launch_record *grown = reallocarray(set->items, capacity, sizeof(*grown));
            if (!grown)
                return -ENOMEM;
            set->items = grown;
        }
        at = parse_record(at, end, &set->items[set->count]);
        if (!at)
            return -EINVAL;
    }
    return 0;
}

int launch_load(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) < 0)
        return -errno;
    const char *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    return bytes == MAP_FAILED ? -errno : launch_set_parse(&launch_records, bytes, status.st_size);
}

const struct launch_record *launch_set_next(const struct launch_set *set, const char *key,
                                            const struct launch_record *previous)
{
    for (size_t i = previous ? previous - set->items + 1 : 0; i < set->count; i++) {
        if (strcmp(set->items[i].key, key) == 0)
            return &set->items[i];
    }
    return NULL;
}

const struct launch_record *launch_next(const char *key, const struct launch_record *previous)
{
    return launch_set_next(&launch_records, key, previous);
}

bool launch_has_option(const char *name)
{
    LAUNCH_FOR_EACH(record, "option") {
        if (strcmp(record->fields[0], name) == 0)
            return true;
    }
    return false;
}

uint64_t launch_limit(const char *name, uint64_t otherwise)
{
    LAUNCH_FOR_EACH(record, "limit") {
        if (strcmp(record->fields[0], name) != 0)
            continue;
        uint64_t limit = strtoull(record->fields[1], NULL, 10);
        bool only_lowers = otherwise && strcmp(record->fields[2], "at-most") == 0;
        return only_lowers ? MIN(limit, otherwise) : limit;
    }
    return otherwise;
}
