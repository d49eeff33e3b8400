/* See copy.h. */
#include "copy.h"

#include "sentry/host/review/files/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

int make_directories(const char *path)
{
    if (mkdir(path, ACCESSPERMS) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT)
        return error_set_errno("create", path);
    return make_directories(path_parent(path)) < 0 ? -1 : make_directories(path);
}

static int create(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
}

int write_text(const char *path, const char *text)
{
    if (make_directories(path_parent(path)) < 0)
        return -1;
    CLOSED int file = create(path);
    bool written = file >= 0 && file_write_all(file, text, strlen(text)) == 0 && fsync(file) == 0;
    return written ? 0 : error_set_errno("write", path);
}

static int copy_file(const char *from, const char *to)
{
    CLOSED int source = open(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    CLOSED int copy = source < 0 ? -1 : create(to);
    struct stat status;
    if (copy < 0 || fstat(source, &status) < 0 || file_copy(source, copy) < 0 ||
        fchmod(copy, status.st_mode & ACCESSPERMS) < 0)
        return -1;
    return futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim});
}

static int copy_symlink(const char *from, const char *to, const struct stat *status)
{
    char text[PATH_MAX];
    ssize_t length = readlink(from, text, sizeof(text));
    if (length < 0 || symlink(text_copy(text, length), to) < 0)
        return -1;
    return utimensat(AT_FDCWD, to, (struct timespec[]){status->st_atim, status->st_mtim},
                     AT_SYMLINK_NOFOLLOW);
}

static int copy_entry(const char *from, const char *to, bool links)
{
    struct stat status;
    int result = lstat(from, &status);
    if (result == 0 && S_ISDIR(status.st_mode)) {
        struct strings names = directory_names(from);
        result = make_directories(to);
        for (size_t i = 0; result == 0 && i < names.count; i++)
            result =
                copy_entry(path_join(from, names.items[i]), path_join(to, names.items[i]), links);
        return result;
    }
    if (result == 0 && S_ISLNK(status.st_mode))
        result = copy_symlink(from, to, &status);
    else if (result == 0 && S_ISREG(status.st_mode))
        result = links && (link(from, to) == 0 || errno == EEXIST) ? 0 : copy_file(from, to);
    return result == 0 || errno == ENOENT || errno == ENOTDIR ? 0 : error_set_errno("copy", from);
}

static int start_copy(const char *from, const char *to, bool links)
{
    struct stat status;
    const char *parent = path_real(path_parent(from));
    if (lstat(from, &status) < 0 || !parent || !text_equal(parent, path_parent(from)))
        return 0;
    return make_directories(path_parent(to)) < 0 ? -1 : copy_entry(from, to, links);
}

int git_copy_tree(const char *from, const char *to)
{
    return start_copy(from, to, false);
}

int link_tree(const char *from, const char *to)
{
    return start_copy(from, to, true);
}
