/* New mappings, and the limits on them. */
#include "areas.h"
#include "kernel/host.h"
#include "kernel/report.h"
#include "platform/abi/guest_calls.h"
#include "sentry/kernel/task/credentials.h"
#include "sentry/kernel/task/task.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/syscall.h>

#define STACK_BYTES_MIN (128 * KIB)
#define STACK_BYTES_MAX GIB
#define STACK_GUARD_BYTES (4 * MIB) /* trampolines live at its foot */

/* What MAP_SHARED_VALIDATE takes from a file that has no flags of its own. */
#define VALID_FLAGS \
    (GUEST_MAP_FLAGS | MAP_DENYWRITE | MAP_EXECUTABLE | MAP_LOCKED | MAP_NONBLOCK | MAP_HUGETLB | \
     MAP_UNINITIALIZED | MAP_HUGE_2MB | MAP_HUGE_1GB)

bool mm_has_room(const struct mm *mm, uint64_t length, uint64_t data_length)
{
    if (!mm->limited)
        return true;
    /* Linux's stack counts only as far as it has grown. */
    uint64_t stack = mm_total_bytes(mm, AREA_STACK, 0);
    uint64_t total = mm_total_bytes(mm, 0, 0) - stack + STACK_BYTES_MIN;
    uint64_t data = mm_total_bytes(mm, 0, PROT_WRITE) -
                    mm_total_bytes(mm, AREA_SHARED, PROT_WRITE) -
                    mm_total_bytes(mm, AREA_STACK, PROT_WRITE);
    return total + length <= caller->limit(RLIMIT_AS) &&
           (!data_length || data + data_length <= caller->limit(RLIMIT_DATA));
}

int mm_admit_locked(struct mm *mm, uint64_t length)
{
    uint64_t limit = caller_is_capable(CAP_IPC_LOCK) ? UINT64_MAX : caller->limit(RLIMIT_MEMLOCK);
    if (limit == 0)
        return -EPERM;
    if (length && (length > limit || mm_total_bytes(mm, AREA_LOCKED, 0) > limit - length))
        return -EAGAIN;
    mm->has_locked = true;
    mm_publish_shortcuts(mm);
    return 0;
}

static int check_place(guest_address address, uint64_t length, int flags)
{
    if (!(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)))
        return 0;
    if (address > USER_ADDRESS_END - length)
        return -ENOMEM;
    if (address % PAGE_BYTES)
        return -EINVAL;
    if (address < MM_LOWEST_ADDRESS)
        return -EPERM;
    if (!range_meets_stub(address, length))
        return 0;
    report_unsupported("a fixed mapping over %#lx-%#lx", STUB_BASE, STUB_END);
    return flags & MAP_FIXED_NOREPLACE ? -EEXIST : -ENOMEM;
}

static int find_source(struct file *file, int protection, int flags, struct mapping_source *source)
{
    bool shared = flags & MAP_SHARED;
    if ((flags & MAP_TYPE) == MAP_SHARED_VALIDATE && (flags & ~VALID_FLAGS))
        return -EOPNOTSUPP;
    if (!file_is_readable(file) || (shared && (protection & PROT_WRITE) && !file_is_writable(file)))
        return -EACCES;
    if (!file->operations->map)
        return -ENODEV;
    if (flags & MAP_GROWSDOWN)
        return -EINVAL;
    bool shared_write = shared && file_is_writable(file);
    int error = file->operations->map(file, shared_write, source);
    source->may_write &= shared_write;
    return error;
}

static bool host_would_allow_writes(int descriptor)
{
    return descriptor < 0 || (host_control(descriptor, F_GETFL, 0) & O_ACCMODE) != O_RDONLY;
}

int64_t mm_map(guest_address address, size_t length, int protection, int flags, struct file *file,
               uint64_t offset)
{
    struct mm *mm = task_current()->mm;
    int type = flags & MAP_TYPE;
    bool shared = type == MAP_SHARED || (file && type == MAP_SHARED_VALIDATE);
    if (length == 0)
        return -EINVAL;
    if (length > USER_ADDRESS_END)
        return -ENOMEM;
    length = page_up(length);
    int error = check_place(address, length, flags);
    if (error)
        return error;
    if (((flags & MAP_LOCKED) || mm->lock_future) && (error = mm_admit_locked(mm, length)))
        return error;
    if (!shared && type != MAP_PRIVATE && (file || type != MAP_DROPPABLE))
        return -EINVAL;
    if (flags & MAP_HUGETLB)
        return file ? -EINVAL : -ENOMEM; /* as with an empty pool */

    struct mapping_source source = {.descriptor = -1, .may_write = true};
    error = file ? find_source(file, protection, flags, &source) : 0;
    if (error)
        return error;
    protection &= GUEST_PROTECTIONS;
    if (mm->deny_write_execute && (protection & PROT_WRITE) && (protection & PROT_EXEC))
        return -EACCES;
    if (!mm_has_room(mm, length, !shared && (protection & PROT_WRITE) ? length : 0))
        return -ENOMEM;
    if (shared && !source.may_write && host_would_allow_writes(source.descriptor)) {
        mm->guards_writes = true;
        mm_publish_shortcuts(mm);
    }

    int host_flags = (flags & GUEST_MAP_FLAGS & ~(MAP_TYPE | MAP_ANONYMOUS)) |
                     (shared ? MAP_SHARED : type) | (flags & MAP_LOCKED ? MAP_POPULATE : 0);
    struct batch batch;
    batch_begin(&batch);
    if (source.descriptor < 0) {
        batch_add(&batch, SYS_mmap, address, length, protection, host_flags | MAP_ANONYMOUS, -1, 0);
    } else {
        batch_lend(&batch, 0, source.descriptor);
        batch_add(&batch, SYS_mmap, address, length, protection, host_flags, 0, offset);
    }
    const struct loan loans[LENT_DESCRIPTORS] = {{file, source.may_write}};
    int64_t result = mm_run(mm, &batch, loans);
    if (!result_is_error(result) && (!source.may_write || (flags & MAP_LOCKED)))
        mm_change_flags(mm, result, result + length, flags & MAP_LOCKED ? AREA_LOCKED : 0,
                        source.may_write ? 0 : AREA_MAY_WRITE);
    return result;
}

uint64_t mm_stack_bytes(uint64_t limit)
{
    /* The host puts its own mappings from the vDSO down. */
    uint64_t room = template_facts.stack_top - template_facts.vdso - STACK_GUARD_BYTES;
    room = MIN(room, STACK_BYTES_MAX);
    limit = MIN(limit, room);
    return page_down(MAX(limit, STACK_BYTES_MIN));
}

void mm_grow_stack(struct mm *mm, uint64_t limit)
{
    guest_address bottom = mm->stack_top - mm_stack_bytes(limit);
    const struct area *lowest = mm_find(mm, bottom);
    if (!lowest || lowest->start <= bottom || !(lowest->flags & AREA_STACK))
        return;
    uint64_t length = lowest->start - bottom;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK | MAP_FIXED_NOREPLACE;
    if (!result_is_error(mm_host_call(mm, SYS_mmap, bottom, length, lowest->protection, flags, -1)))
        mm_change_flags(mm, bottom, bottom + length, AREA_STACK, 0);
}
