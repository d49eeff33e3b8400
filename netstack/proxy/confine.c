/* Landlock hides the files; where the kernel has none, an empty root does. Then comes the filter.
 */
#include "confine.h"

#include "platform/filter/host_calls.h"
#include "wire/launch.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer than some systems' headers. */
struct ruleset {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
};
#define NETWORK_BIND_TCP 1
#define SCOPE_SOCKETS_AND_SIGNALS 3

static const char *const resolver_files[] = {
    "/etc/resolv.conf", "/etc/hosts", "/etc/host.conf", "/etc/gai.conf", "/etc/nsswitch.conf",
};

static void permit_reading(int ruleset, const char *path)
{
    struct landlock_path_beneath_attr rule = {
        .allowed_access = LANDLOCK_ACCESS_FS_READ_FILE,
        .parent_fd = open(path, O_PATH | O_CLOEXEC),
    };
    if (rule.parent_fd < 0)
        return;
    syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    close(rule.parent_fd);
}

/*
 * A rule holds to a file, not to its name, and resolv.conf is replaced when the machine changes
 * networks. So its directory is readable, unless that would show root all of /etc.
 */
static void permit_new_resolvers(int ruleset)
{
    char path[PATH_MAX];
    if (!realpath(resolver_files[0], path))
        return;
    *strrchr(path, '/') = '\0';
    if (strncmp(path, "/run/", strlen("/run/")) == 0 ||
        (strcmp(path, "/etc") == 0 && geteuid() != 0))
        permit_reading(ruleset, path);
}

static bool raise_landlock(void)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 1)
        return false;
    unsigned rights = version >= 5 ? 16 : version >= 3 ? 15 : version == 2 ? 14 : 13;
    struct ruleset handled = {
        .files = (1ULL << rights) - 1,
        .network = version >= 4 ? NETWORK_BIND_TCP : 0,
        .scopes = version >= 6 ? SCOPE_SOCKETS_AND_SIGNALS : 0,
    };
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    if (ruleset < 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(resolver_files); i++)
        permit_reading(ruleset, resolver_files[i]);
    permit_new_resolvers(ruleset);
    bool raised = syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
    close(ruleset);
    return raised;
}

static bool write_setting(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    return file && (fputs(text, file) >= 0) + (fclose(file) == 0) == 2;
}

static bool map_identity(const char *path, unsigned identity)
{
    char line[32];
    snprintf(line, sizeof(line), "%u %u 1", identity, identity);
    return write_setting(path, line);
}

static bool enter_empty_root(void)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 ||
        !write_setting("/proc/self/setgroups", "deny") ||
        !map_identity("/proc/self/uid_map", user) || !map_identity("/proc/self/gid_map", group) ||
        mount("tmpfs", "/dev", "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0 ||
        chdir("/dev") < 0 || mkdir("etc", 0700) < 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(resolver_files); i++) {
        const char *inside = resolver_files[i] + 1;
        if (access(resolver_files[i], R_OK) == 0 &&
            (mknod(inside, S_IFREG | 0600, 0) < 0 ||
             mount(resolver_files[i], inside, NULL, MS_BIND, NULL) < 0))
            return false;
    }
    return chroot(".") == 0;
}

int confine_proxy(void)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_set("the proxy cannot give up new privileges: %m");
    bool hidden = (!launch_has_option("no-landlock") && raise_landlock()) ||
                  (!launch_has_option("no-namespaces") && enter_empty_root());
    if (!hidden && !launch_has_option("single-wall"))
        return error_set("neither Landlock nor a user namespace can confine the proxy; see "
                         "`interpose doctor`, or pass --dangerously-single-wall");
    /* The secrets stay out of core dumps, and out of reach of the user's other processes. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &host_filter_proxy) < 0)
        return error_set("cannot install the proxy's seccomp filter: %m");
    return 0;
}
