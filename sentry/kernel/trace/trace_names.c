/* The names of flags and other constants, and the arguments that take them. */
#include "tracing.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ALL UINT32_MAX
#ifndef SA_RESTORER
#define SA_RESTORER 0x04000000 /* libc keeps it to itself */
#endif
/* clang-format off */
#define N(name) {name, #name}
#define LIST(...) (const struct trace_name[]){__VA_ARGS__, {0}}
/* clang-format on */

/* A flag that includes another comes before it. */
const struct trace_names trace_open_flags = {
    O_ACCMODE, LIST(N(O_RDONLY), N(O_WRONLY), N(O_RDWR)),
    LIST(N(O_CREAT), N(O_EXCL), N(O_NOCTTY), N(O_TRUNC), N(O_APPEND), N(O_NONBLOCK), N(O_SYNC),
         N(O_DSYNC), N(O_DIRECT), N(O_NOFOLLOW), N(O_NOATIME), N(O_CLOEXEC), N(O_PATH),
         N(O_TMPFILE), N(O_DIRECTORY))};
const struct trace_names trace_protections = {
    0, LIST(N(PROT_NONE)), LIST(N(PROT_READ), N(PROT_WRITE), N(PROT_EXEC), N(PROT_GROWSDOWN))};
const struct trace_names trace_map_flags = {
    MAP_TYPE, LIST(N(MAP_SHARED), N(MAP_PRIVATE), N(MAP_SHARED_VALIDATE)),
    LIST(N(MAP_FIXED), N(MAP_ANONYMOUS), N(MAP_32BIT), N(MAP_NORESERVE), N(MAP_POPULATE),
         N(MAP_GROWSDOWN), N(MAP_DENYWRITE), N(MAP_LOCKED), N(MAP_STACK), N(MAP_HUGETLB),
         N(MAP_FIXED_NOREPLACE))};
const struct trace_names trace_file_types = {
    S_IFMT,
    LIST(N(S_IFREG), N(S_IFDIR), N(S_IFLNK), N(S_IFCHR), N(S_IFBLK), N(S_IFIFO), N(S_IFSOCK)),
    NULL};
const struct trace_names trace_families = {
    ALL, LIST(N(AF_UNSPEC), N(AF_UNIX), N(AF_INET), N(AF_INET6), N(AF_NETLINK), N(AF_PACKET)),
    NULL};
const struct trace_names trace_poll_events = {
    0, NULL, LIST(N(POLLIN), N(POLLPRI), N(POLLOUT), N(POLLERR), N(POLLHUP), N(POLLRDHUP))};
const struct trace_names trace_action_flags = {0, NULL,
                                               LIST(N(SA_RESTORER), N(SA_ONSTACK), N(SA_RESTART),
                                                    N(SA_NODEFER), N(SA_RESETHAND), N(SA_SIGINFO),
                                                    N(SA_NOCLDSTOP), N(SA_NOCLDWAIT))};
static const struct trace_names new_descriptor = {0, NULL,
                                                  LIST(N(O_NONBLOCK), N(O_DIRECT), N(O_CLOEXEC))};
static const struct trace_names accesses = {0, LIST(N(F_OK)), LIST(N(R_OK), N(W_OK), N(X_OK))};
static const struct trace_names at_flags = {
    0, NULL,
    LIST(N(AT_SYMLINK_NOFOLLOW), N(AT_SYMLINK_FOLLOW), N(AT_NO_AUTOMOUNT), N(AT_EMPTY_PATH))};
static const struct trace_names unlink_flags = {0, NULL, LIST(N(AT_REMOVEDIR))};
static const struct trace_names rename_flags = {
    0, NULL, LIST(N(RENAME_NOREPLACE), N(RENAME_EXCHANGE), N(RENAME_WHITEOUT))};
static const struct trace_names whences = {
    ALL, LIST(N(SEEK_SET), N(SEEK_CUR), N(SEEK_END), N(SEEK_DATA), N(SEEK_HOLE)), NULL};
static const struct trace_names controls = {
    ALL,
    LIST(N(F_DUPFD), N(F_GETFD), N(F_SETFD), N(F_GETFL), N(F_SETFL), N(F_GETLK), N(F_SETLK),
         N(F_SETLKW), N(F_SETOWN), N(F_GETOWN), N(F_OFD_GETLK), N(F_OFD_SETLK), N(F_OFD_SETLKW),
         N(F_DUPFD_CLOEXEC), N(F_SETPIPE_SZ), N(F_GETPIPE_SZ), N(F_ADD_SEALS), N(F_GET_SEALS)),
    NULL};
static const struct trace_names requests = {
    ALL,
    LIST(N(TCGETS), N(TCSETS), N(TCSETSW), N(TCSETSF), N(TIOCGPGRP), N(TIOCSPGRP), N(TIOCGWINSZ),
         N(TIOCSWINSZ), N(TIOCSCTTY), N(TIOCGPTN), N(TIOCSPTLCK), N(FIONREAD), N(FIONBIO),
         N(FIOCLEX), N(FIONCLEX)),
    NULL};
static const struct trace_names socket_types = {
    0xf, LIST(N(SOCK_STREAM), N(SOCK_DGRAM), N(SOCK_RAW), N(SOCK_SEQPACKET)),
    LIST(N(SOCK_CLOEXEC), N(SOCK_NONBLOCK))};
static const struct trace_names socket_flags = {0, NULL, LIST(N(SOCK_CLOEXEC), N(SOCK_NONBLOCK))};
static const struct trace_names message_flags = {
    0, NULL,
    LIST(N(MSG_OOB), N(MSG_PEEK), N(MSG_TRUNC), N(MSG_DONTWAIT), N(MSG_WAITALL), N(MSG_NOSIGNAL),
         N(MSG_MORE), N(MSG_CMSG_CLOEXEC))};
static const struct trace_names clone_flags = {
    CSIGNAL, LIST(N(SIGCHLD)),
    LIST(N(CLONE_VM), N(CLONE_FS), N(CLONE_FILES), N(CLONE_SIGHAND), N(CLONE_PIDFD), N(CLONE_VFORK),
         N(CLONE_PARENT), N(CLONE_THREAD), N(CLONE_SYSVSEM), N(CLONE_SETTLS),
         N(CLONE_PARENT_SETTID), N(CLONE_CHILD_CLEARTID), N(CLONE_CHILD_SETTID), N(CLONE_NEWNS),
         N(CLONE_NEWUSER), N(CLONE_NEWPID), N(CLONE_NEWNET))};
static const struct trace_names wait_options = {
    0, NULL, LIST(N(WNOHANG), N(WSTOPPED), N(WEXITED), N(WCONTINUED), N(WNOWAIT), N(__WALL))};
static const struct trace_names mask_changes = {
    ALL, LIST(N(SIG_BLOCK), N(SIG_UNBLOCK), N(SIG_SETMASK)), NULL};
static const struct trace_names futex_operations = {
    0x7f,
    LIST(N(FUTEX_WAIT), N(FUTEX_WAKE), N(FUTEX_REQUEUE), N(FUTEX_CMP_REQUEUE), N(FUTEX_WAKE_OP),
         N(FUTEX_LOCK_PI), N(FUTEX_UNLOCK_PI), N(FUTEX_WAIT_BITSET), N(FUTEX_WAKE_BITSET)),
    LIST(N(FUTEX_PRIVATE_FLAG), N(FUTEX_CLOCK_REALTIME))};
static const struct trace_names clocks = {ALL,
                                          LIST(N(CLOCK_REALTIME), N(CLOCK_MONOTONIC),
                                               N(CLOCK_PROCESS_CPUTIME_ID),
                                               N(CLOCK_THREAD_CPUTIME_ID), N(CLOCK_BOOTTIME)),
                                          NULL};
static const struct trace_names advice = {ALL,
                                          LIST(N(MADV_NORMAL), N(MADV_WILLNEED), N(MADV_DONTNEED),
                                               N(MADV_FREE), N(MADV_DONTFORK), N(MADV_HUGEPAGE),
                                               N(MADV_DONTDUMP)),
                                          NULL};
static const struct trace_names resources = {ALL,
                                             LIST(N(RLIMIT_CPU), N(RLIMIT_FSIZE), N(RLIMIT_DATA),
                                                  N(RLIMIT_STACK), N(RLIMIT_CORE), N(RLIMIT_NPROC),
                                                  N(RLIMIT_NOFILE), N(RLIMIT_AS)),
                                             NULL};
static const struct trace_names epoll_operations = {
    ALL, LIST(N(EPOLL_CTL_ADD), N(EPOLL_CTL_DEL), N(EPOLL_CTL_MOD)), NULL};

static const struct {
    long number;
    size_t index;
    const struct trace_names *names;
} uses[] = {
    {SYS_access, 1, &accesses},
    {SYS_faccessat, 2, &accesses},
    {SYS_faccessat2, 2, &accesses},
    {SYS_faccessat2, 3, &at_flags},
    {SYS_newfstatat, 3, &at_flags},
    {SYS_statx, 2, &at_flags},
    {SYS_linkat, 4, &at_flags},
    {SYS_fchownat, 4, &at_flags},
    {SYS_utimensat, 3, &at_flags},
    {SYS_execveat, 4, &at_flags},
    {SYS_unlinkat, 2, &unlink_flags},
    {SYS_renameat2, 4, &rename_flags},
    {SYS_lseek, 2, &whences},
    {SYS_fcntl, 1, &controls},
    {SYS_ioctl, 1, &requests},
    {SYS_pipe2, 1, &new_descriptor},
    {SYS_dup3, 2, &new_descriptor},
    {SYS_socket, 0, &trace_families},
    {SYS_socket, 1, &socket_types},
    {SYS_socketpair, 0, &trace_families},
    {SYS_socketpair, 1, &socket_types},
    {SYS_accept4, 3, &socket_flags},
    {SYS_sendto, 3, &message_flags},
    {SYS_recvfrom, 3, &message_flags},
    {SYS_sendmsg, 2, &message_flags},
    {SYS_recvmsg, 2, &message_flags},
    {SYS_clone, 0, &clone_flags},
    {SYS_unshare, 0, &clone_flags},
    {SYS_wait4, 2, &wait_options},
    {SYS_waitid, 3, &wait_options},
    {SYS_rt_sigprocmask, 0, &mask_changes},
    {SYS_futex, 1, &futex_operations},
    {SYS_clock_gettime, 0, &clocks},
    {SYS_clock_nanosleep, 0, &clocks},
    {SYS_timerfd_create, 0, &clocks},
    {SYS_madvise, 2, &advice},
    {SYS_prlimit64, 1, &resources},
    {SYS_epoll_ctl, 1, &epoll_operations},
};

const struct trace_names *trace_names_of(long number, size_t index)
{
    for (size_t i = 0; i < ARRAY_SIZE(uses); i++) {
        if (uses[i].number == number && uses[i].index == index)
            return uses[i].names;
    }
    return NULL;
}
