/* The calls about pages that are mapped already: syncing, locking and barriers. */
#include "kernel/file_calls.h"
#include "platform/abi/guest_calls.h"
#include "sentry/kernel/task/task.h"
#include "sentry/syscalls/syscall.h"
#include "wire/launch.h"

#include <linux/membarrier.h>
#include <string.h>
#include <sys/syscall.h>

#define BARRIERS (MEMBARRIER_CMD_PRIVATE_EXPEDITED | MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE)
#define REGISTRATIONS (BARRIERS << 1)

long sys_msync(const struct syscall *call)
{
    struct mm *mm = task_current()->mm;
    guest_address start = call->arguments[0];
    uint64_t length = page_up(call->arguments[1]);
    int flags = (int)call->arguments[2];
    if (start % PAGE_BYTES || (flags & ~(MS_ASYNC | MS_INVALIDATE | MS_SYNC)) ||
        ((flags & MS_ASYNC) && (flags & MS_SYNC)))
        return -EINVAL;
    if (start + length < start)
        return -ENOMEM;
    for (guest_address at = start; at < start + length;) {
        const struct area *area = mm_find(mm, at);
        if (!area || area->start >= start + length)
            break;
        if ((flags & MS_INVALIDATE) && (area->flags & AREA_LOCKED))
            return -EBUSY;
        at = area->end;
        if (!(flags & MS_SYNC) || !area->file || !(area->flags & AREA_MAY_WRITE))
            continue;
        SCOPED_FILE *file = file_get(area->file);
        int error = file_sync(file);
        if (error && error != -EINVAL)
            return error;
    }
    return mm_covers(mm, start, length, 0) ? 0 : -ENOMEM;
}

/* Linux too says yes for a file that the caller may not write, rather than tell of its cache. */
static void find_resident(guest_address start, size_t count, unsigned char *resident)
{
    struct mm *mm = task_current()->mm;
    int64_t bits[8] = {0};
    task_query_residency(start, bits);
    for (size_t i = 0; i < count; i++) {
        const struct area *area = mm_find(mm, start + i * PAGE_BYTES);
        resident[i] = (area && area->file) || ((uint64_t)bits[i / 64] >> i % 64 & 1);
    }
}

long sys_mincore(const struct syscall *call)
{
    guest_address start = call->arguments[0];
    if (start % PAGE_BYTES)
        return -EINVAL;
    if (!mm_covers(task_current()->mm, start, call->arguments[1], 0))
        return -ENOMEM;
    size_t pages = page_up(call->arguments[1]) / PAGE_BYTES;
    for (size_t done = 0; done < pages && !task_current()->process->exiting;
         done += RESIDENCY_PAGES) {
        unsigned char resident[RESIDENCY_PAGES];
        size_t count = MIN(pages - done, RESIDENCY_PAGES);
        find_resident(start + done * PAGE_BYTES, count, resident);
        if (guest_write(call->arguments[2] + done, resident, count) < 0)
            return -EFAULT;
    }
    return 0;
}

static int admit_range(struct mm *mm, uint64_t length, guest_address start, guest_address end)
{
    int error = mm_admit_locked(mm, length - MIN(length, mm_locked_bytes(mm, start, end)));
    return error == -EAGAIN ? -ENOMEM : error;
}

static long set_locked(guest_address address, uint64_t size, bool locked, bool populate)
{
    struct mm *mm = task_current()->mm;
    guest_address start = page_down(address);
    guest_address end = page_up(address + size);
    if (end < start)
        return -EINVAL;
    int error = locked ? admit_range(mm, end - start, start, end) : 0;
    if (error || !mm_covers(mm, start, end - start, 0))
        return error ? error : -ENOMEM;
    mm_change_flags(mm, start, end, locked ? AREA_LOCKED : 0, AREA_LOCKED);
    if (!populate)
        return 0;
    return mm_host_call(mm, SYS_madvise, start, end - start, MADV_POPULATE_READ, 0, 0) < 0 ? -ENOMEM
                                                                                           : 0;
}

long sys_mlock(const struct syscall *call)
{
    return set_locked(call->arguments[0], call->arguments[1], true, true);
}

long sys_mlock2(const struct syscall *call)
{
    unsigned flags = call->arguments[2];
    return flags & ~MLOCK_ONFAULT
               ? -EINVAL
               : set_locked(call->arguments[0], call->arguments[1], true, !flags);
}

long sys_munlock(const struct syscall *call)
{
    return set_locked(call->arguments[0], call->arguments[1], false, false);
}

long sys_mlockall(const struct syscall *call)
{
    struct mm *mm = task_current()->mm;
    int flags = (int)call->arguments[0];
    if (!(flags & (MCL_CURRENT | MCL_FUTURE)) ||
        (flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)))
        return -EINVAL;
    uint64_t total = mm_total_bytes(mm, 0, 0) - mm_total_bytes(mm, AREA_STACK, 0);
    int error = admit_range(mm, flags & MCL_CURRENT ? total : 0, 0, USER_ADDRESS_END);
    if (error)
        return error;
    mm->lock_future = flags & MCL_FUTURE;
    if (flags & MCL_CURRENT)
        mm_change_flags(mm, 0, USER_ADDRESS_END, AREA_LOCKED, 0);
    return 0;
}

long sys_munlockall(UNUSED const struct syscall *call)
{
    struct mm *mm = task_current()->mm;
    mm_change_flags(mm, 0, USER_ADDRESS_END, 0, AREA_LOCKED);
    mm->has_locked = mm->lock_future = false;
    mm_publish_shortcuts(mm);
    return 0;
}

/* To take a present page away, the host interrupts every CPU that is running the address space. */
static long interrupt_other_threads(struct mm *mm)
{
    struct batch batch;
    batch_begin(&batch);
    batch_add(&batch, STEP_ZERO, STUB_BARRIER_PAGE, 1, 0, 0, 0, 0);
    batch_add(&batch, SYS_madvise, STUB_BARRIER_PAGE, PAGE_BYTES, MADV_DONTNEED, 0, 0, 0);
    return mm->users > 1 ? mm_run(mm, &batch, NULL) : 0;
}

long sys_membarrier(const struct syscall *call)
{
    struct mm *mm = task_current()->mm;
    unsigned command = call->arguments[0];
    if ((unsigned)call->arguments[1] || (command & (command - 1)) ||
        (command & ~(BARRIERS | REGISTRATIONS)))
        return -EINVAL;
    if (command == MEMBARRIER_CMD_QUERY)
        return BARRIERS | REGISTRATIONS;
    if (command & BARRIERS)
        return mm->membarrier_registrations & command ? interrupt_other_threads(mm) : -EPERM;
    mm->membarrier_registrations |= command >> 1;
    return 0;
}
