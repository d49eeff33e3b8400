/*
 * Staging: making each new entry in its slot. Where it can, this links the upper file into the
 * host's tree, which costs neither time nor space. It copies when the result would differ from a
 * file made there. The host's old file is never written to, so its other hard links keep their
 * content.
 */
#include "apply.h"

#include "plan.h"
#include "sentry/host/review/files/flush.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

struct stager {
    struct changes *set;
    struct intent_log *log;
    struct tree others;     /* the host's tree once more, for a second entry at a time */
    bool must_copy;         /* upper/ is on another file system */
    struct change **linked; /* the upper files with several names, by inode number */
    size_t linked_count;
    /* Of the directory that was last staged into. */
    const struct change *directory;
    gid_t group;
    bool has_default_acl;
};

static int compare_inodes(const void *left, const void *right)
{
    uint64_t one = (*(struct change *const *)left)->upper.inode;
    uint64_t other = (*(struct change *const *)right)->upper.inode;
    return (one > other) - (one < other);
}

/* A second name for a held file would be a way to change it unseen. */
static bool may_share_inode(const struct change *change)
{
    return S_ISREG(change->mode) && change->upper.links > 1 && !change->content &&
           !change->git_directory && change->names.inherited.level != RISK_HELD &&
           change->risk.level != RISK_HELD && !(change->host.mode & (S_ISUID | S_ISGID));
}

static void list_linked(struct stager *stager)
{
    CHANGES_FOR_EACH(change, stager->set) {
        if (!may_share_inode(change))
            continue;
        stager->linked = grow(stager->linked, stager->linked_count, sizeof *stager->linked);
        stager->linked[stager->linked_count++] = change;
    }
    if (stager->linked_count)
        qsort(stager->linked, stager->linked_count, sizeof *stager->linked, compare_inodes);
}

/* Where the host has another name of the same upper file already, or NULL. */
static const char *staged_twin(const struct stager *stager, const struct change *change)
{
    if (!may_share_inode(change))
        return NULL;
    size_t low = 0;
    for (size_t high = stager->linked_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (stager->linked[middle]->upper.inode < change->upper.inode)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < stager->linked_count && stager->linked[low]->upper.inode == change->upper.inode;
         low++) {
        const struct change *twin = stager->linked[low];
        const struct step *step = twin->step ? &stager->log->steps[twin->step - 1] : NULL;
        if (twin->same_as_host)
            return twin->path;
        if (step && step->record.after.inode)
            return step_slot(stager->log, step);
    }
    return NULL;
}

static int link_from(struct tree *tree, const char *path, struct entry slot)
{
    int parent = tree_parent(tree, path);
    return parent < 0 ? -1 : linkat(parent, path_name(path), slot.directory, slot.name, 0);
}

/* The host's entry whose owner, extended attributes and ACL the new one takes over, or NULL. */
static const struct change *predecessor_of(const struct change *change)
{
    if (!((change->host.mode ^ change->mode) & S_IFMT))
        return change;
    const struct change *origin = change->origin;
    return origin && !((origin->host.mode ^ change->mode) & S_IFMT) ? origin : NULL;
}

static int open_predecessor(struct stager *stager, const struct change *change)
{
    const struct change *old = predecessor_of(change);
    if (!old || !S_ISDIR(change->mode))
        return old ? tree_open_file(&stager->others, old->path) : -1;
    return openat(tree_directory(&stager->others, old->path), ".", O_RDONLY | O_CLOEXEC);
}

static bool keeps_other_owner(const struct change *change)
{
    const struct change *old = predecessor_of(change);
    return old && (old->host.uid != change->upper.uid || old->host.gid != change->upper.gid);
}

static void examine_directory(struct stager *stager, const struct change *change, int handle)
{
    if (stager->directory == change->parent)
        return;
    stager->directory = change->parent;
    CLOSED int directory = openat(handle, ".", O_RDONLY | O_CLOEXEC);
    struct stat status;
    stager->group =
        fstat(handle, &status) == 0 && (status.st_mode & S_ISGID) ? status.st_gid : getegid();
    stager->has_default_acl = fgetxattr(directory, "system.posix_acl_default", NULL, 0) > 0;
}

static bool can_link(struct stager *stager, const struct change *change, int directory)
{
    /* With a second name in the layer, the next sandbox could write to the host's file. */
    if (stager->must_copy || change->content || change->upper.links != 1 ||
        change->upper.uid != geteuid() || keeps_other_owner(change) ||
        change->upper.mode != (S_IFREG | mode_permissions(change->mode)))
        return false;
    examine_directory(stager, change, directory);
    return change->upper.gid == stager->group && !stager->has_default_acl;
}

static int fill(struct stager *stager, const struct change *change, int file)
{
    if (change->content)
        return file_write_all(file, buffer_string(change->content), change->content->length);
    CLOSED int source = tree_open_file(&stager->set->upper, change->path);
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, change->upper.modified};
    return source < 0 || file_copy(source, file) < 0 ? -1 : futimens(file, times);
}

static int inherit(const struct change *change, int old, int file)
{
    if (old >= 0 && file_copy_attributes(old, file) < 0)
        return -1;
    /* Only root can give a file away; others keep at least the group, if they are in it. */
    const struct overlay_record *host =
        keeps_other_owner(change) ? &predecessor_of(change)->host : NULL;
    if (host && fchown(file, host->uid, host->gid) < 0 && fchown(file, (uid_t)-1, host->gid) < 0 &&
        errno != EPERM && errno != EINVAL)
        return -1;
    return 0;
}

static int make_file(struct stager *stager, const struct change *change, struct entry slot)
{
    const char *twin = staged_twin(stager, change);
    if (twin && link_from(&stager->others, twin, slot) == 0)
        return 0;
    CLOSED int old = open_predecessor(stager, change);
    if ((old < 0 || !file_has_attributes(old)) && can_link(stager, change, slot.directory)) {
        if (link_from(&stager->set->upper, change->path, slot) == 0)
            return 0;
        stager->must_copy = errno == EXDEV;
    }
    CLOSED int file = openat(slot.directory, slot.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                             S_IRUSR | S_IWUSR);
    if (file < 0 || fill(stager, change, file) < 0 || inherit(change, old, file) < 0)
        return -1;
    return fchmod(file, mode_permissions(change->mode));
}

static int make_directory(struct stager *stager, const struct change *change, struct entry slot)
{
    mode_t mode = mode_permissions(change->mode) | S_IRWXU;
    if (mkdirat(slot.directory, slot.name, mode) < 0)
        return -1;
    CLOSED int old = open_predecessor(stager, change);
    if (old < 0 || !file_has_attributes(old))
        return 0;
    CLOSED int made = openat(slot.directory, slot.name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return made < 0 || file_copy_attributes(old, made) < 0 ? -1 : fchmod(made, mode);
}

static int make(struct stager *stager, const struct change *change, struct entry slot)
{
    if (S_ISREG(change->mode))
        return make_file(stager, change, slot);
    if (S_ISDIR(change->mode))
        return make_directory(stager, change, slot);
    if (S_ISFIFO(change->mode))
        return mkfifoat(slot.directory, slot.name, mode_permissions(change->mode));
    BUFFER(text);
    errno = EPERM;
    if (!S_ISLNK(change->mode) || tree_read(&stager->set->upper, change->path, PATH_MAX, &text) < 0)
        return -1;
    return symlinkat(buffer_string(&text), slot.directory, slot.name);
}

static bool upper_is_as_planned(struct changes *set, const struct change *change)
{
    struct statx status;
    return tree_stat(&set->upper, change->path, &status) == 0 &&
           status.stx_ino == change->upper.inode &&
           (int64_t)status.stx_size == change->upper.size &&
           status.stx_ctime.tv_sec == change->upper.changed.tv_sec &&
           status.stx_ctime.tv_nsec == change->upper.changed.tv_nsec;
}

/* Returns why it could not be staged, or NULL. */
static const char *stage(struct stager *stager, const struct change *change, struct step *step)
{
    if (!S_ISDIR(change->mode) && !upper_is_as_planned(stager->set, change))
        return "it changed in the overlay while apply was running";
    struct entry slot = entry_in(&stager->set->host, step_slot(stager->log, step));
    struct statx status;
    if (slot.directory < 0 || make(stager, change, slot) < 0 || entry_stat(slot, &status) < 0) {
        const char *reason = strerror(errno);
        entry_remove(slot);
        return reason;
    }
    step->record.after = (struct step_result){status.stx_ino,
                                              (int64_t)status.stx_size,
                                              {status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec}};
    flush_later(slot.directory, ".");
    if (S_ISREG(change->mode))
        flush_later(slot.directory, slot.name);
    return NULL;
}

/* Unstages what can no longer go in, for want of what failed. */
static void withdraw(struct changes *set, struct intent_log *log)
{
    plan_settle(set);
    CHANGES_FOR_EACH_REVERSED(change, set) {
        const struct step *step = change->step ? &log->steps[change->step - 1] : NULL;
        if (step && step->record.after.inode && change->verdict != VERDICT_APPROVED)
            entry_remove(entry_in(&set->host, step_slot(log, step)));
    }
    intent_log_revise(log, set);
}

static void stage_all(struct stager *stager, apply_progress *progress)
{
    bool has_failures = false;
    CHANGES_FOR_EACH(change, stager->set) {
        struct step *step = change->step ? &stager->log->steps[change->step - 1] : NULL;
        if (!step || !step_swaps(step) || !change->mode)
            continue;
        if (progress)
            progress(change->step, stager->log->count);
        const char *reason = change->parent->verdict == VERDICT_FAILED
                                 ? change->parent->reason
                                 : stage(stager, change, step);
        if (!reason)
            continue;
        change->verdict = VERDICT_FAILED;
        change->reason = reason;
        has_failures = true;
    }
    if (has_failures)
        withdraw(stager->set, stager->log);
}

void apply_stage(struct changes *set, struct intent_log *log, apply_progress *progress)
{
    struct stager stager = {.set = set, .log = log};
    tree_start(&stager.others, set->host.root);
    list_linked(&stager);
    stage_all(&stager, progress);
    tree_forget(&stager.others);
}
