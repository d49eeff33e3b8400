/*
 * The host is asked only when the credit from its last answer is spent. That is at most half of
 * what lay above the reserve, so other writers are noticed in time.
 */
#include "reserve.h"

#include "kernel/host.h"
#include "kernel/report.h"

#include <errno.h>

#define RESERVE_BYTES_MAX GIB
#define RESERVE_NAMES_MAX 65536UL
#define RESERVE_SHARE 20 /* a small file system keeps one part in so many */
#define CREDIT_BYTES_MAX (32 * MIB)
#define FILE_SYSTEMS_MAX 64

struct reserve {
    uint64_t device;
    bool measured;
    uint64_t bytes, names;
    uint64_t credit;
};

/* Past the most, file systems share a place and are measured anew in turn. */
static struct reserve *reserve_of(uint64_t device)
{
    static struct reserve reserves[FILE_SYSTEMS_MAX];
    struct reserve *reserve = reserves;
    while (reserve->measured && reserve->device != device &&
           reserve < &reserves[FILE_SYSTEMS_MAX - 1])
        reserve++;
    if (reserve->device != device)
        *reserve = (struct reserve){.device = device};
    return reserve;
}

/* A disk that is nearly full already must still be of use. */
static uint64_t choose(uint64_t total, uint64_t available, uint64_t most)
{
    return MIN(MIN(total / RESERVE_SHARE, most), available / 2);
}

static int renew_credit(struct reserve *reserve, int descriptor, uint64_t wanted,
                        enum reserve_use use)
{
    struct statfs usage;
    /* Some file systems, such as ramfs and many of FUSE's, give no size. */
    if (host_statfs(descriptor, &usage) < 0 || !usage.f_blocks) {
        reserve->credit = CREDIT_BYTES_MAX;
        return 0;
    }
    uint64_t available = usage.f_bavail * usage.f_frsize;
    if (!reserve->measured) {
        reserve->measured = true;
        reserve->bytes = choose(usage.f_blocks * usage.f_frsize, available, RESERVE_BYTES_MAX);
        reserve->names = choose(usage.f_files, usage.f_ffree, RESERVE_NAMES_MAX);
    }
    unsigned divisor = use == RESERVE_FOR_CONTENT ? 1 : 2;
    reserve->credit = 0;
    if (available < reserve->bytes / divisor + wanted) {
        report_limit("disk (the last %lu MiB are left to the host; make room there)",
                     (reserve->bytes + MIB / 2) / MIB);
        return -ENOSPC;
    }
    uint64_t spare = available - MIN(available, reserve->bytes + wanted);
    if (reserve->names) {
        uint64_t spare_names = usage.f_ffree - MIN(usage.f_ffree, reserve->names);
        spare = MIN(spare, MIN(spare_names, CREDIT_BYTES_MAX) * PAGE_BYTES);
    }
    reserve->credit = MIN(spare / 2, CREDIT_BYTES_MAX);
    if (usage.f_ffree >= reserve->names / divisor)
        return 0;
    report_limit("disk (the last %lu inodes are left to the host; make room there)",
                 reserve->names);
    return -ENOSPC;
}

int reserve_check(uint64_t device, int descriptor, uint64_t bytes, enum reserve_use use)
{
    /* A container's storage is for its engine to limit. */
    static int is_container = -1;
    if (is_container < 0)
        is_container = launch_has_option("container");
    if (is_container || !device)
        return 0;
    struct reserve *reserve = reserve_of(device);
    bytes = page_up(bytes);
    if (bytes > reserve->credit)
        return renew_credit(reserve, descriptor, bytes, use);
    reserve->credit -= bytes;
    return 0;
}
