#include "cgroups.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#define TOP "/sys/fs/cgroup"
#define TEXT_BYTES (128 * KIB)
#define PAUSE_MICROSECONDS 1000
#define PAUSES_MAX 10000
#define PAUSES_A_FREEZE 20

const char *kernel_file_read(const char *directory, const char *name)
{
    static char text[TEXT_BYTES];
    size_t length = 0;
    int file = open(path_join(directory, name), O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return "";
    for (ssize_t count; (count = read(file, text + length, sizeof(text) - 1 - length)) > 0;)
        length += (size_t)count;
    close(file);
    text[length] = '\0';
    return text_trim(text);
}

/* 1 or 2, or 0 if it is no cgroup. */
static int version_of(const char *directory)
{
    struct statfs status;
    if (statfs(directory, &status) < 0)
        return 0;
    return status.f_type == CGROUP2_SUPER_MAGIC ? 2 : status.f_type == CGROUP_SUPER_MAGIC;
}

static const char *mount_of(const char *controllers)
{
    if (!controllers[0])
        return version_of(TOP) == 2 ? TOP : TOP "/unified";
    const char *name = text_after(controllers, "name=");
    return path_join(TOP, name ? name : controllers);
}

static struct strings children_of(const char *directory)
{
    struct strings children = {0};
    struct strings names = directory_names(directory);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(directory, names.items[i]);
        if (path_is_directory(path))
            strings_add(&children, path);
    }
    return children;
}

struct strings cgroups_choose(const char *path, const char *name)
{
    struct strings cgroups = {0};
    struct strings lines = strings_split(kernel_file_read("/proc/self", "cgroup"), '\n');
    const char *cleaned = path_absolute(text_format("/%s", path ? path : name), "/");
    if (text_equal(cleaned, "/"))
        fail("linux.cgroupsPath is the root; name a cgroup for this container alone");
    for (size_t i = 0; i < lines.count; i++) {
        const char *controllers = strchrnul(lines.items[i], ':') + 1;
        const char *own = strchrnul(controllers, ':');
        const char *mount = mount_of(text_copy(controllers, own - controllers));
        if (!*own++ || !version_of(mount))
            continue;
        /* Under v2, a cgroup that holds processes cannot give controllers to a child. */
        const char *base = path_absolute(version_of(mount) == 2 ? path_parent(own) : own, "/");
        if ((path && path[0] == '/') || !path_is_directory(text_format("%s%s", mount, base)))
            base = "";
        const char *directory = path_absolute(text_format("%s%s%s", mount, base, cleaned), "/");
        /* Deleting the container kills all that is in its cgroup, and below it. */
        if (kernel_file_read(directory, "cgroup.procs")[0] || children_of(directory).count > 0)
            fail("the cgroup %s is in use; name one for this container alone", directory);
        strings_add(&cgroups, directory);
    }
    return cgroups;
}

static void offer_controllers(const char *parent)
{
    struct strings enabled = strings_split(kernel_file_read(parent, "cgroup.subtree_control"), ' ');
    struct strings known = strings_split(kernel_file_read(parent, "cgroup.controllers"), ' ');
    for (size_t i = 0; i < known.count; i++) {
        if (!strings_contain(&enabled, known.items[i]))
            kernel_file_write(parent, "cgroup.subtree_control", text_format("+%s", known.items[i]));
    }
}

/* A new cpuset of v1 has no CPU and no memory, and takes no process. */
static void inherit_cpuset(const char *directory)
{
    static const char *const names[] = {"cpuset.cpus", "cpuset.mems"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        const char *inherited = kernel_file_read(path_parent(directory), names[i]);
        if (inherited[0] && !kernel_file_read(directory, names[i])[0])
            kernel_file_write(directory, names[i], inherited);
    }
}

static int make(const char *directory)
{
    const char *parent = path_parent(directory);
    if (!path_is_within(parent, TOP) || (version_of(directory) && !version_of(parent)))
        return 0;
    if (make(parent) < 0)
        return -1;
    if (version_of(parent) == 2)
        offer_controllers(parent);
    if (mkdir(directory, 0755) < 0 && errno != EEXIST)
        return -1;
    if (version_of(parent) == 1)
        inherit_cpuset(directory);
    return 0;
}

void cgroups_enter(struct strings *cgroups)
{
    struct strings entered = {0};
    for (size_t i = 0; i < cgroups->count; i++) {
        const char *directory = cgroups->items[i];
        if (make(directory) == 0 && kernel_file_write(directory, "cgroup.procs", "0") == 0)
            strings_add(&entered, directory);
        else if (errno == EACCES || errno == EPERM || errno == EROFS)
            rmdir(directory);
        else
            fail("cannot enter the cgroup %s: %m", directory);
    }
    *cgroups = entered;
}

static void kill_members(const char *directory)
{
    if (kernel_file_write(directory, "cgroup.kill", "1") == 0)
        return;
    struct strings pids = strings_split(kernel_file_read(directory, "cgroup.procs"), '\n');
    for (size_t i = 0; i < pids.count; i++) {
        pid_t pid = (pid_t)strtol(pids.items[i], NULL, 10);
        if (pid > 0)
            kill(pid, SIGKILL);
    }
}

void cgroups_remove(const struct strings *cgroups)
{
    for (size_t i = 0; i < cgroups->count; i++) {
        const char *directory = cgroups->items[i];
        for (int pauses = 0; rmdir(directory) < 0 && errno == EBUSY; pauses++) {
            if (pauses == PAUSES_MAX)
                fail("the cgroup %s does not empty; try again later", directory);
            kill_members(directory);
            struct strings children = pauses ? (struct strings){0} : children_of(directory);
            cgroups_remove(&children);
            usleep(PAUSE_MICROSECONDS);
        }
    }
}

static const char *holder_of(const struct strings *cgroups, const char *file)
{
    for (size_t i = 0; i < cgroups->count; i++) {
        if (access(path_join(cgroups->items[i], file), F_OK) == 0)
            return cgroups->items[i];
    }
    errno = ENOENT;
    return NULL;
}

bool cgroups_have(const struct strings *cgroups, const char *file)
{
    return holder_of(cgroups, file);
}

int cgroups_write(const struct strings *cgroups, const char *file, const char *text)
{
    const char *directory = holder_of(cgroups, file);
    return directory ? kernel_file_write(directory, file, text)
                     : error_set("no cgroup of yours has %s", file);
}

const char *cgroups_read(const struct strings *cgroups, const char *file)
{
    const char *directory = holder_of(cgroups, file);
    return directory ? kernel_file_read(directory, file) : "";
}

bool cgroups_are_frozen(const struct strings *cgroups)
{
    return text_equal(cgroups_read(cgroups, "freezer.state"), "FROZEN") ||
           strstr(cgroups_read(cgroups, "cgroup.events"), "frozen 1");
}

static int request_freeze(const struct strings *cgroups, bool frozen)
{
    if (cgroups_have(cgroups, "freezer.state"))
        return cgroups_write(cgroups, "freezer.state", frozen ? "FROZEN" : "THAWED");
    return cgroups_write(cgroups, "cgroup.freeze", frozen ? "1" : "0");
}

void cgroups_freeze(const struct strings *cgroups, bool frozen)
{
    for (int pauses = 0; pauses < PAUSES_MAX; pauses++) {
        if (request_freeze(cgroups, frozen) < 0)
            fail("cannot use the freezer: %m; pausing needs a cgroup that you may write to");
        if (cgroups_are_frozen(cgroups) == frozen)
            return;
        /* A guest that waits for a frozen sentry's approval cannot freeze, so let it through. */
        if (frozen && pauses % PAUSES_A_FREEZE == PAUSES_A_FREEZE - 1)
            request_freeze(cgroups, false);
        usleep(PAUSE_MICROSECONDS);
    }
    request_freeze(cgroups, false);
    fail("the container does not %s; try again later", frozen ? "freeze" : "thaw");
}
