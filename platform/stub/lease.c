/* Route 2: calls on the descriptor that the sentry has leased to this thread. slot.h has the rules.
 */
#include "stub.h"

#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/stat.h>

static bool move_to(struct lease *lease, uint64_t state, uint64_t offset)
{
    return offset <= LEASE_OFFSET &&
           atomic_compare_exchange_strong(&lease->state, &state, LEASE_HELD | offset);
}

/* Returns the count, or -1 if the lease cannot tell. */
static int64_t read_at(const struct lease *lease, uint64_t buffer, uint64_t wanted, uint64_t offset)
{
    if (wanted == 0 || wanted > USER_ADDRESS_END || buffer > USER_ADDRESS_END - wanted ||
        offset > LEASE_OFFSET)
        return -1;
    if (offset >= lease->end)
        return 0;
    uint64_t count = MIN(wanted, lease->end - offset);
    if (offset < lease->start || offset - lease->start + count > lease->length ||
        stub_copy((void *)buffer, (const void *)(lease->bytes + offset - lease->start), count))
        return -1;
    return (int64_t)count;
}

static bool names_descriptor(uint64_t path, uint64_t flags)
{
    char first = 1;
    return ((uint32_t)flags & ~(AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT)) == AT_EMPTY_PATH && path &&
           !stub_copy(&first, (const void *)path, 1) && !first;
}

static bool serve(struct slot *slot, uint64_t state, long number, const uint64_t a[6],
                  int64_t *result)
{
    struct lease *lease = &slot->lease;
    uint64_t offset = state & LEASE_OFFSET;
    switch (number) {
    case __NR_read:
        *result = read_at(lease, a[1], a[2], offset);
        return *result >= 0 && move_to(lease, state, offset + *result);
    case __NR_pread64:
        *result = read_at(lease, a[1], a[2], a[3]);
        return *result >= 0;
    case __NR_lseek:
        *result = (int64_t)(a[1] + (a[2] == SEEK_CUR ? offset : 0));
        return a[2] <= SEEK_CUR && move_to(lease, state, *result);
    case __NR_fstat:
        return lease->has_status && !stub_copy((void *)a[1], lease->stat, sizeof(lease->stat));
    case __NR_newfstatat:
        return lease->has_status && names_descriptor(a[1], a[3]) &&
               !stub_copy((void *)a[2], lease->stat, sizeof(lease->stat));
    case __NR_statx:
        return lease->has_status && !(a[3] & STATX__RESERVED) && names_descriptor(a[1], a[2]) &&
               !stub_copy((void *)a[4], lease->statx, sizeof(lease->statx));
    default:
        return false;
    }
}

bool stub_use_lease(struct slot *slot, long number, const uint64_t arguments[6], int64_t *result)
{
    struct lease *lease = &slot->lease;
    uint64_t state = lease->state;
    if (!(state & LEASE_HELD) || (int32_t)arguments[0] != lease->descriptor)
        return false;
    *result = 0;
    if (number == __NR_close)
        return atomic_compare_exchange_strong(&lease->state, &state, LEASE_CLOSED);
    if (lease->is_sink || number == __NR_write) {
        *result = (int64_t)arguments[2];
        return lease->is_sink && number == __NR_write && arguments[2] <= GIB &&
               arguments[1] <= USER_ADDRESS_END - GIB;
    }
    return stub_is_current(GENERATION_ALL, lease->generation) &&
           serve(slot, state, number, arguments, result);
}
