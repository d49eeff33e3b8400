/* Route 2: calls on descriptors that the sentry has delegated. fastpath.h has the rules. */
#include "stub.h"

#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/mman.h>
#include <linux/poll.h>
#include <linux/stat.h>

#define RECEIVE_WITHOUT_WAITING 0x40 /* MSG_DONTWAIT */

/* A copy of a delegation that held at one moment. */
struct held {
    struct delegation *delegation;
    uint64_t state;
    struct offer offer;
};

static bool is_unchanged(const struct held *held)
{
    atomic_thread_fence(memory_order_acquire);
    return held->delegation->state == held->state;
}

static bool find(const struct slot *slot, int32_t descriptor, struct held *held)
{
    if (!(slot->mirror.shares & SHARES_DELEGATIONS))
        return false;
    struct delegation *delegation = held->delegation =
        &SHARED_AREA->fastpath.delegations[(uint32_t)descriptor % DELEGATIONS];
    held->state = delegation->state;
    if (!(held->state & DELEGATION_HELD) || delegation->descriptor != descriptor)
        return false;
    unsigned entry = delegation_entry(held->state) - 1;
    held->offer = entry < PREFETCHES * PREFETCH_ENTRIES
                      ? SHARED_AREA->buffers.contents[entry / PREFETCH_ENTRIES]
                            .entries[entry % PREFETCH_ENTRIES]
                            .offer
                      : delegation->offer;
    return is_unchanged(held);
}

static bool change(struct held *held, uint64_t cleared, uint64_t set)
{
    return atomic_compare_exchange_strong(&held->delegation->state, &held->state,
                                          (held->state & ~cleared) | set);
}

static bool move_to(struct held *held, uint64_t offset)
{
    return offset <= DELEGATION_OFFSET && change(held, DELEGATION_OFFSET, offset);
}

static bool is_user_range(uint64_t address, uint64_t length)
{
    return length <= USER_ADDRESS_END && address <= USER_ADDRESS_END - length;
}

/* Returns the count, or -1 if the offer cannot tell. */
static int64_t read_at(const struct offer *offer, uint64_t buffer, uint64_t wanted, uint64_t offset)
{
    if (offer->kind != OFFER_BYTES || wanted == 0 || !is_user_range(buffer, wanted) ||
        offset > DELEGATION_OFFSET)
        return -1;
    if (offset >= offer->end)
        return 0;
    uint64_t count = MIN(wanted, offer->end - offset);
    if (offset < offer->start || offset - offer->start + count > offer->length ||
        stub_copy((void *)buffer, (const void *)(offer->bytes + offset - offer->start), count))
        return -1;
    return (int64_t)count;
}

static bool names_descriptor(uint64_t path, uint64_t flags)
{
    char first = 1;
    return ((uint32_t)flags & ~(AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT)) == AT_EMPTY_PATH && path &&
           !stub_copy(&first, (const void *)path, 1) && !first;
}

static bool give_status(const struct held *held, uint64_t buffer, size_t size)
{
    return held->offer.status &&
           stub_give_status((const struct file_status *)held->offer.status, buffer, size) &&
           is_unchanged(held);
}

static bool list(struct held *held, uint64_t buffer, uint64_t size, int64_t *result)
{
    const struct offer *offer = &held->offer;
    if (!is_user_range(buffer, size))
        return false;
    if (offer->kind != OFFER_LISTING || held->state & DELEGATION_OFFSET)
        return offer->kind == OFFER_LISTED || offer->kind == OFFER_LISTING;
    *result = (int64_t)offer->length;
    return offer->length <= size &&
           !stub_copy((void *)buffer, (const void *)offer->bytes, offer->length) &&
           move_to(held, offer->end);
}

static bool control(struct held *held, uint32_t command, uint64_t argument, int64_t *result)
{
    if (command == F_SETFD)
        return change(held, DELEGATION_CLOSE_ON_EXEC,
                      argument & FD_CLOEXEC ? DELEGATION_CLOSE_ON_EXEC : 0);
    *result =
        command == F_GETFL ? held->offer.flags : (held->state & DELEGATION_CLOSE_ON_EXEC) != 0;
    return (command == F_GETFL && held->offer.flags >= 0) || command == F_GETFD;
}

/*
 * A loader maps a whole library, and then each segment over it. Where that changes only the
 * protection of pages which nobody can have written, it takes no file.
 */
static bool map_again(const struct offer *offer, const uint64_t a[6], int64_t *result)
{
    uint64_t skipped = a[0] - offer->bytes;
    *result = (int64_t)a[0];
    return offer->kind == OFFER_MAPPING && (a[3] & ~MAP_DENYWRITE) == (MAP_PRIVATE | MAP_FIXED) &&
           skipped < offer->length && a[1] && a[1] <= offer->length - skipped &&
           a[5] == offer->start + skipped && stub_protect_unwritten(offer->end, a[0], a[1], a[2]);
}

static bool serve(struct held *held, long number, const uint64_t a[6], int64_t *result)
{
    const struct offer *offer = &held->offer;
    uint64_t offset = held->state & DELEGATION_OFFSET;
    switch (number) {
    case __NR_read:
        *result = read_at(offer, a[1], a[2], offset);
        return *result >= 0 && move_to(held, offset + *result);
    case __NR_pread64:
        *result = read_at(offer, a[1], a[2], a[3]);
        return *result >= 0 && is_unchanged(held);
    case __NR_lseek:
        *result = (int64_t)(a[1] + (a[2] == SEEK_CUR ? offset : 0));
        return offer->kind == OFFER_BYTES && a[2] <= SEEK_CUR && move_to(held, *result);
    case __NR_fstat:
        return give_status(held, a[1], STAT_BYTES);
    case __NR_newfstatat:
        return names_descriptor(a[1], a[3]) && give_status(held, a[2], STAT_BYTES);
    case __NR_statx:
        return !(a[3] & STATX__RESERVED) && names_descriptor(a[1], a[2]) &&
               give_status(held, a[4], STATX_BYTES);
    case __NR_fcntl:
        return control(held, a[1], a[2], result);
    case __NR_getdents64:
        return list(held, a[1], (uint32_t)a[2], result);
    case __NR_mmap:
        return map_again(offer, a, result);
    default:
        return false;
    }
}

/* One thread copies at a time, so one that has just lost the delegation spoils nobody's bytes. */
static bool write_to_buffer(struct held *held, uint64_t buffer, uint64_t length)
{
    uint64_t used = held->state & DELEGATION_OFFSET;
    if (length > held->offer.length - used ||
        atomic_flag_test_and_set_explicit(&SHARED_AREA->fastpath.write_buffer_lock,
                                          memory_order_acquire))
        return false;
    bool done =
        is_unchanged(held) &&
        !stub_copy(SHARED_AREA->buffers.write_buffer + used, (const void *)buffer, length) &&
        move_to(held, used + length);
    atomic_flag_clear_explicit(&SHARED_AREA->fastpath.write_buffer_lock, memory_order_release);
    return done;
}

static bool take_in(struct held *held, long number, const uint64_t a[6], int64_t *result)
{
    uint64_t taken = held->state & DELEGATION_OFFSET;
    bool is_plain = number == __NR_read || (number == __NR_recvfrom && !a[4] &&
                                            !((uint32_t)a[3] & ~RECEIVE_WITHOUT_WAITING));
    *result = (int64_t)a[2];
    return is_plain && a[2] < held->offer.length - taken && is_user_range(a[1], a[2]) &&
           !stub_copy((void *)a[1], SHARED_AREA->buffers.read_buffer + taken, a[2]) &&
           move_to(held, taken + a[2]);
}

bool stub_poll_delegation(const struct slot *slot, const uint64_t arguments[6])
{
    struct pollfd item;
    struct held held;
    if ((uint32_t)arguments[1] != 1 || !is_user_range(arguments[0], sizeof(item)) ||
        stub_copy(&item, (const void *)arguments[0], sizeof(item)) || !find(slot, item.fd, &held))
        return false;
    item.revents = (short)(item.events & (POLLIN | POLLRDNORM));
    return held.offer.kind == OFFER_READ_BUFFER && item.revents &&
           !(item.events & ~(POLLIN | POLLRDNORM | POLLPRI | POLLRDBAND)) &&
           !stub_copy(&((struct pollfd *)arguments[0])->revents, &item.revents,
                      sizeof(item.revents));
}

bool stub_use_delegation(struct slot *slot, long number, const uint64_t arguments[6],
                         int64_t *result)
{
    struct held held;
    if (!find(slot, (int32_t)arguments[number == __NR_mmap ? 4 : 0], &held))
        return false;
    unsigned kind = held.offer.kind;
    *result = 0;
    if (kind == OFFER_READ_BUFFER)
        return take_in(&held, number, arguments, result);
    if (number == __NR_close)
        return kind != OFFER_WRITE_BUFFER && change(&held, DELEGATION_TURN - 1, DELEGATION_CLOSED);
    if (number != __NR_write)
        return stub_is_current(GENERATION_ALL, held.offer.generation) &&
               serve(&held, number, arguments, result);
    *result = (int64_t)arguments[2];
    return arguments[2] <= GIB && is_user_range(arguments[1], arguments[2]) &&
           (kind == OFFER_SINK ||
            (kind == OFFER_WRITE_BUFFER && write_to_buffer(&held, arguments[1], arguments[2])));
}

uint64_t stub_delegated_scan(const struct slot *slot, int32_t descriptor)
{
    struct held held;
    return find(slot, descriptor, &held) ? held.offer.scan : 0;
}
