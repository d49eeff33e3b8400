/* Route 2: stat and open of the files that the sentry has sent ahead of a scan. */
#include "stub.h"

#include <linux/fcntl.h>

static const struct prefetch_entry *entry_at(unsigned prefetch, unsigned index)
{
    return &SHARED_AREA->buffers.contents[prefetch].entries[index];
}

/* Returns the entry's index, or -1. */
static int search(unsigned prefetch, const struct lookup *lookup)
{
    const uint8_t *tags = SHARED_AREA->fastpath.prefetches[prefetch].tags;
    uint8_t tag = path_tag(lookup->hash);
    for (int i = 0; i < PREFETCH_ENTRIES; i++) {
        if (tags[i] == tag && stub_is_path_of(lookup, entry_at(prefetch, i)->path))
            return i;
    }
    return -1;
}

/* The closed delegation whose number is the lowest that is free, and its state; or NULL. */
static struct delegation *find_lowest_free(uint64_t *state)
{
    struct delegation *lowest = NULL;
    for (struct delegation *delegation = SHARED_AREA->fastpath.delegations;
         delegation < SHARED_AREA->fastpath.delegations + DELEGATIONS; delegation++) {
        uint64_t seen = delegation->state;
        if (seen & DELEGATION_CLOSED && (!lowest || delegation->descriptor < lowest->descriptor)) {
            lowest = delegation;
            *state = seen;
        }
    }
    return lowest && lowest->descriptor < SHARED_AREA->fastpath.none_free_below ? lowest : NULL;
}

static bool open_entry(unsigned number, unsigned index, uint64_t version, int64_t *result)
{
    struct prefetch *prefetch = &SHARED_AREA->fastpath.prefetches[number];
    uint64_t opened = DELEGATION_HELD |
                      (prefetch->flags & O_CLOEXEC ? DELEGATION_CLOSE_ON_EXEC : 0) |
                      (uint64_t)(number * PREFETCH_ENTRIES + index + 1) << DELEGATION_ENTRY_SHIFT;
    if (!(atomic_fetch_and(&prefetch->unopened, ~(1U << index)) >> index & 1))
        return false;
    /* The state is read before the version, so a prefetch that changes after that turns the
     * delegation. */
    uint64_t state;
    for (struct delegation *delegation;
         (delegation = find_lowest_free(&state)) && prefetch->version == version;) {
        *result = delegation->descriptor;
        if (atomic_compare_exchange_strong(&delegation->state, &state,
                                           (delegation_turn(state) + DELEGATION_TURN) | opened))
            return true;
    }
    return false;
}

static bool use(unsigned number, const struct lookup *lookup, uint64_t scan, int64_t *result)
{
    const struct prefetch *prefetch = &SHARED_AREA->fastpath.prefetches[number];
    uint64_t version = prefetch->version;
    int index = version && prefetch->scan == scan ? search(number, lookup) : -1;
    if (index < 0 || !stub_is_current(GENERATION_ALL, prefetch->generation))
        return false;
    if (lookup->opens)
        return prefetch->flags == (int32_t)lookup->question &&
               open_entry(number, index, version, result);
    *result = 0;
    bool given =
        stub_give_status(&entry_at(number, index)->status, lookup->output, lookup->output_bytes);
    atomic_thread_fence(memory_order_acquire);
    return given && prefetch->version == version;
}

bool stub_use_prefetches(struct slot *slot, const struct lookup *lookup, int64_t *result)
{
    bool is_plain_stat = lookup->output_bytes &&
                         !((uint32_t)lookup->question & ~(AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT));
    if (!(slot->mirror.shares & SHARES_PREFETCHES) || !SHARED_AREA->fastpath.has_prefetches ||
        !(lookup->opens || is_plain_stat) || lookup->path_words > PREFETCH_PATH_WORDS)
        return false;
    uint64_t scan = 0;
    if (lookup->directory != AT_FDCWD && !(scan = stub_delegated_scan(slot, lookup->directory)))
        return false;
    for (unsigned number = 0; number < PREFETCHES; number++) {
        if (use(number, lookup, scan, result)) {
            slot->prefetch_uses[lookup->opens ? PREFETCH_OPEN : PREFETCH_STATUS]++;
            return true;
        }
    }
    return false;
}
