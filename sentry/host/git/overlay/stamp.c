/* See stamp.h. */
#include "stamp.h"

#include <dirent.h>
#include <fcntl.h>
#include <time.h>

#define STORED_BYTES_MAX 256

void stamp_add_text(struct stamp *stamp, const char *text)
{
    stamp->hash = text_hash(text_format("%016lx %s", stamp->hash, text));
}

static int64_t nanoseconds(int64_t seconds, int64_t rest)
{
    return seconds * NANOSECONDS_PER_SECOND + rest;
}

void stamp_add_status(struct stamp *stamp, const char *path, const struct statx *status)
{
    if (!status->stx_mode)
        return;
    int64_t changed = nanoseconds(status->stx_ctime.tv_sec, status->stx_ctime.tv_nsec);
    stamp_add_text(
        stamp, text_format("%s %llu %llu %ld", path, status->stx_ino, status->stx_size, changed));
    /* File times come from this clock, or from a coarser one that gives no fractions. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    int64_t age = nanoseconds(now.tv_sec, status->stx_ctime.tv_nsec ? now.tv_nsec : 0) - changed;
    stamp->is_recent |= age <= 0 && age > -NANOSECONDS_PER_SECOND;
}

void stamp_add_file(struct stamp *stamp, const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &status) == 0)
        stamp_add_status(stamp, path, &status);
}

void stamp_add_tree(struct stamp *stamp, const char *path, bool files)
{
    stamp_add_file(stamp, path);
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *stream = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!stream)
        return;
    for (const struct dirent *entry; (entry = readdir(stream));) {
        if (entry->d_name[0] == '.')
            continue;
        if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
            stamp_add_tree(stamp, path_join(path, entry->d_name), files);
        else if (files)
            stamp_add_file(stamp, path_join(path, entry->d_name));
    }
    closedir(stream);
}

const char *stamp_text(const struct stamp *stamp)
{
    struct timespec now = {0};
    if (stamp->is_recent)
        clock_gettime(CLOCK_REALTIME, &now);
    return text_format("%016lx-%lx", stamp->hash, nanoseconds(now.tv_sec, now.tv_nsec));
}

bool stamp_is_stored(const char *path, const char *text)
{
    const char *stored = file_load(AT_FDCWD, path, O_NOFOLLOW, STORED_BYTES_MAX, NULL);
    return stored && text_equal(stored, text);
}
