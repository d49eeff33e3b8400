/* See entry.h. */
#include "entry.h"

#include "flush.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_ACL "system.posix_acl_access"
#define WRITER_PAUSE_MICROSECONDS 2000
#define WRITER_PAUSES_MAX 500 /* for all files together */
#define WRITER_PAUSES_A_FILE 100
#define READING (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

struct entry entry_in(struct tree *tree, const char *path)
{
    return (struct entry){tree_parent(tree, path), *path ? path_name(path) : "."};
}

int entry_stat(struct entry entry, struct statx *status)
{
    if (entry.directory >= 0 && statx(entry.directory, entry.name, AT_SYMLINK_NOFOLLOW,
                                      STATX_BASIC_STATS | STATX_BTIME, status) == 0)
        return 0;
    *status = (struct statx){0};
    return entry.directory < 0 || errno == ENOENT ? 0 : -1;
}

bool entry_exists(struct entry entry)
{
    struct statx status;
    return entry_stat(entry, &status) < 0 || status.stx_mode;
}

int entry_remove(struct entry entry)
{
    flush_later(entry.directory, ".");
    if (unlinkat(entry.directory, entry.name, 0) == 0)
        return 0;
    return errno == EISDIR ? unlinkat(entry.directory, entry.name, AT_REMOVEDIR) : -1;
}

bool file_has_attributes(int file)
{
    return flistxattr(file, NULL, 0) > 0;
}

/* Where the target cannot have an attribute at all, or only root may set it, it is left out. */
static int copy_attribute(int from, int to, const char *name)
{
    static char value[XATTR_SIZE_MAX];
    ssize_t length = fgetxattr(from, name, value, sizeof value);
    if (length < 0 || fsetxattr(to, name, value, length, 0) == 0)
        return 0;
    return errno == EOPNOTSUPP || text_after(name, "security.") ? 0 : -1;
}

int file_copy_attributes(int from, int to)
{
    static char names[XATTR_LIST_MAX];
    ssize_t length = flistxattr(from, names, sizeof names);
    for (const char *name = names; name < names + MAX(length, 0); name += strlen(name) + 1) {
        /* These vouch for the old content. The ACL comes last, as it can shut the owner out. */
        if (!name_matches_any(name, "security.capability security.ima security.evm " ACCESS_ACL) &&
            copy_attribute(from, to, name) < 0)
            return -1;
    }
    fremovexattr(to, ACCESS_ACL); /* inherited from the directory */
    return copy_attribute(from, to, ACCESS_ACL);
}

static int create_like(struct entry from, const struct statx *status, struct entry to)
{
    if (S_ISDIR(status->stx_mode))
        return mkdirat(to.directory, to.name, S_IRWXU);
    if (!S_ISLNK(status->stx_mode))
        return mknodat(to.directory, to.name, (status->stx_mode & S_IFMT) | S_IRUSR | S_IWUSR, 0);
    char target[PATH_MAX + 1] = "";
    return readlinkat(from.directory, from.name, target, PATH_MAX) < 0
               ? -1
               : symlinkat(target, to.directory, to.name);
}

static int copy_inside(struct entry from, mode_t type, struct entry to)
{
    CLOSED int source = openat(from.directory, from.name, READING);
    CLOSED int target =
        source < 0 ? -1 : openat(to.directory, to.name, READING | (S_ISREG(type) ? O_WRONLY : 0));
    if (target < 0 || (S_ISREG(type) && file_copy(source, target) < 0))
        return -1;
    flush_later(to.directory, to.name);
    return file_copy_attributes(source, target);
}

static int fill_like(struct entry from, const struct statx *status, struct entry to)
{
    mode_t mode = status->stx_mode;
    if ((S_ISREG(mode) || S_ISDIR(mode)) && copy_inside(from, mode, to) < 0)
        return -1;
    /* Only root can give a file away; others keep at least the group, if they are in it. */
    if (fchownat(to.directory, to.name, status->stx_uid, status->stx_gid, AT_SYMLINK_NOFOLLOW) <
            0 &&
        fchownat(to.directory, to.name, (uid_t)-1, status->stx_gid, AT_SYMLINK_NOFOLLOW) < 0)
        mode &= ~(S_ISUID | S_ISGID);
    if (!S_ISLNK(mode) && entry_set_mode(to.directory, to.name, mode & ALLPERMS) < 0)
        return -1;
    const struct timespec times[] = {{status->stx_atime.tv_sec, status->stx_atime.tv_nsec},
                                     {status->stx_mtime.tv_sec, status->stx_mtime.tv_nsec}};
    return utimensat(to.directory, to.name, times, AT_SYMLINK_NOFOLLOW);
}

int entry_copy(struct entry from, struct entry to)
{
    struct statx status;
    if (entry_stat(from, &status) < 0 || !status.stx_mode || create_like(from, &status, to) < 0)
        return -1;
    flush_later(to.directory, ".");
    if (fill_like(from, &status, to) == 0)
        return 0;
    int error = errno;
    entry_remove(to);
    errno = error;
    return -1;
}

int entry_link_or_copy(struct entry from, struct entry to)
{
    if (linkat(from.directory, from.name, to.directory, to.name, 0) < 0)
        return errno == EEXIST ? -1 : entry_copy(from, to);
    flush_later(to.directory, ".");
    return 0;
}

int entry_move(struct entry from, struct entry to)
{
    int result = renameat2(from.directory, from.name, to.directory, to.name, RENAME_NOREPLACE);
    if (result < 0 && errno == EINVAL) {
        bool taken = entry_exists(to);
        errno = EEXIST;
        result = taken ? -1 : renameat(from.directory, from.name, to.directory, to.name);
    }
    if (result == 0) {
        flush_later(from.directory, ".");
        flush_later(to.directory, ".");
    }
    return result;
}

static struct entry aside_of(struct entry temporary)
{
    return (struct entry){temporary.directory, text_format("%s.aside", temporary.name)};
}

int entry_swap(struct entry temporary, const char *name)
{
    struct entry named = {temporary.directory, name};
    flush_later(named.directory, ".");
    if (renameat2(named.directory, temporary.name, named.directory, name, RENAME_EXCHANGE) == 0)
        return 0;
    if (errno != EINVAL || entry_move(named, aside_of(temporary)) < 0)
        return -1;
    int result = entry_move(temporary, named);
    int error = errno;
    entry_recover_swap(temporary, name);
    errno = error;
    return result;
}

void entry_recover_swap(struct entry temporary, const char *name)
{
    struct entry aside = aside_of(temporary);
    if (entry_exists(aside) && entry_move(aside, temporary) < 0)
        entry_move(aside, (struct entry){temporary.directory, name});
}

/* A read lease is refused while there is a writer. Its signal is made one that does nothing. */
void file_await_writers(struct tree *tree, const char *path)
{
    static int paused;
    CLOSED int file = tree_open_file(tree, path);
    if (file < 0 || fcntl(file, F_SETSIG, SIGURG) < 0)
        return;
    for (int end = MIN(paused + WRITER_PAUSES_A_FILE, WRITER_PAUSES_MAX);
         paused < end && fcntl(file, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN; paused++)
        usleep(WRITER_PAUSE_MICROSECONDS);
}

bool file_is_locked(struct tree *tree, const char *path)
{
    CLOSED int file = tree_open_file(tree, path);
    struct flock lock = {.l_type = F_WRLCK};
    if (file < 0)
        return false;
    return (fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) ||
           (flock(file, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK);
}
