/* The rows of the host-call table. Budgets: 12 calls for guests, 50 with the sentry's, and 56
 * under interpose-oci. */
#include "host_calls.h"

#include "platform/abi/guest_calls.h"
#include "platform/abi/slot.h"
#include "wire/pinned.h"

#include <asm/ioctls.h>
#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define GUEST(call, ...) HOST_CALL(HOST_GUEST, call, __VA_ARGS__)
#define SENTRY(call, ...) HOST_CALL(HOST_SENTRY, call, __VA_ARGS__)
#define PARSER(call, ...) HOST_CALL(HOST_PARSER, call, __VA_ARGS__)
#define FUTEX_COMMAND ((uint32_t)FUTEX_CMD_MASK)
#define NONE_BUT(argument, bits) HOST_PIN(argument, ~(uint64_t)(bits), 0)

const struct host_call host_calls[] = {
    GUEST(futex, .reason = "waiting for the sentry, and the guest's own futexes",
          .pinned = "wait and wake", .pins = {HOST_PIN(1, FUTEX_COMMAND, GUEST_PLAIN_FUTEXES)}),
    GUEST(futex, .reason = "the guest's own futexes", .verdict = HOST_STRICT_APPROVED,
          .pinned = "requeue and wake-op",
          .pins = {HOST_PIN(1, FUTEX_COMMAND, GUEST_MOVING_FUTEXES)}),
    GUEST(rt_sigreturn, .reason = "going back to the guest after a trap"),
    GUEST(sched_yield, .reason = "handing the CPU to the sentry"),
    GUEST(exit, .reason = "ending a thread"),
    GUEST(mmap, .reason = "anonymous memory, and files that the sentry lends",
          .verdict = HOST_STRICT_APPROVED, .pinned = "no huge, locked or synchronous pages",
          .pins = {NONE_BUT(2, GUEST_PROTECTIONS), NONE_BUT(3, GUEST_MAP_FLAGS)}),
    GUEST(munmap, .reason = "freeing memory", .verdict = HOST_STRICT_APPROVED),
    GUEST(mprotect, .reason = "JIT compilers, guard pages and patching",
          .verdict = HOST_STRICT_APPROVED, .pinned = "read, write and execute",
          .pins = {NONE_BUT(2, GUEST_PROTECTIONS)}),
    GUEST(mremap, .reason = "realloc", .verdict = HOST_STRICT_APPROVED,
          .pinned = "the three known flags", .pins = {NONE_BUT(3, GUEST_REMAP_FLAGS)}),
    GUEST(madvise, .reason = "allocators giving memory back", .verdict = HOST_STRICT_APPROVED,
          .pinned = "no merging, poisoning or collapsing",
          .pins = {HOST_PIN(2, HOST_INT, GUEST_ADVICE)}),
    GUEST(clone, .reason = "threads and address spaces", .verdict = HOST_APPROVED,
          .pinned = "one set of flags for each",
          .pins = {HOST_PIN(0, HOST_LONG, GUEST_FORK_FLAGS, GUEST_THREAD_FLAGS)}),
    GUEST(close, .reason = "giving a lent file back", .verdict = HOST_STRICT_APPROVED,
          .pinned = "descriptors 0 and 1", .pins = {HOST_PIN(0, HOST_INT, 0, 1)}),
    GUEST(close, .reason = "asking for a file to map", .verdict = HOST_ANSWERED,
          .pinned = "a descriptor that cannot exist",
          .pins = {HOST_PIN(0, HOST_INT, LEND_REQUEST)}),
    GUEST(arch_prctl, .reason = "thread-local storage, on CPUs without FSGSBASE",
          .verdict = HOST_STRICT_APPROVED, .pinned = "set FS or GS",
          .pins = {HOST_PIN(0, HOST_INT, ARCH_SET_FS, ARCH_SET_GS)}),
    GUEST(restart_syscall, .reason = "a wait that the host stopped and continued",
          .verdict = HOST_REFUSED, .error = EINTR),

    SENTRY(futex, .reason = "waiting for guests and for the kernel lock", .pinned = "wait and wake",
           .pins = {HOST_PIN(1, FUTEX_COMMAND, FUTEX_WAIT, FUTEX_WAKE)}),
    SENTRY(sched_yield, .reason = "handing the CPU back to a guest"),
    SENTRY(exit_group, .reason = "ending"),
    SENTRY(restart_syscall, .reason = "a wait that the host stopped and continued",
           .verdict = HOST_REFUSED, .error = EINTR),
    SENTRY(mmap, .reason = "its heap, stacks and slots", .pinned = "never executable",
           .pins = {NONE_BUT(2, PROT_READ | PROT_WRITE), NONE_BUT(3, GUEST_MAP_FLAGS)}),
    SENTRY(mprotect, .reason = "its heap, and guard pages", .pinned = "never executable",
           .pins = {NONE_BUT(2, PROT_READ | PROT_WRITE)}),
    SENTRY(munmap, .reason = "its heap, stacks and slots"),
    SENTRY(mremap, .reason = "its heap", .pinned = "may move",
           .pins = {NONE_BUT(3, MREMAP_MAYMOVE)}),
    SENTRY(madvise, .reason = "its heap", .pinned = "drop pages",
           .pins = {HOST_PIN(2, HOST_INT, MADV_DONTNEED)}),
    SENTRY(brk, .reason = "its heap"),
    SENTRY(close, .reason = "descriptors"),
    SENTRY(preadv2, .reason = "files, standard input, channels and random bytes"),
    SENTRY(pwritev2, .reason = "files, standard output and channels"),
    SENTRY(lseek, .reason = "holes in files, and standard streams that are files"),
    SENTRY(openat, .reason = "files", .pinned = "O_NOFOLLOW; no O_TRUNC or access mode 3",
           .pins = {HOST_PIN(2, O_NOFOLLOW | O_TRUNC | O_ACCMODE, O_NOFOLLOW | O_RDONLY,
                             O_NOFOLLOW | O_WRONLY, O_NOFOLLOW | O_RDWR)}),
    SENTRY(statx, .reason = "lookups", .pinned = "AT_SYMLINK_NOFOLLOW",
           .pins = {HOST_PIN(2, AT_SYMLINK_NOFOLLOW, AT_SYMLINK_NOFOLLOW)}),
    SENTRY(fstatfs, .reason = "free space"),
    SENTRY(getdents64, .reason = "directories"),
    SENTRY(readlinkat, .reason = "symlinks"),
    SENTRY(mkdirat, .reason = "the overlay"),
    SENTRY(symlinkat, .reason = "the overlay"),
    SENTRY(linkat, .reason = "the overlay", .pinned = "no flags",
           .pins = {HOST_PIN(4, HOST_INT, 0)}),
    SENTRY(unlinkat, .reason = "the overlay"),
    SENTRY(renameat2, .reason = "the overlay", .pinned = "no whiteouts",
           .pins = {HOST_PIN(4, HOST_INT, 0, 1, 2)}),
    SENTRY(fchmod, .reason = "the overlay"),
    SENTRY(utimensat, .reason = "the overlay", .pinned = "by descriptor",
           .pins = {HOST_PIN(1, HOST_LONG, 0)}),
    SENTRY(ftruncate, .reason = "the overlay, and slots"),
    SENTRY(fallocate, .reason = "the overlay"),
    SENTRY(fsync, .reason = "the overlay"),
    SENTRY(copy_file_range, .reason = "copy-up"),
    SENTRY(inotify_add_watch, .reason = "telling the guest's watchers of edits made on the host",
           .pinned = "changes only",
           .pins = {HOST_PIN(2, HOST_INT, HOST_FILE_EVENTS | IN_DONT_FOLLOW)}),
    SENTRY(inotify_rm_watch, .reason = "ending those watches"),
    SENTRY(fcntl, .reason = "duplicates and seals", .pinned = "four commands",
           .pins = {HOST_PIN(1, HOST_INT, F_DUPFD_CLOEXEC, F_GETFL, F_ADD_SEALS, F_GET_SEALS)}),
    SENTRY(fcntl, .reason = "locks on files that the host shares",
           .pinned = "open-file locks, with no wait",
           .pins = {HOST_PIN(1, HOST_INT, F_OFD_SETLK, F_OFD_GETLK)}),
    SENTRY(
        flock, .reason = "the same", .pinned = "no wait",
        .pins = {HOST_PIN(1, HOST_INT, LOCK_SH | LOCK_NB, LOCK_EX | LOCK_NB, LOCK_UN | LOCK_NB)}),
    SENTRY(memfd_create, .reason = "slots and tmpfs", .pinned = "no huge pages",
           .pins = {HOST_PIN(1, HOST_INT & ~0xbUL, 0)}),
    SENTRY(ioctl, .reason = "approving guests' host calls", .pinned = "seccomp notifications",
           .pins = {HOST_PIN(1, HOST_INT, SECCOMP_IOCTL_NOTIF_RECV, SECCOMP_IOCTL_NOTIF_SEND,
                             SECCOMP_IOCTL_NOTIF_ADDFD)}),
    SENTRY(epoll_pwait, .reason = "waiting for the outside"),
    SENTRY(epoll_ctl, .reason = "waiting for the outside", .pinned = "add and delete",
           .pins = {HOST_PIN(1, HOST_INT, EPOLL_CTL_ADD, EPOLL_CTL_DEL)}),
    SENTRY(timerfd_settime, .reason = "timeouts"),
    SENTRY(recvmsg, .reason = "connections from the proxy"),
    SENTRY(shutdown, .reason = "half-closing those"),
    SENTRY(kill, .reason = "ending and stopping guests", .pinned = "SIGKILL, SIGSTOP and SIGCONT",
           .pins = {HOST_PIN(1, HOST_INT, SIGKILL, SIGSTOP, SIGCONT)}),
    SENTRY(tgkill, .reason = "interrupting a guest thread", .pinned = "one signal, or none",
           .pins = {HOST_PIN(2, HOST_INT, 0, KICK_SIGNAL)}),
    SENTRY(wait4, .reason = "reaping guests"),
    SENTRY(process_vm_readv, .reason = "guest memory"),
    SENTRY(process_vm_writev, .reason = "guest memory"),
    SENTRY(clock_gettime, .reason = "guests' CPU time"),

    SENTRY(fchownat, .reason = "owners that the engine can see", .container = true,
           .pinned = "AT_SYMLINK_NOFOLLOW",
           .pins = {HOST_PIN(4, HOST_INT, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)}),
    SENTRY(mknodat, .reason = "FIFOs and sockets that the engine can see", .container = true,
           .pinned = "no devices", .pins = {HOST_PIN(2, S_IFMT, S_IFIFO, S_IFSOCK)}),
    SENTRY(fchmodat, .reason = "their modes", .container = true),
    SENTRY(utimensat, .reason = "their times, and those of symlinks", .container = true,
           .pinned = "AT_SYMLINK_NOFOLLOW", .pins = {HOST_PIN(3, HOST_INT, AT_SYMLINK_NOFOLLOW)}),

    SENTRY(write, .reason = "reports", .sanitizer = true),
    SENTRY(gettid, .reason = "reports", .sanitizer = true),
    SENTRY(getpid, .reason = "reports", .sanitizer = true),
    SENTRY(sigaltstack, .reason = "unpoisoning stacks", .sanitizer = true),
    SENTRY(rt_sigprocmask, .reason = "the runtime's locks", .sanitizer = true),
    SENTRY(madvise, .reason = "shadow memory", .sanitizer = true, .pinned = "hints",
           .pins = {HOST_PIN(2, HOST_INT, MADV_NOHUGEPAGE, MADV_DONTDUMP)}),

    PARSER(read, .reason = "the text, from interpose", .pinned = "descriptor 0",
           .pins = {HOST_PIN(0, HOST_INT, 0)}),
    PARSER(write, .reason = "the tree, to interpose", .pinned = "descriptor 0",
           .pins = {HOST_PIN(0, HOST_INT, 0)}),
    PARSER(brk, .reason = "its heap"),
    PARSER(mmap, .reason = "its heap", .pinned = "private, anonymous and never executable",
           .pins = {NONE_BUT(2, PROT_READ | PROT_WRITE),
                    HOST_PIN(3, HOST_INT, MAP_PRIVATE | MAP_ANONYMOUS)}),
    PARSER(munmap, .reason = "its heap"),
    PARSER(mremap, .reason = "its heap", .pinned = "may move",
           .pins = {NONE_BUT(3, MREMAP_MAYMOVE)}),
    PARSER(exit_group, .reason = "ending"),

#include "host_calls_proxy.inc"
#include "host_calls_unwinder.inc"
};

const size_t host_call_count = ARRAY_SIZE(host_calls);
