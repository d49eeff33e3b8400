/* For tmpcopyup: a new tmpfs starts with what it covers. Special files are left out. */
#include "mounts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define READING (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

static void close_quietly(const int *descriptor)
{
    int error = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    errno = error;
}

static int copy_contents(int from, int to, const char *name, mode_t mode)
{
    if (S_ISDIR(mode) && mkdirat(to, name, S_IRWXU) < 0)
        return -1;
    CLEANUP(close_quietly) int source = openat(from, name, READING);
    CLEANUP(close_quietly)
    int copy = openat(to, name, S_ISDIR(mode) ? READING : O_WRONLY | O_CREAT | O_EXCL, S_IRUSR);
    if (source < 0 || copy < 0)
        return -1;
    if (S_ISDIR(mode))
        return copy_tree(source, copy);
    ssize_t count;
    while ((count = sendfile(copy, source, NULL, GIB)) > 0)
        continue;
    return count < 0 ? -1 : 0;
}

static int copy_entry(int from, int to, const char *name)
{
    struct stat status;
    char text[PATH_MAX] = "";
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    bool is_link = S_ISLNK(status.st_mode);
    if (!is_link && !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return 0;
    bool made = is_link ? readlinkat(from, name, text, sizeof(text) - 1) >= 0 &&
                              symlinkat(text, to, name) == 0
                        : copy_contents(from, to, name, status.st_mode) == 0;
    const struct timespec times[2] = {status.st_atim, status.st_mtim};
    /* EINVAL: an owner that this user namespace does not have. */
    bool whole = made &&
                 (fchownat(to, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW) == 0 ||
                  errno == EINVAL) &&
                 (is_link || fchmodat(to, name, status.st_mode & ALLPERMS, 0) == 0) &&
                 utimensat(to, name, times, AT_SYMLINK_NOFOLLOW) == 0;
    return whole ? 0 : -1;
}

int copy_tree(int from, int to)
{
    int own = openat(from, ".", READING);
    DIR *listing = own < 0 ? NULL : fdopendir(own);
    if (!listing)
        return error_set("cannot list it: %m");
    int result = 0;
    for (const struct dirent *entry; result == 0 && (entry = readdir(listing));) {
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..") &&
            copy_entry(from, to, entry->d_name) < 0)
            result = error_set("%s: %m", entry->d_name);
    }
    int error = errno;
    closedir(listing);
    errno = error;
    return result;
}
