/* Small tools that every folder uses. Header-only and free of libc calls, so the stub can too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define MUST_CHECK __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

/* Calls function(&variable) when the variable goes out of scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

/* These evaluate their arguments twice. */
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

#define KIB 1024UL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define PAGE_BYTES 4096UL
#define NANOSECONDS_PER_SECOND 1000000000L

static inline uint64_t page_down(uint64_t value)
{
    return value & ~(PAGE_BYTES - 1);
}

/* Wraps to 0 in the last page of the 64-bit range. */
static inline uint64_t page_up(uint64_t value)
{
    return page_down(value + PAGE_BYTES - 1);
}
