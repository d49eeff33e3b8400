/* The calls that change the memory map. The host judges most arguments, as the stub runs them. */
#include "platform/abi/guest_calls.h"
#include "sentry/kernel/task/task.h"
#include "sentry/syscalls/syscall.h"

#include <sys/syscall.h>

static int64_t call_host(const struct syscall *call, long number)
{
    const uint64_t *a = call->arguments;
    return mm_host_call(task_current()->mm, number, a[0], a[1], a[2], a[3], a[4]);
}

long sys_mmap(const struct syscall *call)
{
    int flags = (int)call->arguments[3];
    uint64_t offset = call->arguments[5];
    if (offset % PAGE_BYTES)
        return -EINVAL;
    SCOPED_FILE *file = flags & MAP_ANONYMOUS ? NULL : descriptor_get((int)call->arguments[4]);
    if (!file && !(flags & MAP_ANONYMOUS))
        return -EBADF;
    return mm_map(call->arguments[0], call->arguments[1], (int)call->arguments[2], flags, file,
                  offset);
}

/* To the guest the stub's range is a hole, so a range that spans it is unmapped on both sides. */
long sys_munmap(const struct syscall *call)
{
    guest_address start = call->arguments[0];
    uint64_t length = call->arguments[1];
    if (!range_meets_stub(start, length))
        return call_host(call, SYS_munmap);
    if (start % PAGE_BYTES || length == 0 || length > USER_ADDRESS_END - start)
        return -EINVAL;
    struct mm *mm = task_current()->mm;
    int64_t result = 0;
    if (start < STUB_BASE)
        result = mm_host_call(mm, SYS_munmap, start, STUB_BASE - start, 0, 0, 0);
    if (result == 0 && start + length > STUB_END)
        result = mm_host_call(mm, SYS_munmap, STUB_END, start + length - STUB_END, 0, 0, 0);
    return result;
}

static int check_protection(struct mm *mm, guest_address start, guest_address end, int protection)
{
    uint64_t new_data = 0;
    for (struct area *area = mm_find(mm, start); area && area->start < end;
         area = mm_next(mm, area)) {
        int gained = protection & ~area->protection;
        if ((gained & PROT_WRITE) && (area->flags & (AREA_SHARED | AREA_MAY_WRITE)) == AREA_SHARED)
            return -EACCES;
        if (mm->deny_write_execute && (protection & PROT_EXEC) &&
            ((protection & PROT_WRITE) || (gained & PROT_EXEC)))
            return -EACCES;
        if ((gained & PROT_WRITE) && !(area->flags & AREA_SHARED))
            new_data += MIN(area->end, end) - MAX(area->start, start);
    }
    return !new_data || mm_has_room(mm, 0, new_data) ? 0 : -ENOMEM;
}

long sys_mprotect(const struct syscall *call)
{
    struct mm *mm = task_current()->mm;
    guest_address start = call->arguments[0];
    guest_address end = start + page_up(call->arguments[1]);
    uint64_t protection = call->arguments[2];
    if (start % PAGE_BYTES || (protection & PROT_GROWSUP))
        return -EINVAL;
    if (call->arguments[1] == 0)
        return 0;
    if (end <= start || range_meets_stub(start, end - start))
        return -ENOMEM;
    if (protection & ~(uint64_t)(GUEST_PROTECTIONS | PROT_SEM | PROT_GROWSDOWN))
        return -EINVAL;
    if (protection & PROT_GROWSDOWN) {
        const struct area *area = mm_find(mm, start);
        if (!area || !(area->flags & AREA_STACK))
            return area && area->start < end ? -EINVAL : -ENOMEM;
        start = area->start;
    }
    protection &= GUEST_PROTECTIONS;
    int error = check_protection(mm, start, end, (int)protection);
    return error ? error : mm_host_call(mm, SYS_mprotect, start, end - start, protection, 0, 0);
}

long sys_mremap(const struct syscall *call)
{
    struct mm *mm = task_current()->mm;
    const uint64_t *a = call->arguments;
    if (a[3] & ~(uint64_t)GUEST_REMAP_FLAGS)
        return -EINVAL;
    if (range_meets_stub(a[0], a[1]))
        return a[0] % PAGE_BYTES ? -EINVAL : -EFAULT;
    if ((a[3] & MREMAP_FIXED) && (range_meets_stub(a[4], a[2]) || a[4] < MM_LOWEST_ADDRESS))
        return -EINVAL;
    const struct area *area = mm_find(mm, a[0]);
    if (area && a[2] > a[1] && a[2] < USER_ADDRESS_END) {
        bool is_data = (area->protection & PROT_WRITE) && !(area->flags & AREA_SHARED);
        if (!mm_has_room(mm, a[2] - a[1], is_data ? a[2] - a[1] : 0))
            return -ENOMEM;
        if ((area->flags & AREA_LOCKED) && mm_admit_locked(mm, page_up(a[2]) - page_up(a[1])) < 0)
            return -EAGAIN;
    }
    return call_host(call, SYS_mremap);
}

long sys_madvise(const struct syscall *call)
{
    struct mm *mm = task_current()->mm;
    guest_address start = call->arguments[0];
    uint64_t length = call->arguments[1];
    int advice = (int)call->arguments[2];
    if (VALUE_IS_AMONG(advice, MADV_DONTNEED, MADV_FREE, MADV_REMOVE, MADV_COLD, MADV_PAGEOUT) &&
        length && start + length > start && mm_locked_bytes(mm, start, start + length))
        return -EINVAL;
    if (advice == MADV_DONTNEED_LOCKED)
        advice = MADV_DONTNEED; /* the host knows of no locks */
    if (!VALUE_IS_AMONG(advice, GUEST_ADVICE))
        return -EINVAL;
    if (range_meets_stub(start, length))
        return start % PAGE_BYTES || (int64_t)length < 0 ? -EINVAL : -ENOMEM;
    return mm_host_call(mm, SYS_madvise, start, length, advice, 0, 0);
}

long sys_brk(const struct syscall *call)
{
    struct mm *mm = task_current()->mm;
    guest_address end = call->arguments[0];
    guest_address old_top = page_up(mm_break_end(mm));
    guest_address top = page_up(end);
    int64_t result = 0;
    if (end < mm_break_start(mm) || end >= USER_ADDRESS_END ||
        (top > old_top && !mm_has_room(mm, top - old_top, top - old_top)) ||
        (top > old_top && mm->lock_future && mm_admit_locked(mm, top - old_top) < 0))
        result = -ENOMEM;
    else if (top > old_top)
        result = mm_host_call(mm, SYS_mmap, old_top, top - old_top, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
    else if (top < old_top)
        result = mm_host_call(mm, SYS_munmap, top, old_top - top, 0, 0, 0);
    if (!result_is_error(result))
        mm->space->shared_area->break_end = end;
    return (long)mm_break_end(mm);
}

long sys_pkey_mprotect(const struct syscall *call)
{
    return (int)call->arguments[3] == -1 ? sys_mprotect(call) : -EINVAL;
}

long sys_pkey_alloc(const struct syscall *call)
{
    return call->arguments[0] || call->arguments[1] > PKEY_ACCESS_MASK ? -EINVAL : -ENOSPC;
}

long sys_pkey_free(UNUSED const struct syscall *call)
{
    return -EINVAL;
}

long sys_get_mempolicy(UNUSED const struct syscall *call)
{
    return -ENOSYS;
}

long sys_set_mempolicy(UNUSED const struct syscall *call)
{
    return -ENOSYS;
}

long sys_mbind(UNUSED const struct syscall *call)
{
    return -ENOSYS;
}
