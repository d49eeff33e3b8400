/* Route 1: the calls that the stub serves alone. Anything unusual is left to the sentry. */
#include "platform/guest_calls.h"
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

static bool serve(struct stub_thread *self, long number, const uint64_t arguments[6],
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
    default:
        return stub_memory_shortcut(number, arguments, result);
    }
}

/*
 * Only the sentry patches, so it has to hear of a site that keeps trapping although its call needs
 * no crossing. One trap in every few goes to it, and it remembers the sites it cannot patch.
 */
static bool is_due_for_patching(uint64_t site)
{
    static struct {
        uint32_t site, traps;
    } sites[128];

    unsigned index = site * 0x9e3779b97f4a7c15 >> 57;
    if (sites[index].site != (uint32_t)site) {
        sites[index].site = site;
        sites[index].traps = MIN(sites[index].traps, TRAPS_BEFORE_PATCH - 1);
    }
    uint32_t traps = ++sites[index].traps;
    return traps >= TRAPS_BEFORE_PATCH && (traps & (traps - 1)) == 0;
}

bool stub_shortcut(struct stub_thread *self, enum slot_event event, long number,
                   const uint64_t arguments[6], int64_t *result)
{
    self->slot->wants_patch = event == EVENT_TRAPPED_CALL && PUBLISHED->patching &&
                              is_due_for_patching(*registers_program_counter(&self->registers));
    return PUBLISHED->shortcuts && !self->slot->wants_patch &&
           serve(self, number, arguments, result);
}
