/*
 * Shared memory segments.
 *
 * A segment's bytes are a file in memory, made at the first attach. Guests map them through one of
 * two views, a writable and a read-only one, to which only mappings hold references. So fork, exit,
 * exec and munmap need know nothing of segments, and a removed one goes with its last view. The
 * kernel hears of an munmap late: counting the attachments brings it up to date.
 */
#include "ipc_object.h"
#include "kernel/node.h"
#include "kernel/vfs.h"
#include "sentry/kernel/task/task.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#define BLOCK_BYTES 512

struct segment {
    struct ipc_object object;
    uint64_t size;
    struct file *contents;
    struct file *views[2]; /* by whether they can write; no reference is held */
    time_t attach_time, detach_time;
    pid_t creator, last_pid;
};

static struct ipc_table table;

static int create_segment(uint64_t size, int flags, struct ipc_object **object)
{
    if (size == 0 || size > INT64_MAX - PAGE_BYTES)
        return -EINVAL;
    if (flags & SHM_HUGETLB)
        return -ENOMEM; /* as with an empty pool of huge pages */
    struct segment *segment = ipc_allocate(sizeof(*segment));
    if (!segment)
        return -ENOMEM;
    segment->size = size;
    segment->creator = caller->pid();
    *object = &segment->object;
    return 0;
}

static uint64_t segment_size(const struct ipc_object *object)
{
    return ((const struct segment *)object)->size;
}

static void free_if_unwanted(struct segment *segment)
{
    if (!(segment->object.permissions.mode & SHM_DEST) || segment->views[0] || segment->views[1])
        return;
    ipc_forget(&segment_kind, &segment->object);
    file_put(segment->contents);
    ipc_free(segment);
}

static void remove_segment(struct ipc_object *object)
{
    object->permissions.mode |= SHM_DEST;
    object->permissions.__key = IPC_PRIVATE;
    free_if_unwanted((struct segment *)object);
}

const struct ipc_kind segment_kind = {&table, SEGMENTS_MAX, create_segment, segment_size,
                                      remove_segment};

int segment_get(key_t key, size_t size, int flags)
{
    return ipc_get(&segment_kind, key, size, flags);
}

static int view_map(struct file *view, bool shared_write, struct mapping_source *source)
{
    struct file *contents = ((struct segment *)view->object)->contents;
    return contents->operations->map(contents, shared_write, source);
}

static void view_release(struct file *view)
{
    struct segment *segment = view->object;
    segment->views[file_is_writable(view)] = NULL;
    segment->detach_time = ipc_now();
    free_if_unwanted(segment);
}

static const struct file_operations view_operations = {
    .kind = "/SYSV",
    .map = view_map,
    .release = view_release,
};

static int make_contents(struct segment *segment)
{
    SCOPED_FILE *file = NULL;
    int error = vfs_create_memory_file("SYSV", 0, &file);
    if (!error)
        error = file->operations->truncate(file, page_up(segment->size));
    if (!error)
        segment->contents = file_get(file);
    return error ? -ENOMEM : 0;
}

static int open_view(struct segment *segment, bool writable, struct file **view)
{
    if (segment->views[writable]) {
        *view = file_get(segment->views[writable]);
        return 0;
    }
    int error = segment->contents ? 0 : make_contents(segment);
    if (!error)
        error = file_create_anonymous(&view_operations, segment, writable ? O_RDWR : O_RDONLY,
                                      S_IFREG | IPC_MODE_BITS, segment->object.id, view);
    if (!error)
        segment->views[writable] = *view;
    return error;
}

/* Counts the attachments of the segment at this index. If it was removed, it may now be gone. */
static size_t count_attachments(int index)
{
    size_t count = 0;
    for (int writable = 0; writable < 2; writable++) {
        const struct segment *segment = ipc_at(&segment_kind, index);
        if (segment && segment->views[writable]) {
            SCOPED_FILE *view = file_get(segment->views[writable]);
            count += mm_count_mappings(view, AREA_SHARED);
        }
    }
    return count;
}

int64_t segment_attach(int id, guest_address address, int flags)
{
    if ((address % PAGE_BYTES && !(flags & SHM_RND)) ||
        ((flags & SHM_REMAP) && !page_down(address)))
        return -EINVAL;
    count_attachments(id);
    struct segment *segment = ipc_find(&segment_kind, id);
    if (!segment)
        return -EINVAL;
    bool writable = !(flags & SHM_RDONLY);
    if (!ipc_permits(&segment->object, IPC_MAY_READ | (writable ? IPC_MAY_WRITE : 0) |
                                           (flags & SHM_EXEC ? IPC_MAY_EXECUTE : 0)))
        return -EACCES;

    SCOPED_FILE *view = NULL;
    int error = open_view(segment, writable, &view);
    if (error)
        return error;
    int protection = PROT_READ | (writable ? PROT_WRITE : 0) | (flags & SHM_EXEC ? PROT_EXEC : 0);
    int placement = flags & SHM_REMAP ? MAP_FIXED : MAP_FIXED_NOREPLACE;
    int64_t result = mm_map(page_down(address), page_up(segment->size), protection,
                            MAP_SHARED | (address ? placement : 0), view, 0);
    if (result < 0)
        return result == -EEXIST ? -EINVAL : result;
    segment->attach_time = ipc_now();
    segment->last_pid = caller->pid();
    return result;
}

/* The first piece, at or after from, of an attachment at base. view may be NULL for any. */
static struct area *find_piece(struct mm *mm, guest_address base, guest_address from,
                               const struct file *view)
{
    mm_catch_up(mm);
    for (struct area *area = mm_find(mm, from); area; area = mm_next(mm, area)) {
        if (area->file && area->file->operations == &view_operations &&
            (!view || area->file == view) && area->start >= from &&
            area->start - base == area->offset)
            return area;
    }
    return NULL;
}

int segment_detach(guest_address address)
{
    struct mm *mm = task_current()->mm;
    struct area *area = address % PAGE_BYTES ? NULL : find_piece(mm, address, address, NULL);
    if (!area)
        return -EINVAL;
    SCOPED_FILE *view = file_get(area->file);
    struct segment *segment = view->object;
    while (area) {
        guest_address end = area->end;
        int64_t error = mm_host_call(mm, SYS_munmap, area->start, end - area->start, 0, 0, 0);
        if (error < 0)
            return error;
        area = find_piece(mm, address, end, view);
    }
    segment->detach_time = ipc_now();
    segment->last_pid = caller->pid();
    return 0;
}

static uint64_t resident_bytes(const struct segment *segment)
{
    struct statx status;
    if (!segment->contents || file_stat(segment->contents, &status) < 0)
        return 0;
    return status.stx_blocks * BLOCK_BYTES;
}

static int write_limits(guest_address to)
{
    struct shminfo info = {.shmmax = SEGMENT_BYTES_MAX,
                           .shmmin = 1,
                           .shmmni = SEGMENTS_MAX,
                           .shmseg = SEGMENTS_MAX,
                           .shmall = SEGMENT_PAGES_MAX};
    return ipc_write_info(&segment_kind, to, &info, sizeof(info));
}

static int write_usage(guest_address to)
{
    struct shm_info info = {0};
    for (int i = 0; i < table.end; i++) {
        count_attachments(i);
        const struct segment *segment = ipc_at(&segment_kind, i);
        if (segment) {
            info.used_ids++;
            info.shm_tot += page_up(segment->size) / PAGE_BYTES;
            info.shm_rss += resident_bytes(segment) / PAGE_BYTES;
        }
    }
    return ipc_write_info(&segment_kind, to, &info, sizeof(info));
}

static int write_status(int number, enum ipc_lookup lookup, size_t attachments, guest_address to)
{
    struct ipc_object *object = NULL;
    int result = ipc_find_for_status(&segment_kind, number, lookup, &object);
    if (result < 0)
        return result;
    const struct segment *segment = (struct segment *)object;
    struct shmid_ds status = {.shm_perm = object->permissions,
                              .shm_segsz = segment->size,
                              .shm_atime = segment->attach_time,
                              .shm_dtime = segment->detach_time,
                              .shm_ctime = object->change_time,
                              .shm_cpid = segment->creator,
                              .shm_lpid = segment->last_pid,
                              .shm_nattch = attachments};
    return guest_write(to, &status, sizeof(status)) < 0 ? -EFAULT : result;
}

static int set_status(int id, guest_address from)
{
    struct shmid_ds status;
    if (guest_read(&status, from, sizeof(status)) < 0)
        return -EFAULT;
    return ipc_set_permissions(ipc_find(&segment_kind, id), &status.shm_perm);
}

/* Only the flag: whether pages go to swap is the host's decision. */
static int set_locked(int id, bool locked)
{
    struct segment *segment = ipc_find(&segment_kind, id);
    if (!segment)
        return -EINVAL;
    if (!ipc_caller_owns(&segment->object, CAP_IPC_LOCK))
        return -EPERM;
    uint64_t limit = caller->limit(RLIMIT_MEMLOCK);
    if (locked && segment->size > limit &&
        !credentials_capable(caller->credentials(), CAP_IPC_LOCK))
        return limit ? -ENOMEM : -EPERM;
    mode_t *mode = &segment->object.permissions.mode;
    *mode = locked ? *mode | SHM_LOCKED : *mode & ~SHM_LOCKED;
    return 0;
}

int segment_control(int id, int command, guest_address argument)
{
    if (id < 0)
        return -EINVAL;
    size_t attachments = count_attachments(id);
    switch (command) {
    case IPC_INFO:
        return write_limits(argument);
    case SHM_INFO:
        return write_usage(argument);
    case IPC_STAT:
        return write_status(id, IPC_BY_ID, attachments, argument);
    case SHM_STAT:
        return write_status(id, IPC_BY_INDEX, attachments, argument);
    case SHM_STAT_ANY:
        return write_status(id, IPC_BY_INDEX_UNCHECKED, attachments, argument);
    case IPC_SET:
        return set_status(id, argument);
    case IPC_RMID:
        return ipc_remove(&segment_kind, id);
    case SHM_LOCK:
    case SHM_UNLOCK:
        return set_locked(id, command == SHM_LOCK);
    default:
        return -EINVAL;
    }
}

void segment_show_all(struct text *text)
{
    text_printf(text, "%10s %10s %5s %21s %5s %5s %6s %5s %5s %5s %5s %10s %10s %10s %21s %21s\n",
                "key", "shmid", "perms", "size", "cpid", "lpid", "nattch", "uid", "gid", "cuid",
                "cgid", "atime", "dtime", "ctime", "rss", "swap");
    for (int i = 0; i < table.end; i++) {
        size_t attachments = count_attachments(i);
        const struct segment *segment = ipc_at(&segment_kind, i);
        if (!segment)
            continue;
        const struct ipc_perm *owner = &segment->object.permissions;
        text_printf(text, "%10d %10d  %4o %21lu %5d %5d  %5zu %5u %5u %5u %5u ", owner->__key,
                    segment->object.id, owner->mode, segment->size, segment->creator,
                    segment->last_pid, attachments, owner->uid, owner->gid, owner->cuid,
                    owner->cgid);
        text_printf(text, "%10ld %10ld %10ld %21lu %21d\n", segment->attach_time,
                    segment->detach_time, segment->object.change_time, resident_bytes(segment), 0);
    }
}
