/*
 * Route 2: a thread's cache of the lookups that the sentry has answered and allowed it to keep.
 *
 * Entries are appended to a log, so a short-lived program touches few pages, and found through a
 * small index. When a name changes anywhere, or the log is full, all of it is dropped.
 */
#include "stub.h"

#include <linux/fcntl.h>
#include <linux/stat.h>

#define INDEX_SIZE 1024
#define LOOKUPS_BEFORE_CACHING 16
#define OUTPUT_BYTES_MAX 512
#define WORD 8

/* Then come the path, padded to a word, and the output. */
struct entry {
    uint64_t question; /* the call and its flags */
    uint64_t generation;
    int16_t result;
    uint16_t kind; /* enum generation */
    uint16_t output_bytes;
    uint64_t path[];
};

struct lookups {
    uint64_t generation;
    int32_t tid; /* a vfork child has a directory and ids of its own */
    uint32_t used;
    uint16_t index[INDEX_SIZE]; /* offsets in log, plus one */
    uint64_t log[];
};

#define LOG_WORDS ((STUB_LOOKUPS_BYTES - sizeof(struct lookups)) / WORD)
#define ENTRY_WORDS_MAX ((sizeof(struct entry) + LOOKUP_PATH_BYTES + OUTPUT_BYTES_MAX) / WORD)

_Static_assert(LOG_WORDS < UINT16_MAX, "the index is too narrow");

static struct lookups *lookups_of(const struct stub_thread *self)
{
    return (struct lookups *)(STUB_LOOKUPS +
                              (self->slot - SHARED_AREA->slots) * STUB_LOOKUPS_BYTES);
}

/* Returns false for a call that is no lookup. */
static bool describe(struct lookup *lookup, long number, const uint64_t a[6])
{
    bool is_at = number == __NR_newfstatat || number == __NR_statx || number == __NR_openat ||
                 number == __NR_readlinkat || number == __NR_faccessat || number == __NR_faccessat2;
    const uint64_t *rest = a + is_at + 1;
    uint32_t flags = rest[0];
    lookup->path = a[is_at];
    lookup->directory = is_at ? (int32_t)a[0] : AT_FDCWD;
    lookup->output = lookup->output_bytes = 0;
    lookup->opens = number == __NR_open || number == __NR_openat;
    switch (number) {
    case __NR_stat:
    case __NR_lstat:
    case __NR_newfstatat:
        flags = is_at ? rest[1] : 0;
        lookup->output = rest[0];
        lookup->output_bytes = STAT_BYTES;
        break;
    case __NR_statx:
        if (rest[1] & STATX__RESERVED)
            return false;
        lookup->output = rest[2];
        lookup->output_bytes = STATX_BYTES;
        break;
    case __NR_readlink:
    case __NR_readlinkat:
        flags = rest[1];
        lookup->output = rest[0];
        break;
    case __NR_faccessat2:
        if ((rest[0] | rest[1]) > UINT16_MAX)
            return false;
        flags |= rest[1] << 16;
        break;
    case __NR_open:
    case __NR_openat:
    case __NR_access:
    case __NR_faccessat:
        break;
    default:
        return false;
    }
    lookup->question = (uint64_t)number << 32 | flags;
    return true;
}

/* Pads it with zeroes. Returns the count of words, or 0. */
static size_t copy_path(uint64_t *words, uint64_t address)
{
    size_t length = stub_copy_string((unsigned char *)words, address, LOOKUP_PATH_BYTES);
    for (size_t i = 0; i * WORD < length; i++) {
        uint64_t zeroes = zero_bytes_of(words[i]);
        if (!zeroes)
            continue;
        unsigned kept = __builtin_ctzl(zeroes) / 8;
        words[i] &= (1UL << 8 * kept) - 1;
        return i * WORD + kept < length ? i + 1 : 0;
    }
    return 0;
}

static size_t bucket_of(const struct lookup *lookup)
{
    return ((lookup->hash ^ lookup->question) * 0x9e3779b97f4a7c15 >> 40) % INDEX_SIZE;
}

static bool recall(const struct stub_thread *self, const struct lookup *lookup, int64_t *result)
{
    const struct lookups *lookups = lookups_of(self);
    unsigned position = lookups->index[bucket_of(lookup)];
    if (!position || lookups->tid != self->slot->mirror.tid ||
        !stub_is_current(GENERATION_NAMES, lookups->generation))
        return false;
    const struct entry *entry = (const struct entry *)&lookups->log[position - 1];
    *result = entry->result;
    return entry->question == lookup->question && stub_is_path_of(lookup, entry->path) &&
           entry->generation == PUBLISHED->generations[entry->kind] &&
           !stub_copy((void *)lookup->output, entry->path + lookup->path_words,
                      entry->output_bytes);
}

bool stub_recall_lookup(struct stub_thread *self, struct lookup *lookup, long number,
                        const uint64_t arguments[6], int64_t *result)
{
    /* A program that has made only a few lookups is spared the page faults. */
    if (!describe(lookup, number, arguments) || ++self->lookup_count < LOOKUPS_BEFORE_CACHING)
        return false;
    size_t count = lookup->path ? copy_path(lookup->words, lookup->path) : 0;
    char first = count ? (char)lookup->words[0] : 0;
    if (!first)
        return false;
    if (first == '/')
        lookup->directory = AT_FDCWD;
    lookup->path_words = count;
    lookup->hash = path_hash(lookup->words, count);
    return (lookup->directory == AT_FDCWD && recall(self, lookup, result)) ||
           stub_use_prefetches(self->slot, lookup, result);
}

void stub_cache_lookup(struct stub_thread *self, const struct lookup *lookup, int64_t result)
{
    const struct cache_hint *cache_hint = &self->slot->cache_hint;
    size_t output_bytes = result < 0             ? 0
                          : lookup->output_bytes ? lookup->output_bytes
                                                 : (size_t)result;
    if (lookup->directory != AT_FDCWD || !cache_hint->allowed || output_bytes > OUTPUT_BYTES_MAX ||
        result == -EFAULT)
        return;
    struct lookups *lookups = lookups_of(self);
    if (lookups->generation != cache_hint->generations[GENERATION_NAMES] ||
        lookups->tid != self->slot->mirror.tid || lookups->used + ENTRY_WORDS_MAX > LOG_WORDS) {
        memset(lookups, 0, sizeof(*lookups));
        lookups->generation = cache_hint->generations[GENERATION_NAMES];
        lookups->tid = self->slot->mirror.tid;
    }
    struct entry *entry = (struct entry *)&lookups->log[lookups->used];
    enum generation kind = result >= 0 && lookup->output_bytes ? GENERATION_ALL : GENERATION_NAMES;
    *entry = (struct entry){lookup->question, cache_hint->generations[kind], (int16_t)result, kind,
                            output_bytes};
    memcpy(entry->path, lookup->words, lookup->path_words * WORD);
    if (stub_copy(entry->path + lookup->path_words, (const void *)lookup->output, output_bytes))
        return;
    lookups->index[bucket_of(lookup)] = lookups->used + 1;
    lookups->used += sizeof(*entry) / WORD + lookup->path_words + (output_bytes + WORD - 1) / WORD;
}
