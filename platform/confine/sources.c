/* The host files and directories that stay within the sentry's reach. */
#include "confine.h"
#include "kernel/report.h"
#include "platform/host_call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct source {
    const struct launch_record *record;
    int descriptor;
};

static struct source *sources;
static size_t count;
static bool at_host_paths; /* otherwise each is mounted under its number, in a root of our own */

size_t sources_count(void)
{
    if (sources)
        return count;
    LAUNCH_FOR_EACH(record, "source")
        count++;
    sources = calloc(count + 1, sizeof(*sources));
    if (!sources)
        report_fatal("the sentry is out of memory");
    size_t number = 0;
    LAUNCH_FOR_EACH(record, "source")
        sources[number++] = (struct source){record, -EBADF};
    return count;
}

const char *source_path(size_t number)
{
    return sources[number].record->fields[0];
}

int source_reach(size_t number, const char *inside, char *path, size_t size)
{
    const char *tail = *inside ? "/" : "";
    int length = at_host_paths ? snprintf(path, size, "%s%s%s", source_path(number), tail, inside)
                               : snprintf(path, size, "/%zu%s%s", number, tail, inside);
    return (size_t)length < size ? 0 : -ENAMETOOLONG;
}

void source_set_descriptor(size_t number, int descriptor)
{
    sources[number].descriptor = descriptor < 0 ? -EBADF : descriptor;
}

int launch_source(size_t number)
{
    return number < count ? sources[number].descriptor : -EBADF;
}

bool launch_source_is_writable(size_t number)
{
    return number < count && strcmp(sources[number].record->fields[1], "rw") == 0;
}

void source_open(size_t number, int directory, const char *path)
{
    int descriptor = HOST(openat, directory, path, O_PATH | O_CLOEXEC);
    struct statx status;
    /* A file has no directory to be opened from later. */
    if (descriptor >= 0 && host_stat(descriptor, "", &status) == 0 && S_ISREG(status.stx_mode)) {
        host_close(descriptor);
        const int flags = O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
        descriptor = launch_source_is_writable(number)
                         ? HOST(openat, directory, path, flags | O_RDWR)
                         : -EACCES;
        if (descriptor < 0)
            descriptor = HOST(openat, directory, path, flags | O_RDONLY);
    }
    source_set_descriptor(number, descriptor);
}

void confine_open_sources(void)
{
    at_host_paths = true;
    for (size_t i = 0; i < sources_count(); i++)
        source_open(i, AT_FDCWD, source_path(i));
}
