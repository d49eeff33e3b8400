/*
 * Which calls are followed by what. The stub gets only what its own task has just been allowed to
 * see: an answer to cache, a delegation, or a prefetch. All lapse when any file changes, or with
 * the epoch in which the host's files are trusted.
 */
#include "fastpath.h"

#include "delegation.h"
#include "sentry/syscalls/file/paths.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* With any other flag an open may write, or may fail for some of the files. */
#define PREFETCH_OPEN_FLAGS (O_CLOEXEC | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK | OPEN_LARGE_FILE)

static struct published *published;

void fastpath_start(struct published *table)
{
    published = table;
}

void fastpath_publish(struct task *task)
{
    static int64_t epoch_end;
    delegation_publish(task);
    for (int kind = 0; kind < GENERATION_COUNT; kind++) {
        if (published->generations[kind] != delegation_generation(kind))
            published->generations[kind] = delegation_generation(kind);
    }
    if (epoch_end == vfs_epoch_end)
        return;
    epoch_end = vfs_epoch_end;
    int64_t microseconds = (epoch_end - clock_monotonic()) / 1000;
    published->fresh_until = cpu_ticks() + microseconds * published->ticks_per_microsecond;
}

/* A lock or a watch may come to cover a delegated file, or another process's limit may fall. */
static bool outdates_delegations(const struct syscall *call)
{
    int command = (int)call->arguments[1];
    switch (call->number) {
    case SYS_fcntl:
        return command > F_SETFL && command != F_DUPFD_CLOEXEC;
    case SYS_prlimit64:
        return call->arguments[0] && call->arguments[2];
    case SYS_flock:
    case SYS_inotify_add_watch:
    case SYS_rename:
    case SYS_renameat:
    case SYS_renameat2:
        return true;
    default:
        return false;
    }
}

/* After these the program may well open the next file, under a number that it has closed. */
static bool is_part_of_scan(long number)
{
    return number == SYS_openat || number == SYS_open || number == SYS_getdents64 ||
           number == SYS_write;
}

void fastpath_begin_call(struct task *task, const struct syscall *call)
{
    task->unrepeatable_before = vfs_unrepeatable;
    task->scan_lookups_before = scan_lookups;
    if (outdates_delegations(call)) {
        descriptor_claims_end_all();
        prefetches_close_all();
    } else if (!is_part_of_scan(call->number)) {
        descriptor_claims_end_closed(task->descriptors);
    }
}

static void allow_caching(struct task *task, bool allowed)
{
    struct cache_hint *cache_hint = &task->thread->slot->cache_hint;
    cache_hint->allowed = allowed && task->unrepeatable_before == vfs_unrepeatable;
    for (int kind = 0; kind < GENERATION_COUNT; kind++)
        cache_hint->generations[kind] = delegation_generation(kind);
}

static void follow_scan(struct task *task, int directory, guest_address address, int open_flags)
{
    char path[PATH_MAX];
    if (task->scan_lookups_before != scan_lookups && path_read(path, address) == 0)
        prefetch_send(task, directory, path, open_flags);
}

/* libc's opendir has flags of its own, and is always followed by a listing. */
static void begin_scan(struct task *task, int descriptor, int directory, guest_address address)
{
    char path[PATH_MAX];
    SCOPED_FILE *file = descriptor_get(descriptor);
    if (file && file->dentry && dentry_is_unobserved(file->dentry) && file_list_ahead(file) &&
        path_read(path, address) == 0)
        prefetch_send_first(task, descriptor, directory, path);
}

static void after_open(struct task *task, int directory, const uint64_t *rest, long result)
{
    allow_caching(task, result == -ENOENT || result == -ENOTDIR);
    int flags = (int)rest[1];
    if (result >= 0 && !(flags & ~PREFETCH_OPEN_FLAGS))
        follow_scan(task, directory, rest[0], flags);
    if (result >= 0 && (flags & ~PREFETCH_OPEN_FLAGS) == O_DIRECTORY && flags & O_NONBLOCK)
        begin_scan(task, (int)result, directory, rest[0]);
    if (directory >= 0)
        delegation_after_use(task, directory);
    if (result >= 0)
        delegation_after_open(task, (int)result);
}

static void after_lookup(struct task *task, long result)
{
    allow_caching(task,
                  result >= 0 || result == -ENOENT || result == -ENOTDIR || result == -EINVAL);
}

static void after_stat(struct task *task, int directory, guest_address path, long result)
{
    after_lookup(task, result);
    if (result == 0)
        follow_scan(task, directory, path, -1);
    if (directory >= 0)
        delegation_after_use(task, directory);
}

/* The next call is likely more of the same, a read that finds the end, or the close. */
static void after_success(struct task *task, const struct syscall *call, long result)
{
    const uint64_t *a = call->arguments;
    int descriptor = (int)a[0];
    bool is_full = result > 0 && (uint64_t)result == a[2];
    switch (call->number) {
    case SYS_read:
        if (!is_full || !delegation_after_receive(task, descriptor, result))
            delegation_after_read(task, descriptor, -1, result, a[2]);
        break;
    case SYS_pread64:
        delegation_after_read(task, descriptor, (int64_t)a[3], result, a[2]);
        break;
    case SYS_recvfrom:
        if (is_full && !(a[3] & MSG_PEEK))
            delegation_after_receive(task, descriptor, result);
        break;
    case SYS_write:
        delegation_after_write(task, descriptor);
        break;
    case SYS_getdents64:
        delegation_after_use(task, descriptor);
        break;
    case SYS_fcntl:
        if ((int)a[1] == F_DUPFD || (int)a[1] == F_DUPFD_CLOEXEC) {
            delegation_after_use(task, descriptor);
            delegation_after_use(task, (int)result);
        }
        break;
    case SYS_mmap:
        if (!(a[3] & MAP_ANONYMOUS))
            delegation_after_map(task, (int)a[4], result, a[1]);
        break;
    default:
        break;
    }
}

void fastpath_end_call(struct task *task, const struct syscall *call, long result)
{
    const uint64_t *a = call->arguments;
    if (!published->shortcuts)
        return;
    switch (call->number) {
    case SYS_open:
        after_open(task, AT_FDCWD, a, result);
        break;
    case SYS_openat:
        after_open(task, (int)a[0], a + 1, result);
        break;
    case SYS_stat:
    case SYS_lstat:
        after_stat(task, AT_FDCWD, a[0], result);
        break;
    case SYS_newfstatat:
    case SYS_statx:
        after_stat(task, (int)a[0], a[1], result);
        break;
    case SYS_access:
    case SYS_faccessat:
    case SYS_faccessat2:
    case SYS_readlink:
    case SYS_readlinkat:
        after_lookup(task, result);
        break;
    default:
        if (result >= 0)
            after_success(task, call, result);
    }
}
