/*
 * The real sentry, but for one kind of request that fails: memory, descriptors or disk. The guest's
 * variable FAULT, "KIND FIRST COUNT", says which of them do, counting from the start of the
 * command. With a COUNT of 0 none fails, and the number of requests is printed at the end.
 */
#include "kernel/host.h"
#include "wire/launch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *chosen = "";
static long first, count, seen;

static bool fails(const char *kind)
{
    if (strncmp(chosen, kind, strlen(kind)) != 0)
        return false;
    long number = __atomic_fetch_add(&seen, 1, __ATOMIC_RELAXED);
    return number >= first && number < first + count;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare functions. CMake reads the names. */
#define WRAP(name, type, parameters) \
    type __real_##name parameters; \
    type __wrap_##name parameters; \
    type __wrap_##name parameters
#define FAIL(name, type, parameters, arguments, condition, failure) \
    WRAP(name, type, parameters) \
    { \
        return (condition) ? (failure) : __real_##name arguments; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
FAIL(malloc, void *, (size_t a), (a), fails("memory"), NULL)
FAIL(calloc, void *, (size_t a, size_t b), (a, b), fails("memory"), NULL)
FAIL(realloc, void *, (void *a, size_t b), (a, b), fails("memory"), NULL)
FAIL(reallocarray, void *, (void *a, size_t b, size_t c), (a, b, c), fails("memory"), NULL)
FAIL(strdup, char *, (const char *a), (a), fails("memory"), NULL)
FAIL(strndup, char *, (const char *a, size_t b), (a, b), fails("memory"), NULL)
FAIL(host_open, int, (int a, const char *b, int c, mode_t d), (a, b, c, d), fails("descriptors"), -EMFILE)
FAIL(host_memory_file, int, (const char *a), (a), fails("descriptors"), -EMFILE)
FAIL(host_shared_memory, int, (const char *a, size_t b, void **c), (a, b, c), fails("descriptors"), -EMFILE)
FAIL(host_control, int, (int a, int b, long c), (a, b, c), b == F_DUPFD_CLOEXEC && fails("descriptors"), -EMFILE)
FAIL(host_write, ssize_t, (int a, const void *b, size_t c, int64_t d, int e), (a, b, c, d, e), d >= 0 && fails("disk"), -ENOSPC)
FAIL(host_copy_range, ssize_t, (int a, int64_t *b, int c, int64_t *d, size_t e), (a, b, c, d, e), fails("disk"), -ENOSPC)
FAIL(host_make_directory, int, (int a, const char *b, mode_t c), (a, b, c), fails("disk"), -ENOSPC)
FAIL(host_symlink, int, (const char *a, int b, const char *c), (a, b, c), fails("disk"), -ENOSPC)
FAIL(host_link, int, (int a, const char *b, int c, const char *d), (a, b, c, d), fails("disk"), -ENOSPC)
FAIL(host_rename, int, (int a, const char *b, int c, const char *d, unsigned e), (a, b, c, d, e), fails("disk"), -ENOSPC)
/* clang-format on */

WRAP(command_start, void, (unsigned walls))
{
    LAUNCH_FOR_EACH(record, "variable") {
        if (strncmp(record->fields[0], "FAULT=", strlen("FAULT=")) != 0)
            continue;
        char *rest = strchr(record->fields[0], ' ');
        first = strtol(rest, &rest, 10);
        count = strtol(rest, NULL, 10);
        chosen = record->fields[0] + strlen("FAULT=");
    }
    __real_command_start(walls);
}

WRAP(sites_stop, void, (void))
{
    char line[64];
    int length = snprintf(line, sizeof(line), "requests: %ld\n", seen);
    if (!count)
        host_write(2, line, length, HOST_POSITION, 0);
    __real_sites_stop();
}
