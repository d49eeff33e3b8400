/* User and group ids. Both kinds obey the same rules, so each call is written once for the two. */
#include "sentry/syscalls/syscall.h"

#include "sentry/kernel/task/credentials.h"
#include "sentry/kernel/task/task.h"

#include <linux/capability.h>

#define NO_ID UINT32_MAX /* leaves an id as it is */

enum id_kind {
    USER_IDS = CAP_SETUID,
    GROUP_IDS = CAP_SETGID,
};

struct ids {
    uint32_t real, effective, saved, file;
};

static struct ids ids_of_caller(enum id_kind kind)
{
    const struct credentials *own = task_current()->credentials;
    if (kind == USER_IDS)
        return (struct ids){own->uid, own->euid, own->suid, own->fsuid};
    return (struct ids){own->gid, own->egid, own->sgid, own->fsgid};
}

static int change_ids(enum id_kind kind, struct ids ids,
                      void (*follow)(struct credentials *, const struct credentials *))
{
    struct task *task = task_current();
    struct credentials changed = *task->credentials;
    if (kind == USER_IDS) {
        changed.uid = ids.real;
        changed.euid = ids.effective;
        changed.suid = ids.saved;
        changed.fsuid = ids.file;
        follow(&changed, task->credentials);
    } else {
        changed.gid = ids.real;
        changed.egid = ids.effective;
        changed.sgid = ids.saved;
        changed.fsgid = ids.file;
    }
    return credentials_change(task, &changed);
}

static bool may_take(enum id_kind kind, uint32_t id)
{
    struct ids own = ids_of_caller(kind);
    return id == NO_ID || id == own.real || id == own.effective || id == own.saved ||
           caller_is_capable(kind);
}

static long set_three(enum id_kind kind, uint32_t real, uint32_t effective, uint32_t saved)
{
    if (!may_take(kind, real) || !may_take(kind, effective) || !may_take(kind, saved))
        return -EPERM;
    struct ids ids = ids_of_caller(kind);
    ids.real = real == NO_ID ? ids.real : real;
    ids.effective = effective == NO_ID ? ids.effective : effective;
    ids.saved = saved == NO_ID ? ids.saved : saved;
    ids.file = ids.effective;
    return change_ids(kind, ids, credentials_follow_uids);
}

static long set_two(enum id_kind kind, uint32_t real, uint32_t effective)
{
    struct ids own = ids_of_caller(kind);
    if (real != NO_ID && real != own.real && real != own.effective && !caller_is_capable(kind))
        return -EPERM;
    uint32_t saved = NO_ID;
    if (real != NO_ID || (effective != NO_ID && effective != own.real))
        saved = effective == NO_ID ? own.effective : effective;
    return set_three(kind, real, effective, saved);
}

static long set_one(enum id_kind kind, uint32_t id)
{
    struct ids own = ids_of_caller(kind);
    if (id == NO_ID)
        return -EINVAL;
    if (caller_is_capable(kind))
        return set_three(kind, id, id, id);
    return id == own.real || id == own.saved ? set_three(kind, NO_ID, id, NO_ID) : -EPERM;
}

/* It gives the old id whether or not it made the change. */
static long set_file_id(enum id_kind kind, uint32_t id)
{
    struct ids ids = ids_of_caller(kind);
    uint32_t old = ids.file;
    ids.file = id;
    if (id != NO_ID && id != old && may_take(kind, id))
        change_ids(kind, ids, credentials_follow_fsuid);
    return old;
}

static long get_three(enum id_kind kind, const struct syscall *call)
{
    struct ids own = ids_of_caller(kind);
    const uint32_t values[] = {own.real, own.effective, own.saved};
    int error = 0;
    for (size_t i = 0; !error && i < ARRAY_SIZE(values); i++)
        error = guest_write(call->arguments[i], &values[i], sizeof values[i]);
    return error;
}

long sys_getuid(UNUSED const struct syscall *call)
{
    return ids_of_caller(USER_IDS).real;
}

long sys_geteuid(UNUSED const struct syscall *call)
{
    return ids_of_caller(USER_IDS).effective;
}

long sys_getgid(UNUSED const struct syscall *call)
{
    return ids_of_caller(GROUP_IDS).real;
}

long sys_getegid(UNUSED const struct syscall *call)
{
    return ids_of_caller(GROUP_IDS).effective;
}

long sys_getresuid(const struct syscall *call)
{
    return get_three(USER_IDS, call);
}

long sys_getresgid(const struct syscall *call)
{
    return get_three(GROUP_IDS, call);
}

long sys_setuid(const struct syscall *call)
{
    return set_one(USER_IDS, call->arguments[0]);
}

long sys_setgid(const struct syscall *call)
{
    return set_one(GROUP_IDS, call->arguments[0]);
}

long sys_setreuid(const struct syscall *call)
{
    return set_two(USER_IDS, call->arguments[0], call->arguments[1]);
}

long sys_setregid(const struct syscall *call)
{
    return set_two(GROUP_IDS, call->arguments[0], call->arguments[1]);
}

long sys_setresuid(const struct syscall *call)
{
    return set_three(USER_IDS, call->arguments[0], call->arguments[1], call->arguments[2]);
}

long sys_setresgid(const struct syscall *call)
{
    return set_three(GROUP_IDS, call->arguments[0], call->arguments[1], call->arguments[2]);
}

long sys_setfsuid(const struct syscall *call)
{
    return set_file_id(USER_IDS, call->arguments[0]);
}

long sys_setfsgid(const struct syscall *call)
{
    return set_file_id(GROUP_IDS, call->arguments[0]);
}

long sys_getgroups(const struct syscall *call)
{
    const struct credentials *own = task_current()->credentials;
    int room = call->arguments[0];
    if (room < 0 || (room > 0 && (size_t)room < own->group_count))
        return -EINVAL;
    if (room > 0 && own->group_count > 0 &&
        guest_write(call->arguments[1], own->groups, own->group_count * sizeof(gid_t)) < 0)
        return -EFAULT;
    return own->group_count;
}

long sys_setgroups(const struct syscall *call)
{
    struct task *task = task_current();
    unsigned count = call->arguments[0];
    if (!caller_is_capable(CAP_SETGID))
        return -EPERM;
    if (count > CREDENTIALS_GROUPS_MAX)
        return -EINVAL;
    struct credentials *changed = credentials_copy(task->credentials, count);
    if (!changed)
        return -ENOMEM;
    int error = count ? guest_read(changed->groups, call->arguments[1], count * sizeof(gid_t)) : 0;
    credentials_sort_groups(changed);
    if (!error && count && changed->groups[count - 1] == NO_ID)
        error = -EINVAL;
    if (error)
        credentials_put(changed);
    else
        credentials_commit(task, changed);
    return error;
}
