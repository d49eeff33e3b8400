/*
 * The stub gets only what its own task has just been allowed to see. It may keep the answer to a
 * lookup, and it gets a lease on a file that it has opened for reading, or on /dev/null. Both lapse
 * when any file changes, or with the epoch in which the host's files are trusted.
 */
#include "ahead.h"

#include "paths.h"
#include "report.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Of a larger file the start is sent, which is what a loader or a search for a type reads. */
#define LARGE_FILE_START_BYTES KIB

_Static_assert(sizeof(struct stat) == STAT_BYTES && sizeof(struct statx) == STATX_BYTES, "sizes");

static struct published *published;

void ahead_start(struct published *table)
{
    published = table;
}

static uint64_t generation(enum generation kind)
{
    return vfs_changes + vfs_epoch + outside_events +
           (kind == GENERATION_ALL ? vfs_content_changes : 0);
}

void ahead_publish(void)
{
    static int64_t epoch_end;
    for (int kind = 0; kind < GENERATION_COUNT; kind++) {
        if (published->generations[kind] != generation(kind))
            published->generations[kind] = generation(kind);
    }
    if (epoch_end == vfs_epoch_end)
        return;
    epoch_end = vfs_epoch_end;
    int64_t microseconds = (epoch_end - clock_monotonic()) / 1000;
    published->fresh_until = cpu_ticks() + microseconds * published->ticks_per_microsecond;
}

static struct lease *lease_of(struct descriptor_claim *claim)
{
    return &CONTAINER_OF(claim, struct task, lease)->thread->slot->lease;
}

static bool lease_is_closed(struct descriptor_claim *claim)
{
    return lease_of(claim)->state & LEASE_CLOSED;
}

static bool settle_lease(struct descriptor_claim *claim, struct file *file)
{
    uint64_t state = atomic_exchange(&lease_of(claim)->state, 0);
    if (!file->operations->is_sink)
        file->offset = (int64_t)(state & LEASE_OFFSET);
    return state & LEASE_CLOSED;
}

/* Nobody else may be able to tell when it is read or closed. */
static bool can_be_leased(const struct file *file)
{
    const struct node *node = file->node;
    bool is_private_reader = file->operations->peek && file->references == 1 && !node->writers &&
                             (file->flags & (O_ACCMODE | O_PATH | O_DIRECT)) == O_RDONLY;
    bool is_sink = file->operations->is_sink && file_is_writable(file);
    return (is_private_reader || is_sink) && file->dentry && !file->dentry->deleted &&
           (uint64_t)file->offset <= LEASE_OFFSET && !node->locks && list_is_empty(&node->leases) &&
           list_is_empty(&node->watchers) && list_is_empty(&file->dentry->parent->node->watchers);
}

static void send_start_of_file(struct slot *slot, struct file *file)
{
    struct lease *lease = &slot->lease;
    struct statx status;
    if (dentry_stat(file->dentry, &status) < 0)
        return;
    struct stat converted = stat_from_statx(&status);
    memcpy(lease->statx, &status, sizeof(status));
    memcpy(lease->stat, &converted, sizeof(converted));
    lease->has_status = true;

    size_t wanted = status.stx_size < LEASE_BYTES ? status.stx_size + 1 : LARGE_FILE_START_BYTES;
    ssize_t count = file->operations->peek(file, slot->leased_bytes, wanted);
    lease->length = MAX(count, 0);
    if (count >= 0 && (size_t)count < wanted)
        lease->end = count;
}

static guest_address view_address(const struct task *task)
{
    return STUB_VIEWS + (guest_address)task->thread->index * STUB_VIEW_BYTES;
}

static bool has_view(const struct task *task, const struct file *file)
{
    return file->view_name && file->view_name == task->view.name &&
           file->view_writer_opens == file->node->writer_opens;
}

/* A large read through the slot copies twice. From the second one on, the stub copies once. */
static void map_view(struct task *task, struct file *file, uint64_t offset)
{
    static uint64_t last_name;
    if (!file->view_name || file->view_writer_opens != file->node->writer_opens) {
        file->view_name = ++last_name;
        file->view_writer_opens = file->node->writer_opens;
        return;
    }
    struct view view = {file->view_name, offset - offset % STUB_VIEW_BYTES};
    struct mapping_source source;
    if ((has_view(task, file) && task->view.start == view.start) ||
        task->thread->index >= STUB_VIEW_COUNT || file->operations->map(file, false, &source) < 0)
        return;
    SCOPED_FILE *held = file_get(file);
    struct batch batch;
    batch_begin(&batch);
    batch_lend(&batch, 0, source.descriptor);
    batch_add(&batch, SYS_mmap, view_address(task), STUB_VIEW_BYTES, PROT_READ,
              MAP_PRIVATE | MAP_FIXED, 0, view.start);
    descriptor_claim_end(&task->lease);
    task->view = result_is_error(mm_run(task->mm, &batch, NULL)) ? (struct view){0} : view;
}

static void note_large_read(struct task *task, const struct syscall *call)
{
    struct file *file = descriptor_table_peek(task->descriptors, (int)call->arguments[0], NULL);
    if (!file || !file->operations->peek || !can_be_leased(file))
        return;
    uint64_t next = call->number == SYS_read ? (uint64_t)file->offset : call->arguments[3];
    if (next < (uint64_t)file->node->attributes.size)
        map_view(task, file, next);
}

static void grant_lease(struct task *task, int descriptor, bool is_new, bool fell_short)
{
    struct file *file = descriptor_table_peek(task->descriptors, descriptor, NULL);
    if (!file || !can_be_leased(file))
        return;
    descriptor_claim_end(&task->lease);
    struct slot *slot = task->thread->slot;
    struct lease *lease = &slot->lease;
    lease->descriptor = descriptor;
    lease->start = lease->length = 0;
    lease->bytes = thread_address_of(task->thread, slot->leased_bytes);
    uint64_t size = file->node->attributes.size;
    if (!is_new && has_view(task, file) && size > task->view.start) {
        lease->start = task->view.start;
        lease->length = MIN(size - task->view.start, STUB_VIEW_BYTES);
        lease->bytes = view_address(task);
    }
    bool is_at_end = fell_short && file->offset == file->node->attributes.size;
    lease->end = is_at_end ? (uint64_t)file->offset : UINT64_MAX;
    lease->has_status = false;
    lease->is_sink = file->operations->is_sink;
    if (is_new && !lease->is_sink)
        send_start_of_file(slot, file);
    lease->generation = generation(GENERATION_ALL);
    atomic_store_explicit(&lease->state, LEASE_HELD | file->offset, memory_order_release);
    task->lease.is_closed = lease_is_closed;
    task->lease.settle = settle_lease;
    descriptor_claim_begin(&task->lease, descriptor);
}

/* A new lock or watch would see a late close. */
static bool could_see_closes(const struct syscall *call)
{
    int command = (int)call->arguments[1];
    return call->number == SYS_inotify_add_watch ||
           (call->number == SYS_fcntl && command > F_SETFL && command != F_DUPFD_CLOEXEC);
}

void ahead_begin_call(struct task *task, const struct syscall *call)
{
    task->unrepeatable_before = vfs_unrepeatable;
    if (could_see_closes(call))
        descriptor_claims_end_all();
    else if (task->lease.table && lease_is_closed(&task->lease))
        descriptor_claim_end(&task->lease);
}

static void allow_keeping(struct task *task, bool allowed)
{
    struct keeping *keeping = &task->thread->slot->keeping;
    keeping->allowed = allowed && task->unrepeatable_before == vfs_unrepeatable;
    for (int kind = 0; kind < GENERATION_COUNT; kind++)
        keeping->generations[kind] = generation(kind);
}

void ahead_end_call(struct task *task, const struct syscall *call, long result)
{
    if (!published->shortcuts)
        return;
    bool is_missing = result == -ENOENT || result == -ENOTDIR;
    switch (call->number) {
    case SYS_open:
    case SYS_openat:
        allow_keeping(task, is_missing);
        if (result >= 0)
            grant_lease(task, (int)result, true, false);
        break;
    case SYS_read:
    case SYS_pread64:
    case SYS_write:
        if (call->number != SYS_write && result >= (long)LEASE_BYTES)
            note_large_read(task, call);
        /* The next call is likely more of the same, a read that finds the end, or the close. */
        if (result >= 0)
            grant_lease(task, (int)call->arguments[0], false,
                        call->number == SYS_read && (uint64_t)result < call->arguments[2]);
        break;
    case SYS_stat:
    case SYS_lstat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_access:
    case SYS_faccessat:
    case SYS_faccessat2:
    case SYS_readlink:
    case SYS_readlinkat:
        allow_keeping(task, result >= 0 || is_missing || result == -EINVAL);
        break;
    default:
        break;
    }
}
