/*
 * See place.h. Where it can, this links the upper file into the host's tree, which costs neither
 * time nor space. It copies when the result would differ from a file made there.
 */
#include "place.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

/* So many copies are synced singly. For more, one sync of the file system is quicker. */
#define SINGLE_SYNCS_MAX 16

struct target {
    int directory;
    const char *name; /* the change's own, or the temporary one */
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
    return S_ISREG(change->mode) && change->upper.links > 1 && !change->git_directory &&
           change->names.inherited.level != RISK_HELD && change->risk.level != RISK_HELD &&
           !(change->host.mode & (S_ISUID | S_ISGID));
}

struct placer placer_start(struct changes *set, const char *temporary)
{
    struct placer placer = {.set = set, .temporary = temporary};
    placer.must_copy = getxattr(set->place.host, "system.posix_acl_default", NULL, 0) > 0;
    CHANGES_FOR_EACH(change, set) {
        if (!may_share_inode(change))
            continue;
        placer.linked = grow(placer.linked, placer.linked_count, sizeof *placer.linked);
        placer.linked[placer.linked_count++] = change;
    }
    if (placer.linked_count)
        qsort(placer.linked, placer.linked_count, sizeof *placer.linked, compare_inodes);
    return placer;
}

/* Another name of the same upper file that is on the host already, or NULL. */
static const struct change *placed_twin(const struct placer *placer, const struct change *change)
{
    if (!may_share_inode(change))
        return NULL;
    size_t low = 0;
    for (size_t high = placer->linked_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (placer->linked[middle]->upper.inode < change->upper.inode)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < placer->linked_count && placer->linked[low]->upper.inode == change->upper.inode;
         low++) {
        const struct change *twin = placer->linked[low];
        if (twin->same_as_host || (twin->verdict == VERDICT_DONE && twin->kind != CHANGE_NONE))
            return twin;
    }
    return NULL;
}

static int link_from(struct tree *tree, const char *path, struct target target)
{
    int parent = tree_parent(tree, path);
    return parent < 0 ? -1 : linkat(parent, path_name(path), target.directory, target.name, 0);
}

static bool keeps_other_owner(const struct change *change)
{
    return S_ISREG(change->host.mode) &&
           (change->host.uid != change->upper.uid || change->host.gid != change->upper.gid);
}

static bool can_link(const struct placer *placer, const struct change *change, int directory)
{
    /* With a second name in the layer, the next sandbox could write to the host's file. */
    if (placer->must_copy || change->upper.links != 1 || change->upper.uid != geteuid() ||
        keeps_other_owner(change) ||
        change->upper.mode != (S_IFREG | mode_permissions(change->mode)))
        return false;
    struct stat status;
    return fstat(directory, &status) == 0 &&
           change->upper.gid == (status.st_mode & S_ISGID ? status.st_gid : getegid());
}

static int fill(struct placer *placer, const struct change *change, const struct buffer *content,
                int file)
{
    if (content) {
        if (file_write_all(file, buffer_string(content), content->length) < 0)
            return -1;
    } else {
        CLOSED int source = tree_open_file(&placer->set->upper, change->path);
        const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, change->upper.modified};
        if (source < 0 || file_copy(source, file) < 0 || futimens(file, times) < 0)
            return -1;
    }
    /* Only root can give a file away; others keep at least the group, if they are in it. */
    if (keeps_other_owner(change) && fchown(file, change->host.uid, change->host.gid) < 0 &&
        fchown(file, (uid_t)-1, change->host.gid) < 0 && errno != EPERM && errno != EINVAL)
        return -1;
    mode_t mode = content && change->host.mode ? change->host.mode : change->mode;
    if (fchmod(file, mode_permissions(mode)) < 0)
        return -1;
    return ++placer->copies <= SINGLE_SYNCS_MAX ? fsync(file) : 0;
}

/* Where a file cannot be made without a name, this switches the target to the temporary one. */
static int copy(struct placer *placer, const struct change *change, const struct buffer *content,
                struct target *target)
{
    const int flags = O_WRONLY | O_CLOEXEC;
    CLOSED int unnamed = openat(target->directory, ".", flags | O_TMPFILE, S_IRUSR | S_IWUSR);
    if (unnamed >= 0) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", unnamed);
        if (fill(placer, change, content, unnamed) < 0)
            return -1;
        int result = linkat(AT_FDCWD, path, target->directory, target->name, AT_SYMLINK_FOLLOW);
        if (result == 0 || (errno != ENOENT && errno != EPERM))
            return result;
    }
    target->name = placer->temporary;
    CLOSED int named =
        openat(target->directory, target->name, flags | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    return named < 0 ? -1 : fill(placer, change, content, named);
}

static int create(struct placer *placer, const struct change *change, struct target *target)
{
    struct changes *set = placer->set;
    if (S_ISFIFO(change->mode))
        return mkfifoat(target->directory, target->name, mode_permissions(change->mode));
    if (S_ISLNK(change->mode)) {
        BUFFER(text);
        if (tree_read(&set->upper, change->path, PATH_MAX, &text) < 0)
            return -1;
        return symlinkat(buffer_string(&text), target->directory, target->name);
    }
    if (!S_ISREG(change->mode)) {
        errno = EPERM;
        return -1;
    }
    const struct change *twin = placed_twin(placer, change);
    if (twin) {
        struct tree host;
        tree_start(&host, fcntl(set->host.root, F_DUPFD_CLOEXEC, 0));
        int result = link_from(&host, twin->path, *target);
        tree_close(&host);
        if (result == 0)
            return 0;
    }
    if (can_link(placer, change, target->directory)) {
        if (link_from(&set->upper, change->path, *target) == 0)
            return 0;
        placer->must_copy = errno == EXDEV;
    }
    return copy(placer, change, NULL, target);
}

static int move_into_place(struct target target, const char *name, bool replacing)
{
    int directory = target.directory;
    if (renameat2(directory, target.name, directory, name, replacing ? 0 : RENAME_NOREPLACE) == 0)
        return 0;
    return errno == EINVAL ? renameat(directory, target.name, directory, name) : -1;
}

static int place(struct placer *placer, const struct change *change, const struct buffer *content,
                 bool replacing)
{
    const char *name = path_name(change->path);
    struct target target = {tree_parent(&placer->set->host, change->path),
                            replacing ? placer->temporary : name};
    if (target.directory < 0)
        return -1;
    int result = content ? copy(placer, change, content, &target) : create(placer, change, &target);
    if (target.name == name)
        return result;
    if (result == 0)
        result = move_into_place(target, name, replacing);
    /* A rename between two names of one file succeeds, and leaves both. */
    int error = errno;
    unlinkat(target.directory, target.name, 0);
    errno = error;
    return result;
}

int place_entry(struct placer *placer, const struct change *change, bool replacing)
{
    return place(placer, change, NULL, replacing);
}

int place_content(struct placer *placer, const struct change *change, const struct buffer *content)
{
    return place(placer, change, content, change->host.mode != 0);
}

int placer_finish(struct placer *placer)
{
    if (placer->copies <= SINGLE_SYNCS_MAX)
        return 0;
    CLOSED int root = openat(placer->set->host.root, ".", O_RDONLY | O_CLOEXEC);
    return root < 0 ? -1 : syncfs(root);
}
