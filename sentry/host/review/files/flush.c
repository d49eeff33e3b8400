/* See flush.h. */
#include "flush.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define SINGLE_SYNCS_MAX 24
#define READING (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

static struct batch {
    struct member {
        int descriptor;
        dev_t device;
        ino_t inode;
    } members[2 * SINGLE_SYNCS_MAX];
    size_t count;
    bool whole_file_systems;
    bool everything; /* something could not be opened, so its file system is not known */
} batch;

static bool is_covered(const struct stat *status, size_t count)
{
    for (const struct member *member = batch.members; member < batch.members + count; member++) {
        if (member->device == status->st_dev &&
            (batch.whole_file_systems || member->inode == status->st_ino))
            return true;
    }
    return false;
}

void flush_later(int directory, const char *name)
{
    int error = errno;
    struct stat status;
    batch.whole_file_systems |= batch.count >= SINGLE_SYNCS_MAX;
    if (batch.whole_file_systems)
        name = ".";
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        !is_covered(&status, batch.count)) {
        int file = batch.count < ARRAY_SIZE(batch.members) ? openat(directory, name, READING) : -1;
        if (file >= 0)
            batch.members[batch.count++] = (struct member){file, status.st_dev, status.st_ino};
        batch.everything |= file < 0;
    }
    errno = error;
}

int flush_now(void)
{
    int error = 0;
    if (batch.everything)
        sync();
    for (size_t i = 0; i < batch.count; i++) {
        CLOSED int file = batch.members[i].descriptor;
        if (is_covered(&(struct stat){.st_dev = batch.members[i].device}, i))
            continue;
        /* Some file systems cannot sync a directory. */
        if ((batch.whole_file_systems ? syncfs(file) : fsync(file)) < 0 && errno != EINVAL)
            error = errno;
    }
    batch = (struct batch){0};
    errno = error;
    return error ? -1 : 0;
}
