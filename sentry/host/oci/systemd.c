/*
 * Where systemd owns the cgroups, it is asked for a delegated scope, through its own busctl. The
 * limits go on a cgroup inside that, which systemd leaves alone. The scope ends once it is empty.
 */
#include "cgroups.h"
#include "hooks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TIMEOUT_SECONDS 30
#define PAUSE_MICROSECONDS 1000
#define INNER "container"

static void request_scope(const char *slice, const char *scope)
{
    bool rootless = geteuid() != 0 || access("/run", W_OK) < 0;
    struct strings words =
        strings_split("env busctl --quiet call org.freedesktop.systemd1 /org/freedesktop/systemd1 "
                      "org.freedesktop.systemd1.Manager StartTransientUnit ssa(sv)a(sa(sv))",
                      ' ');
    const char *const rest[] = {
        scope,
        "fail",
        "3",
        "Slice",
        "s",
        slice[0]   ? slice
        : rootless ? "user.slice"
                   : "system.slice",
        "Delegate",
        "b",
        "true",
        "PIDs",
        "au",
        "1",
        text_format("%d", getpid()),
        "0",
        rootless ? "--user" : "--system",
    };
    for (size_t i = 0; i < ARRAY_SIZE(rest); i++)
        strings_add(&words, rest[i]);
    const char *problem =
        program_run("/usr/bin/env", words.items, (const char *const *)environ, "", TIMEOUT_SECONDS);
    if (problem)
        fail("systemd did not make the scope %s: %s; or use the engine's cgroupfs manager", scope,
             problem);
}

static const char *own_cgroup(void)
{
    const char *line = strstr(kernel_file_read("/proc/self", "cgroup"), "0::");
    return line ? line + strlen("0::") : "";
}

const char *systemd_enter_scope(const char *specification, const char *id)
{
    if (access("/sys/fs/cgroup/cgroup.controllers", F_OK) < 0)
        fail("--systemd-cgroup needs cgroup v2; use the engine's cgroupfs manager");
    if (!specification)
        specification = text_format(":interpose-oci:%s", id);
    const char *first = strchr(specification, ':');
    const char *second = first ? strchr(first + 1, ':') : NULL;
    if (!second || specification[0] == '-' || first[1] == '-')
        fail("with --systemd-cgroup, linux.cgroupsPath is SLICE:PREFIX:NAME, not %s",
             specification);
    const char *scope =
        text_format("%s-%s.scope", text_copy(first + 1, second - first - 1), second + 1);
    request_scope(text_copy(specification, first - specification), scope);

    for (long waited = 0; !text_ends_with(own_cgroup(), scope); waited += PAUSE_MICROSECONDS) {
        if (waited > TIMEOUT_SECONDS * 1000000L)
            fail("systemd did not start the scope %s", scope);
        usleep(PAUSE_MICROSECONDS);
    }
    return path_join(own_cgroup(), INNER);
}
