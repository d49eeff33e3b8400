/* Route 2: stat and open of the files that the sentry has sent ahead of a scan. */
#include "stub.h"

#include <linux/fcntl.h>

static const struct sheet_entry *entry_at(unsigned sheet, unsigned index)
{
    return &COMMONS->store.contents[sheet].entries[index];
}

/* Returns the entry's index, or -1. */
static int search(unsigned sheet, const struct lookup *lookup)
{
    const uint8_t *tags = COMMONS->ahead.sheets[sheet].tags;
    uint8_t tag = path_tag(lookup->hash);
    for (int i = 0; i < SHEET_ENTRIES; i++) {
        if (tags[i] == tag && stub_is_path_of(lookup, entry_at(sheet, i)->path))
            return i;
    }
    return -1;
}

/* The closed lease whose number is the lowest that is free, and its state; or NULL. */
static struct lease *find_lowest_free(uint64_t *state)
{
    struct lease *lowest = NULL;
    for (struct lease *lease = COMMONS->ahead.leases; lease < COMMONS->ahead.leases + LEASES;
         lease++) {
        uint64_t seen = lease->state;
        if (seen & LEASE_CLOSED && (!lowest || lease->descriptor < lowest->descriptor)) {
            lowest = lease;
            *state = seen;
        }
    }
    return lowest && lowest->descriptor < COMMONS->ahead.none_free_below ? lowest : NULL;
}

static bool open_entry(unsigned number, unsigned index, uint64_t version, int64_t *result)
{
    struct sheet *sheet = &COMMONS->ahead.sheets[number];
    uint64_t opened = LEASE_HELD | (sheet->flags & O_CLOEXEC ? LEASE_CLOSE_ON_EXEC : 0) |
                      (uint64_t)(number * SHEET_ENTRIES + index + 1) << LEASE_ENTRY_SHIFT;
    if (!(atomic_fetch_and(&sheet->unopened, ~(1U << index)) >> index & 1))
        return false;
    /* The state is read before the version, so a sheet that changes after that turns the lease. */
    uint64_t state;
    for (struct lease *lease; (lease = find_lowest_free(&state)) && sheet->version == version;) {
        *result = lease->descriptor;
        if (atomic_compare_exchange_strong(&lease->state, &state,
                                           (lease_turn(state) + LEASE_TURN) | opened))
            return true;
    }
    return false;
}

static bool use(unsigned number, const struct lookup *lookup, uint64_t scan, int64_t *result)
{
    const struct sheet *sheet = &COMMONS->ahead.sheets[number];
    uint64_t version = sheet->version;
    int index = version && sheet->scan == scan ? search(number, lookup) : -1;
    if (index < 0 || !stub_is_current(GENERATION_ALL, sheet->generation))
        return false;
    if (lookup->opens)
        return sheet->flags == (int32_t)lookup->question &&
               open_entry(number, index, version, result);
    *result = 0;
    bool given =
        stub_give_status(&entry_at(number, index)->status, lookup->output, lookup->output_bytes);
    atomic_thread_fence(memory_order_acquire);
    return given && sheet->version == version;
}

bool stub_use_sheets(struct slot *slot, const struct lookup *lookup, int64_t *result)
{
    bool is_plain_stat = lookup->output_bytes &&
                         !((uint32_t)lookup->question & ~(AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT));
    if (!(slot->mirror.shares & SHARES_SHEETS) || !COMMONS->ahead.has_sheets ||
        !(lookup->opens || is_plain_stat) || lookup->path_words > SHEET_PATH_WORDS)
        return false;
    uint64_t scan = 0;
    if (lookup->directory != AT_FDCWD && !(scan = stub_leased_scan(slot, lookup->directory)))
        return false;
    for (unsigned number = 0; number < SHEETS; number++) {
        if (use(number, lookup, scan, result)) {
            slot->sheet_uses[lookup->opens ? SHEET_OPEN : SHEET_STATUS]++;
            return true;
        }
    }
    return false;
}
