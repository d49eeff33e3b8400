/* Credentials never change once a task has them: a change is made to a copy, which replaces them.
 */
#include "credentials.h"

#include "kernel/report.h"
#include "kernel/vfs.h"
#include "task.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <stdlib.h>
#include <string.h>

/* Those that follow the file-system uid. */
#define FILE_CAPABILITIES \
    (1UL << CAP_CHOWN | 1UL << CAP_MKNOD | 1UL << CAP_DAC_OVERRIDE | 1UL << CAP_DAC_READ_SEARCH | \
     1UL << CAP_FOWNER | 1UL << CAP_FSETID | 1UL << CAP_MAC_OVERRIDE | 1UL << CAP_LINUX_IMMUTABLE)

static struct object_count live_credentials = {.name = "credentials"};

struct credentials *credentials_copy(const struct credentials *old, size_t group_count)
{
    struct credentials *copy = calloc(1, sizeof *copy + group_count * sizeof(gid_t));
    if (!copy)
        return NULL;
    *copy = *old;
    copy->references = 1;
    copy->group_count = group_count;
    object_count_add(&live_credentials, 1);
    return copy;
}

static int compare_groups(const void *one, const void *other)
{
    gid_t first = *(const gid_t *)one, second = *(const gid_t *)other;
    return (first > second) - (first < second);
}

void credentials_sort_groups(struct credentials *credentials)
{
    qsort(credentials->groups, credentials->group_count, sizeof(gid_t), compare_groups);
}

struct credentials *credentials_create(uid_t uid, gid_t gid, const gid_t *groups, size_t count)
{
    struct credentials first = {.bounding = CAPABILITIES_ALL};
    first.uid = first.euid = first.suid = first.fsuid = uid;
    first.gid = first.egid = first.sgid = first.fsgid = gid;
    first.effective = first.permitted = uid == 0 ? CAPABILITIES_ALL : 0;
    struct credentials *credentials = credentials_copy(&first, count);
    if (credentials && count) {
        memcpy(credentials->groups, groups, count * sizeof(gid_t));
        credentials_sort_groups(credentials);
    }
    return credentials;
}

struct credentials *credentials_get(struct credentials *credentials)
{
    credentials->references++;
    return credentials;
}

void credentials_put(struct credentials *credentials)
{
    if (!credentials || --credentials->references > 0)
        return;
    object_count_add(&live_credentials, -1);
    free(credentials);
}

void credentials_commit(struct task *task, struct credentials *credentials)
{
    struct credentials *old = task->credentials;
    if (old->euid != credentials->euid || old->egid != credentials->egid ||
        old->fsuid != credentials->fsuid || old->fsgid != credentials->fsgid ||
        (credentials->permitted & ~old->permitted)) {
        task->process->dumpable = false;
        task->parent_death_signal = 0;
    }
    vfs_changes += old->group_count != credentials->group_count ||
                   memcmp(&old->uid, &credentials->uid,
                          sizeof(*old) - offsetof(struct credentials, uid) +
                              old->group_count * sizeof(gid_t)) != 0;
    task->credentials = credentials;
    credentials_put(old);
    task_publish(task);
}

int credentials_change(struct task *task, const struct credentials *changed)
{
    const struct credentials *old = task->credentials;
    struct credentials *copy = credentials_copy(changed, old->group_count);
    if (!copy)
        return -ENOMEM;
    memcpy(copy->groups, old->groups, old->group_count * sizeof(gid_t));
    credentials_commit(task, copy);
    return 0;
}

int credentials_exec(struct task *task)
{
    const struct credentials *old = task->credentials;
    struct credentials changed = *old;
    bool root_is_special = !(old->secure_bits & SECBIT_NOROOT);
    changed.permitted = 0;
    if (root_is_special && (old->uid == 0 || old->euid == 0))
        changed.permitted = old->bounding | old->inheritable;
    if (task->no_new_privileges)
        changed.permitted &= old->permitted;
    changed.permitted |= old->ambient;
    changed.effective = root_is_special && old->euid == 0 ? changed.permitted : old->ambient;
    changed.suid = changed.fsuid = old->euid;
    changed.sgid = changed.fsgid = old->egid;
    changed.secure_bits &= ~SECBIT_KEEP_CAPS;

    task->process->dumpable = old->uid == old->euid && old->gid == old->egid;
    return credentials_change(task, &changed);
}

static bool has_root_uid(const struct credentials *credentials)
{
    return credentials->uid == 0 || credentials->euid == 0 || credentials->suid == 0;
}

void credentials_follow_uids(struct credentials *changed, const struct credentials *old)
{
    if (old->secure_bits & SECBIT_NO_SETUID_FIXUP)
        return;
    if (has_root_uid(old) && !has_root_uid(changed)) {
        if (!(old->secure_bits & SECBIT_KEEP_CAPS))
            changed->permitted = changed->effective = 0;
        changed->ambient = 0;
    }
    if ((old->euid == 0) != (changed->euid == 0))
        changed->effective = changed->euid == 0 ? changed->permitted : 0;
}

void credentials_follow_fsuid(struct credentials *changed, const struct credentials *old)
{
    if (old->secure_bits & SECBIT_NO_SETUID_FIXUP)
        return;
    if (old->fsuid == 0 && changed->fsuid != 0)
        changed->effective &= ~FILE_CAPABILITIES;
    if (old->fsuid != 0 && changed->fsuid == 0)
        changed->effective |= changed->permitted & FILE_CAPABILITIES;
}

bool caller_is_capable(int capability)
{
    return credentials_capable(task_current()->credentials, capability);
}
