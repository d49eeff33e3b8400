#include "host_call.h"

#include "kernel/report.h"
#include "platform/abi/slot.h"
#include "platform/confine/confine.h"

#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <time.h>

#define EXPECTED_DESCRIPTORS 2048
#define KEPT_DESCRIPTORS_MAX 64

static int polling_epoll = -1;
static size_t descriptor_limit = EXPECTED_DESCRIPTORS;
static bool descriptors_are_scarce;
static int file_events = -EBADF;
static int random_device = -EBADF;

void host_open_random(void)
{
    if (random_device < 0)
        random_device = HOST(openat, AT_FDCWD, "/dev/urandom", O_RDONLY | O_CLOEXEC);
}

void host_start(void)
{
    file_events = HOST(inotify_init1, IN_CLOEXEC | IN_NONBLOCK);
    polling_epoll = HOST(epoll_create1, EPOLL_CLOEXEC);
    host_limits_learn();
    if (polling_epoll < 0)
        report_fatal("the host has no descriptors to spare; close some programs and try again");
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        descriptor_limit = files.rlim_cur;
    /* Once there are threads, each growth of the descriptor table waits out an RCU grace period. */
    host_close(host_control(polling_epoll, F_DUPFD_CLOEXEC,
                            MIN(descriptor_limit, EXPECTED_DESCRIPTORS) - 1));
}

size_t host_descriptor_limit(void)
{
    return descriptor_limit;
}

/* The host gives out the lowest free number, so the highest few can be kept from guests' files. */
static int first_kept_descriptor(void)
{
    return (int)(descriptor_limit - MIN(descriptor_limit / 8, KEPT_DESCRIPTORS_MAX));
}

int host_note_file(int descriptor)
{
    if (descriptor >= first_kept_descriptor() - 1)
        __atomic_store_n(&descriptors_are_scarce, true, __ATOMIC_RELAXED);
    return descriptor;
}

bool host_has_room_for_file(void)
{
    if (!__atomic_load_n(&descriptors_are_scarce, __ATOMIC_RELAXED))
        return true;
    int lowest = HOST(fcntl, polling_epoll, F_DUPFD_CLOEXEC, 0);
    if (lowest < 0)
        return false;
    host_close(lowest);
    if (lowest < first_kept_descriptor() / 2)
        __atomic_store_n(&descriptors_are_scarce, false, __ATOMIC_RELAXED);
    return lowest < first_kept_descriptor();
}

ssize_t host_read(int descriptor, void *buffer, size_t length, int64_t offset, int flags)
{
    struct iovec vector = {buffer, length};
    return HOST(preadv2, descriptor, &vector, 1, offset, 0, flags);
}

ssize_t host_write(int descriptor, const void *buffer, size_t length, int64_t offset, int flags)
{
    struct iovec vector = {(void *)buffer, length};
    return host_name_limit(HOST(pwritev2, descriptor, &vector, 1, offset, 0, flags));
}

int64_t host_seek(int descriptor, int64_t offset, int whence)
{
    return HOST(lseek, descriptor, offset, whence);
}

void host_close(int descriptor)
{
    HOST(close, descriptor);
}

int host_open(int directory, const char *name, int flags, mode_t mode)
{
    if ((flags & O_TRUNC) || (flags & O_ACCMODE) == O_ACCMODE)
        return -EINVAL;
    if (!host_has_room_for_file())
        return -EMFILE;
    int result = HOST(openat, directory, name, flags | O_NOFOLLOW | O_CLOEXEC | O_NOCTTY, mode);
    /* The caller may have idle descriptors to give up. */
    return result == -EMFILE ? result : host_name_limit(host_note_file(result));
}

int host_stat(int directory, const char *name, struct statx *status)
{
    *status = (struct statx){0};
    return HOST(statx, directory, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT,
                STATX_BASIC_STATS | STATX_BTIME, status);
}

int host_statfs(int descriptor, struct statfs *status)
{
    return HOST(fstatfs, descriptor, status);
}

ssize_t host_read_directory(int descriptor, void *entries, size_t length)
{
    return HOST(getdents64, descriptor, entries, length);
}

ssize_t host_read_link(int directory, const char *name, char *buffer, size_t length)
{
    return HOST(readlinkat, directory, name, buffer, length);
}

int host_make_directory(int directory, const char *name, mode_t mode)
{
    return host_name_limit(HOST(mkdirat, directory, name, mode));
}

int host_symlink(const char *text, int directory, const char *name)
{
    return host_name_limit(HOST(symlinkat, text, directory, name));
}

int host_link(int from_directory, const char *from, int to_directory, const char *to)
{
    return host_name_limit(HOST(linkat, from_directory, from, to_directory, to, 0));
}

int host_unlink(int directory, const char *name, int flags)
{
    return HOST(unlinkat, directory, name, flags);
}

int host_rename(int from_directory, const char *from, int to_directory, const char *to,
                unsigned flags)
{
    if (flags > 2)
        return -EINVAL;
    return host_name_limit(HOST(renameat2, from_directory, from, to_directory, to, flags));
}

int host_set_mode(int descriptor, mode_t mode)
{
    return HOST(fchmod, descriptor, mode);
}

int host_set_owner(int directory, const char *name, uid_t uid, gid_t gid)
{
    return HOST(fchownat, directory, name, uid, gid, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
}

int host_set_mode_at(int directory, const char *name, mode_t mode)
{
    return *name ? HOST(fchmodat, directory, name, mode) : host_set_mode(directory, mode);
}

int host_set_times_at(int directory, const char *name, const struct timespec times[2])
{
    return *name ? HOST(utimensat, directory, name, times, AT_SYMLINK_NOFOLLOW)
                 : host_set_times(directory, times);
}

int host_make_node(int directory, const char *name, mode_t mode)
{
    return HOST(mknodat, directory, name, mode, 0);
}

int host_set_times(int descriptor, const struct timespec times[2])
{
    return HOST(utimensat, descriptor, NULL, times, 0);
}

int host_truncate(int descriptor, int64_t length)
{
    return host_name_limit(HOST(ftruncate, descriptor, length));
}

int host_allocate(int descriptor, int mode, int64_t offset, int64_t length)
{
    return host_name_limit(HOST(fallocate, descriptor, mode, offset, length));
}

int host_sync(int descriptor)
{
    return host_name_limit(HOST(fsync, descriptor));
}

ssize_t host_copy_range(int from, int64_t *from_offset, int to, int64_t *to_offset, size_t length)
{
    return host_name_limit(HOST(copy_file_range, from, from_offset, to, to_offset, length, 0));
}

int host_control(int descriptor, int command, long argument)
{
    return host_name_limit(HOST(fcntl, descriptor, command, argument));
}

int host_flock(int descriptor, int operation)
{
    return HOST(flock, descriptor, operation | LOCK_NB);
}

int host_memory_file(const char *name)
{
    return host_name_limit(HOST(memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
}

long host_map(void *address, size_t length, int protection, int flags, int descriptor,
              int64_t offset)
{
    return host_name_limit(HOST(mmap, address, length, protection, flags, descriptor, offset));
}

int host_unmap(void *address, size_t length)
{
    return HOST(munmap, address, length);
}

int host_shared_memory(const char *name, size_t size, void **mapping)
{
    int descriptor = host_memory_file(name);
    if (descriptor < 0)
        return descriptor;
    long result = host_truncate(descriptor, size);
    if (result == 0)
        result = host_control(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
    if (result == 0)
        result = host_map(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (result_is_error(result)) {
        host_close(descriptor);
        return result;
    }
    *mapping = (void *)result;
    return descriptor;
}

int host_file_events(void)
{
    return file_events;
}

int host_watch_file(size_t source, const char *path)
{
    char whole[PATH_MAX];
    int error = source_reach(source, path, whole, sizeof(whole));
    return error ? error
                 : HOST(inotify_add_watch, file_events, whole, HOST_FILE_EVENTS | IN_DONT_FOLLOW);
}

void host_unwatch_file(int watch)
{
    HOST(inotify_rm_watch, file_events, watch);
}

ssize_t host_receive(int descriptor, struct msghdr *message, int flags)
{
    ssize_t length = HOST(recvmsg, descriptor, message, flags);
    if (length >= 0 && (message->msg_flags & MSG_CTRUNC))
        host_name_limit(-EMFILE);
    return length;
}

int host_shutdown(int descriptor, int how)
{
    return HOST(shutdown, descriptor, how);
}

/* poll itself would be one more host call. */
uint32_t host_poll(int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI};
    long result = HOST(epoll_ctl, polling_epoll, EPOLL_CTL_ADD, descriptor, &event);
    if (result < 0)
        return result == -EPERM ? POLLIN | POLLOUT : POLLERR;
    result = HOST(epoll_pwait, polling_epoll, &event, 1, 0);
    uint32_t events = result == 1 ? event.events : 0;
    HOST(epoll_ctl, polling_epoll, EPOLL_CTL_DEL, descriptor, &event);
    return events;
}

void host_random(void *buffer, size_t length)
{
    host_open_random();
    for (size_t done = 0; done < length;) {
        long count =
            host_read(random_device, (char *)buffer + done, length - done, HOST_POSITION, 0);
        if (count <= 0 && count != -EINTR)
            report_fatal("the host gives no random bytes (errno %ld); check /dev/urandom", -count);
        done += MAX(count, 0);
    }
}

int64_t host_clock(clockid_t clock)
{
    /* libc has the vDSO, and fails only for a clock that does not exist. */
    struct timespec now;
    if (clock_gettime(clock, &now) < 0)
        return -EINVAL;
    return now.tv_sec * NANOSECONDS_PER_SECOND + now.tv_nsec;
}
