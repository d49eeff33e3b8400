/*
 * A cgroup that has processes cannot give controllers to children, so the new one is usually a
 * sibling of our own. That is done only in a tree that is delegated to the user, and only if it
 * takes the sandbox out of no memory limit.
 */
#include "cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HIERARCHY "/sys/fs/cgroup"
#define NAME_PREFIX "interpose-"
#define SENTRY_BYTES (64 * MIB) /* on top of the guests' limit */
#define TEXT_BYTES (4 * KIB)

/* Starts with a newline, so that every line does. These files have no size to go by. */
static const char *read_lines(const char *directory, const char *name)
{
    char *text = allocate(TEXT_BYTES + 2, 1);
    int descriptor = open(path_join(directory, name), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return text;
    if (read(descriptor, text + 1, TEXT_BYTES) > 0)
        text[0] = '\n';
    close(descriptor);
    return text;
}

/* The one that this process started in, or NULL. */
static const char *own_cgroup(void)
{
    static const char *own;
    const char *line = own ? NULL : strstr(read_lines("/proc/self", "cgroup"), "\n0::/");
    if (line) {
        line += strlen("\n0::");
        own = path_absolute(text_format(HIERARCHY "%.*s", (int)strcspn(line, "\n"), line), "/");
    }
    return own;
}

static bool offers_memory(const char *cgroup)
{
    return strstr(read_lines(cgroup, "cgroup.subtree_control"), "memory") &&
           access(cgroup, W_OK) == 0 && access(path_join(cgroup, "cgroup.procs"), W_OK) == 0;
}

const char *cgroup_find_place(void)
{
    const char *own = own_cgroup();
    if (!own || access(path_join(own, "cgroup.procs"), W_OK) < 0)
        return NULL;
    if (offers_memory(own))
        return own;
    const char *parent = path_parent(own);
    bool delegated = geteuid() != 0 && offers_memory(parent);
    return delegated && text_equal(read_lines(own, "memory.max"), "\nmax\n") ? parent : NULL;
}

/* A run that is killed leaves its cgroup behind, empty. */
static void remove_abandoned(const char *place)
{
    struct strings names = directory_names(place);
    for (size_t i = 0; i < names.count; i++) {
        const char *number = text_after(names.items[i], NAME_PREFIX);
        long pid = number ? strtol(number, NULL, 10) : 0;
        if (pid > 0 && (pid == getpid() || (kill(pid, 0) < 0 && errno == ESRCH)))
            rmdir(path_join(place, names.items[i]));
    }
}

const char *cgroup_enter(uint64_t limit)
{
    const char *place = limit ? cgroup_find_place() : NULL;
    if (!place)
        return NULL;
    remove_abandoned(place);
    const char *cgroup = text_format("%s/" NAME_PREFIX "%d", place, getpid());
    if (mkdir(cgroup, 0755) < 0)
        return NULL;
    kernel_file_write(cgroup, "memory.swap.max", "0"); /* absent where there is no swap */
    if (kernel_file_write(cgroup, "memory.max", text_format("%lu", limit + SENTRY_BYTES)) == 0 &&
        kernel_file_write(cgroup, "cgroup.procs", "0") == 0)
        return cgroup;
    rmdir(cgroup);
    return NULL;
}

void cgroup_leave(const char *cgroup)
{
    if (cgroup && kernel_file_write(own_cgroup(), "cgroup.procs", "0") < 0)
        fail("cannot return to the cgroup %s: %m", own_cgroup());
}

bool cgroup_has_killed(const char *cgroup)
{
    const char *kills = cgroup ? strstr(read_lines(cgroup, "memory.events"), "\noom_kill ") : NULL;
    return kills && !text_after(kills, "\noom_kill 0");
}

void cgroup_remove(const char *cgroup)
{
    if (cgroup)
        rmdir(cgroup);
}
