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
struct keeping {
    bool allowed;
    uint64_t generations[GENERATION_COUNT];
};

#define STAT_BYTES 144
#define STATX_BYTES 256

struct file_status {
    _Alignas(64) unsigned char statx[STATX_BYTES];
    unsigned char stat[STAT_BYTES];
};

/* What else a lease is good for, beside fcntl's flags and the status. */
enum offer_kind {
    OFFER_PLAIN,
    OFFER_BYTES,   /* reading and seeking */
    OFFER_LISTING, /* getdents: the whole listing is at bytes, and end is the offset after it */
    OFFER_LISTED,  /* getdents, which is at the end */
    OFFER_MAPPING, /* mmap over the mapping at bytes, made when the journal's head was end */
    OFFER_SINK,    /* writing, to no effect */
    OFFER_SPOOL,   /* writing up to length bytes, which gather in the spool; close crosses */
    OFFER_INTAKE,  /* reading all but the last of length bytes, and poll; close crosses */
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
 * A descriptor that the threads may use by themselves, at index descriptor % LEASES. They change
 * state by compare-and-swap, and trust what they have read only if its turn has not moved. The
 * sentry takes state back before anything else looks at the descriptor, and applies what it finds.
 *
 * Opening a file from a sheet takes over the number of a lease that is closed. The state then names
 * the sheet's entry, whose offer stands in for the lease's own.
 */
struct lease {
    _Atomic uint64_t state;
    int32_t descriptor;
    struct offer offer;
};

#define LEASES 16
#define LEASE_ENTRY_SHIFT 34 /* sheet * SHEET_ENTRIES + entry + 1, or 0 */
#define LEASE_OFFSET ((1UL << LEASE_ENTRY_SHIFT) - 1)
#define LEASE_CLOSE_ON_EXEC (1UL << 43)
#define LEASE_CLOSED (1UL << 44)
#define LEASE_HELD (1UL << 45)
#define LEASE_TURN (1UL << 46) /* the lowest bit of a counter */

static inline uint64_t lease_turn(uint64_t state)
{
    return state & ~(LEASE_TURN - 1);
}

static inline unsigned lease_entry(uint64_t state)
{
    return (state & (LEASE_CLOSE_ON_EXEC - 1)) >> LEASE_ENTRY_SHIFT;
}

/* A thread's room for the file that it has just opened. */
#define PARCEL_BYTES (32 * KIB)
struct parcel {
    struct file_status status;
    unsigned char bytes[PARCEL_BYTES];
};

#define SHEETS 8
#define SHEET_ENTRIES 32
#define SHEET_BYTES (128 * KIB)
#define SHEET_PATH_WORDS 32
#define SPOOL_BYTES (8 * KIB)
#define INTAKE_BYTES (516 * KIB)

/* Sheets are of statuses alone, or of files that are open as well. */
enum sheet_use {
    SHEET_STATUS,
    SHEET_OPEN,
    SHEET_USES
};

/*
 * Files of one directory that a scan will probably come to next, by the paths that it would use.
 * None is a symlink. Before the sentry rewrites a sheet it zeroes version and turns every lease.
 */
struct sheet {
    _Alignas(64) _Atomic uint64_t version;
    uint64_t generation;
    uint64_t scan;               /* of the directory where the paths start; 0 for the working one */
    int32_t flags;               /* with which the files were opened */
    _Atomic uint32_t unopened;   /* a bit for each entry that can be opened, which is only once */
    uint8_t tags[SHEET_ENTRIES]; /* of the paths; 0 for no entry */
};

struct sheet_contents {
    struct sheet_entry {
        struct offer offer;
        uint64_t path[SHEET_PATH_WORDS]; /* padded with zeroes to a word */
        struct file_status status;
    } entries[SHEET_ENTRIES];
    unsigned char bytes[SHEET_BYTES];
};

_Static_assert(SHEETS *SHEET_ENTRIES < LEASE_CLOSE_ON_EXEC >> LEASE_ENTRY_SHIFT,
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
    SHARES_LEASES = 1,
    SHARES_SHEETS = 2,
};

struct ahead {
    _Atomic int32_t none_free_below; /* of the descriptors that have no lease */
    bool has_sheets;
    _Alignas(64) atomic_flag spooling; /* the threads' own lock */
    struct sheet sheets[SHEETS];
    struct lease leases[LEASES];
};

/* The large parts, which most processes never touch. */
struct ahead_store {
    unsigned char spool[SPOOL_BYTES];
    struct sheet_contents contents[SHEETS];
    unsigned char intake[INTAKE_BYTES];
};
