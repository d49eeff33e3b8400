/* Capabilities. They count inside the sandbox alone: no guest has any on the host. */
#include "capabilities.h"

#include "sentry/kernel/task/credentials.h"
#include "sentry/kernel/task/task.h"
#include "sentry/syscalls/syscall.h"

#include <linux/capability.h>
#include <linux/prctl.h>
#include <linux/securebits.h>

typedef struct __user_cap_data_struct capability_word;

/* Returns how many words the header's version has. For an unknown one it writes ours back. */
static int read_header(guest_address address, pid_t *pid)
{
    struct __user_cap_header_struct header;
    if (guest_read(&header, address, sizeof header) < 0)
        return -EFAULT;
    *pid = header.pid;
    if (header.version == _LINUX_CAPABILITY_VERSION_1)
        return 1;
    if (header.version == _LINUX_CAPABILITY_VERSION_2 ||
        header.version == _LINUX_CAPABILITY_VERSION_3)
        return 2;
    header.version = _LINUX_CAPABILITY_VERSION_3;
    return guest_write(address, &header.version, sizeof header.version) < 0 ? -EFAULT : -EINVAL;
}

long sys_capget(const struct syscall *call)
{
    pid_t pid;
    int count = read_header(call->arguments[0], &pid);
    if (!call->arguments[1])
        return count == -EFAULT ? count : 0;
    if (count < 0)
        return count;
    if (pid < 0)
        return -EINVAL;
    const struct task *task = pid ? task_find(pid) : task_current();
    if (!task)
        return -ESRCH;
    const struct credentials *sets = task->credentials;
    capability_word words[] = {
        {sets->effective, sets->permitted, sets->inheritable},
        {sets->effective >> 32, sets->permitted >> 32, sets->inheritable >> 32},
    };
    return guest_write(call->arguments[1], words, count * sizeof words[0]);
}

static uint64_t join_words(uint32_t low, uint32_t high)
{
    return ((uint64_t)high << 32 | low) & CAPABILITIES_ALL;
}

long sys_capset(const struct syscall *call)
{
    struct task *task = task_current();
    pid_t pid;
    int count = read_header(call->arguments[0], &pid);
    if (count < 0)
        return count;
    if (pid != 0 && pid != task->tid)
        return -EPERM;
    capability_word words[2] = {{0}};
    if (guest_read(words, call->arguments[1], count * sizeof words[0]) < 0)
        return -EFAULT;

    const struct credentials *old = task->credentials;
    struct credentials changed = *old;
    changed.effective = join_words(words[0].effective, words[1].effective);
    changed.permitted = join_words(words[0].permitted, words[1].permitted);
    changed.inheritable = join_words(words[0].inheritable, words[1].inheritable);
    changed.ambient &= changed.permitted & changed.inheritable;
    uint64_t may_inherit = old->bounding & (caller_is_capable(CAP_SETPCAP) ? ~0UL : old->permitted);
    if ((changed.inheritable & ~(old->inheritable | may_inherit)) ||
        (changed.permitted & ~old->permitted) || (changed.effective & ~changed.permitted))
        return -EPERM;
    return credentials_change(task, &changed);
}

/* Each of these bits has its lock in the next. */
static int set_secure_bits(struct credentials *changed, uint64_t bits)
{
    unsigned locks = changed->secure_bits & SECURE_ALL_LOCKS;
    if (((locks | locks >> 1) & (changed->secure_bits ^ bits)) ||
        (bits & ~(uint64_t)(SECURE_ALL_BITS | SECURE_ALL_LOCKS)) || !caller_is_capable(CAP_SETPCAP))
        return -EPERM;
    changed->secure_bits = bits;
    return 0;
}

static int set_keep_capabilities(struct credentials *changed, uint64_t keep)
{
    if (keep > 1)
        return -EINVAL;
    if (changed->secure_bits & SECBIT_KEEP_CAPS_LOCKED)
        return -EPERM;
    changed->secure_bits &= ~SECBIT_KEEP_CAPS;
    changed->secure_bits |= keep ? SECBIT_KEEP_CAPS : 0;
    return 0;
}

static int drop_from_bounds(struct credentials *changed, uint64_t capability)
{
    if (!caller_is_capable(CAP_SETPCAP))
        return -EPERM;
    if (capability > CAPABILITY_LAST)
        return -EINVAL;
    changed->bounding &= ~(1UL << capability);
    return 0;
}

static long control_ambient(struct credentials *changed, const uint64_t arguments[4])
{
    if (arguments[1] > CAPABILITY_LAST || arguments[2] || arguments[3])
        return -EINVAL;
    uint64_t bit = 1UL << arguments[1];
    switch (arguments[0]) {
    case PR_CAP_AMBIENT_IS_SET:
        return (changed->ambient & bit) != 0;
    case PR_CAP_AMBIENT_RAISE:
        if (!(changed->permitted & changed->inheritable & bit) ||
            (changed->secure_bits & SECBIT_NO_CAP_AMBIENT_RAISE))
            return -EPERM;
        changed->ambient |= bit;
        break;
    case PR_CAP_AMBIENT_LOWER:
        changed->ambient &= ~bit;
        break;
    case PR_CAP_AMBIENT_CLEAR_ALL:
        if (arguments[1])
            return -EINVAL;
        changed->ambient = 0;
        break;
    default:
        return -EINVAL;
    }
    return credentials_change(task_current(), changed);
}

long capabilities_control(int option, const uint64_t arguments[4])
{
    struct credentials changed = *task_current()->credentials;
    int error;
    switch (option) {
    case PR_CAPBSET_READ:
        return arguments[0] > CAPABILITY_LAST ? -EINVAL
                                              : (int)(changed.bounding >> arguments[0] & 1);
    case PR_GET_SECUREBITS:
        return changed.secure_bits;
    case PR_GET_KEEPCAPS:
        return (changed.secure_bits & SECBIT_KEEP_CAPS) != 0;
    case PR_CAP_AMBIENT:
        return control_ambient(&changed, arguments);
    case PR_CAPBSET_DROP:
        error = drop_from_bounds(&changed, arguments[0]);
        break;
    case PR_SET_SECUREBITS:
        error = set_secure_bits(&changed, arguments[0]);
        break;
    case PR_SET_KEEPCAPS:
        error = set_keep_capabilities(&changed, arguments[0]);
        break;
    default:
        return -EINVAL;
    }
    return error ? error : credentials_change(task_current(), &changed);
}
