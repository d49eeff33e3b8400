/* Memory that lasts until exit. Every block stays on one chain, so none is ever a leak. */
#include "host/support.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 8

struct block {
    struct block *previous;
    max_align_t bytes[];
};

static struct block *last_block;

void *allocate(size_t count, size_t size)
{
    size_t total;
    struct block *block = NULL;
    if (!__builtin_mul_overflow(count, size, &total) && total < SIZE_MAX / 2)
        block = calloc(1, sizeof(*block) + total);
    if (!block) {
        fputs("interpose: out of memory\n", stderr);
        exit(EXIT_REFUSED);
    }
    block->previous = last_block;
    last_block = block;
    return block->bytes;
}

void allocations_release(void)
{
    while (last_block) {
        struct block *block = last_block;
        last_block = block->previous;
        free(block);
    }
}

/* The capacity is the next power of two, so it need not be stored. */
void *grow(void *items, size_t count, size_t size)
{
    if (count == 0)
        return allocate(FIRST_CAPACITY, size);
    if (count < FIRST_CAPACITY || (count & (count - 1)) != 0)
        return items;
    return memcpy(allocate(2 * count, size), items, count * size);
}

void strings_add(struct strings *list, const char *text)
{
    list->items = grow(list->items, list->count ? list->count + 1 : 0, sizeof(*list->items));
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

struct strings strings_sort(struct strings list)
{
    if (list.items)
        qsort(list.items, list.count, sizeof(*list.items), compare_names);
    return list;
}

bool strings_contain(const struct strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->items[i], text))
            return true;
    }
    return false;
}

struct strings strings_split(const char *text, char separator)
{
    struct strings pieces = {0};
    while (*text) {
        const char *end = strchrnul(text, separator);
        if (end > text)
            strings_add(&pieces, text_copy(text, end - text));
        text = *end ? end + 1 : end;
    }
    return pieces;
}

char *strings_join(const struct strings *list, const char *separator)
{
    size_t length = 1;
    for (size_t i = 0; i < list->count; i++)
        length += strlen(list->items[i]) + strlen(separator);
    char *joined = allocate(length, 1);
    char *end = joined;
    for (size_t i = 0; i < list->count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), list->items[i]);
    return joined;
}

char *strings_pack(const struct strings *list, char terminator, size_t *length)
{
    *length = 0;
    for (size_t i = 0; i < list->count; i++)
        *length += strlen(list->items[i]) + 1;
    char *packed = allocate(*length + 1, 1);
    char *end = packed;
    for (size_t i = 0; i < list->count; i++) {
        end = stpcpy(end, list->items[i]);
        *end++ = terminator;
    }
    return packed;
}

void strings_extend(struct strings *list, const struct strings *more)
{
    for (size_t i = 0; i < more->count; i++)
        strings_add(list, more->items[i]);
}
