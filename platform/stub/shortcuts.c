/* Route 1: the calls that the stub serves alone. Anything unusual is left to the sentry. */
#include "platform/abi/guest_calls.h"
#include "stub.h"

#include <asm/prctl.h>
#include <asm/signal.h>

#define UNBLOCKABLE (1UL << (SIGKILL - 1) | 1UL << (SIGSTOP - 1))
#define ROBUST_LIST_HEAD_BYTES 24

static bool change_mask(struct stub_thread *self, const uint64_t arguments[6])
{
    struct task_mirror *mirror = &self->slot->mirror;
    uint64_t old = atomic_load_explicit(&mirror->blocked, memory_order_relaxed);
    uint64_t set = old;
    unsigned how = arguments[1] ? arguments[0] : SIG_SETMASK;
    if (arguments[3] != sizeof(set) || how > SIG_SETMASK)
        return false;
    if (arguments[1] && stub_copy(&set, (const void *)arguments[1], sizeof(set)))
        return false;
    if (arguments[2] && stub_copy((void *)arguments[2], &old, sizeof(old)))
        return false;

    uint64_t mask = how == SIG_BLOCK ? old | set : how == SIG_UNBLOCK ? old & ~set : set;
    mirror->blocked = mask & ~UNBLOCKABLE;
    if (mirror->pending & (mask ^ old))
        self->kicked = true;
    return true;
}

/* A wait that a kick ends goes on to the sentry, which has the signal and the restart rules. */
static bool futex(struct stub_thread *self, const uint64_t arguments[6], int64_t *result)
{
    int command = (int)arguments[1] & FUTEX_CMD_MASK;
    if (!VALUE_IS_AMONG(command, GUEST_PLAIN_FUTEXES) &&
        (PUBLISHED->strict || !VALUE_IS_AMONG(command, GUEST_MOVING_FUTEXES)))
        return false;
    *result = gate_futex(self, arguments);
    return *result != -EINTR;
}

bool stub_shortcut(struct stub_thread *self, long number, const uint64_t arguments[6],
                   int64_t *result)
{
    struct task_mirror *mirror = &self->slot->mirror;
    *result = 0;
    switch (number) {
    case __NR_getpid:
        *result = mirror->pid;
        return true;
    case __NR_set_tid_address:
        mirror->clear_tid_address = arguments[0];
        __attribute__((fallthrough));
    case __NR_gettid:
        *result = mirror->tid;
        return true;
    case __NR_getppid:
        *result = mirror->parent_pid;
        return true;
    case __NR_getuid:
        *result = mirror->uid;
        return true;
    case __NR_geteuid:
        *result = mirror->euid;
        return true;
    case __NR_getgid:
        *result = mirror->gid;
        return true;
    case __NR_getegid:
        *result = mirror->egid;
        return true;
    case __NR_set_robust_list:
        if (arguments[1] != ROBUST_LIST_HEAD_BYTES)
            return false;
        mirror->robust_list = arguments[0];
        return true;
    case __NR_rseq:
        *result = -ENOSYS;
        return true;
    case __NR_arch_prctl:
        if (arguments[0] != ARCH_SET_FS || arguments[1] >= USER_ADDRESS_END)
            return false;
        stub_set_thread_pointer(self, arguments[1]);
        return true;
    case __NR_sched_yield:
        *result = gate_call(__NR_sched_yield, 0, 0, 0, 0, 0, 0);
        return true;
    case __NR_rt_sigprocmask:
        return change_mask(self, arguments);
    case __NR_futex:
        return futex(self, arguments, result);
    case __NR_poll:
        *result = 1;
        return stub_poll_delegation(self->slot, arguments);
    case __NR_read:
    case __NR_recvfrom:
    case __NR_write:
    case __NR_pread64:
    case __NR_lseek:
    case __NR_fstat:
    case __NR_newfstatat:
    case __NR_statx:
    case __NR_fcntl:
    case __NR_getdents64:
    case __NR_close:
        return stub_use_delegation(self->slot, number, arguments, result);
    case __NR_mmap:
        return arguments[3] & MAP_ANONYMOUS
                   ? stub_memory_shortcut(number, arguments, result)
                   : stub_use_delegation(self->slot, number, arguments, result);
    default:
        return stub_memory_shortcut(number, arguments, result);
    }
}
