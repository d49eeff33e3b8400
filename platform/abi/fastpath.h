/*
 * Route 2: what the sentry lays out for an address space, so that its stub can answer calls alone.
 * The guest can write all of it, so it holds only what that guest may see anyway.
 */
#pragma once

#include "base.h"

#include <stdatomic.h>

/*
 * Counters that move whenever an answer about files may have changed. The first covers which names
 * exist and who may use them; the second, that and every file's contents and times.
 */
enum generation {
    GENERATION_NAMES,
    GENERATION_ALL,
    GENERATION_COUNT
};

/* Comes with each result: whether the stub may give it again, and under which generations. */
struct cache_hint {
    bool allowed;
    uint64_t generations[GENERATION_COUNT];
};

#define STAT_BYTES 144
#define STATX_BYTES 256

struct file_status {
    _Alignas(64) unsigned char statx[STATX_BYTES];
    unsigned char stat[STAT_BYTES];
};

/* What else a delegation is good for, beside fcntl's flags and the status. */
enum offer_kind {
    OFFER_PLAIN,
    OFFER_BYTES,   /* reading and seeking */
    OFFER_LISTING, /* getdents: the whole listing is at bytes, and end is the offset after it */
    OFFER_LISTED,  /* getdents, which is at the end */
    OFFER_MAPPING, /* mmap over the mapping at bytes, made when the map log's head was end */
    OFFER_SINK,    /* writing, to no effect */
    OFFER_WRITE_BUFFER, /* writing up to length bytes, which gather there; close crosses */
    OFFER_READ_BUFFER,  /* reading all but the last of length bytes, and poll; close crosses */
};

/* Addresses are the guest's. The last three kinds, and close, outlast the offer's generation. */
struct offer {
    uint16_t kind;
    int32_t flags; /* for F_GETFL; -1 if a duplicate could change them */
    uint64_t generation;
    uint64_t status;        /* of a struct file_status, or 0 */
    uint64_t start, length; /* a part of the file */
    uint64_t bytes;         /* where that part is */
    uint64_t end;           /* the file's size, or UINT64_MAX if that has not been seen */
    uint64_t scan;          /* the serial of a directory's scan, or 0 */
};

/*
 * A descriptor that the threads may use by themselves, at index descriptor % DELEGATIONS. They
 * change state by compare-and-swap, and trust what they have read only if its turn has not moved.
 * The sentry takes state back before anything else looks at the descriptor, and applies what it
 * finds.
 *
 * Opening a file from a prefetch takes over the number of a delegation that is closed. The state
 * then names the prefetch's entry, whose offer stands in for the delegation's own.
 */
struct delegation {
    _Atomic uint64_t state;
    int32_t descriptor;
    struct offer offer;
};

#define DELEGATIONS 16
#define DELEGATION_ENTRY_SHIFT 34 /* prefetch * PREFETCH_ENTRIES + entry + 1, or 0 */
#define DELEGATION_OFFSET ((1UL << DELEGATION_ENTRY_SHIFT) - 1)
#define DELEGATION_CLOSE_ON_EXEC (1UL << 43)
#define DELEGATION_CLOSED (1UL << 44)
#define DELEGATION_HELD (1UL << 45)
#define DELEGATION_TURN (1UL << 46) /* the lowest bit of a counter */

static inline uint64_t delegation_turn(uint64_t state)
{
    return state & ~(DELEGATION_TURN - 1);
}

static inline unsigned delegation_entry(uint64_t state)
{
    return (state & (DELEGATION_CLOSE_ON_EXEC - 1)) >> DELEGATION_ENTRY_SHIFT;
}

/* A thread's room for the file that it has just opened. */
#define INLINE_FILE_BYTES (32 * KIB)
struct inline_file {
    struct file_status status;
    unsigned char bytes[INLINE_FILE_BYTES];
};

#define PREFETCHES 8
#define PREFETCH_ENTRIES 32
#define PREFETCH_BYTES (128 * KIB)
#define PREFETCH_PATH_WORDS 32
#define WRITE_BUFFER_BYTES (8 * KIB)
#define READ_BUFFER_BYTES (516 * KIB)

/* Prefetches are of statuses alone, or of files that are open as well. */
enum prefetch_use {
    PREFETCH_STATUS,
    PREFETCH_OPEN,
    PREFETCH_USES
};

/*
 * Files of one directory that a scan will probably come to next, by the paths that it would use.
 * None is a symlink. Before the sentry rewrites a prefetch it zeroes version and turns every
 * delegation.
 */
struct prefetch {
    _Alignas(64) _Atomic uint64_t version;
    uint64_t generation;
    uint64_t scan;             /* of the directory where the paths start; 0 for the working one */
    int32_t flags;             /* with which the files were opened */
    _Atomic uint32_t unopened; /* a bit for each entry that can be opened, which is only once */
    uint8_t tags[PREFETCH_ENTRIES]; /* of the paths; 0 for no entry */
};

struct prefetch_contents {
    struct prefetch_entry {
        struct offer offer;
        uint64_t path[PREFETCH_PATH_WORDS]; /* padded with zeroes to a word */
        struct file_status status;
    } entries[PREFETCH_ENTRIES];
    unsigned char bytes[PREFETCH_BYTES];
};

_Static_assert(PREFETCHES *PREFETCH_ENTRIES < DELEGATION_CLOSE_ON_EXEC >> DELEGATION_ENTRY_SHIFT,
               "too many entries");

static inline uint64_t path_hash(const uint64_t *words, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = ((hash << 5 | hash >> 59) ^ words[i]) * 0x9e3779b97f4a7c15;
    return hash;
}

static inline uint8_t path_tag(uint64_t hash)
{
    return hash >> 56 ? hash >> 56 : 1;
}

/* What a thread may use of it: a vfork child, for one, has descriptors and ids of its own. */
enum {
    SHARES_DELEGATIONS = 1,
    SHARES_PREFETCHES = 2,
};

struct fastpath {
    _Atomic int32_t none_free_below; /* of the descriptors that have no delegation */
    bool has_prefetches;
    _Alignas(64) atomic_flag write_buffer_lock; /* the threads' own lock */
    struct prefetch prefetches[PREFETCHES];
    struct delegation delegations[DELEGATIONS];
};

/* The large parts, which most processes never touch. */
struct fastpath_buffers {
    unsigned char write_buffer[WRITE_BUFFER_BYTES];
    struct prefetch_contents contents[PREFETCHES];
    unsigned char read_buffer[READ_BUFFER_BYTES];
};
