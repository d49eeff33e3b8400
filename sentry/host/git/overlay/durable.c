/* See durable.h. */
#include "durable.h"

#include "sentry/host/git/layout.h"
#include "sentry/host/review/files/flush.h"
#include "sentry/host/review/files/paths.h"

#include <fcntl.h>

/* A descriptor names the file system, which is all that a large batch goes by. */
static void add(const char *path)
{
    CLOSED int parent = open(path_parent(path), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (parent >= 0)
        flush_later(parent, path_name(path));
}

void durable_add_path(const char *top, const char *path)
{
    for (; *path; path = path_directory(path))
        add(path_join(top, path));
    add(top);
}

void durable_add_directories(const char *top)
{
    struct stat status;
    if (lstat(top, &status) < 0 || !S_ISDIR(status.st_mode))
        return;
    add(top);
    struct strings names = directory_names(top);
    for (size_t i = 0; i < names.count; i++)
        durable_add_directories(path_join(top, names.items[i]));
}

int durable_sync(const char *directory)
{
    add(directory);
    return flush_now() < 0 ? error_set_errno("write out", directory) : 0;
}
