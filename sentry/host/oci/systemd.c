/*
 * Where systemd owns the cgroups, it is asked for a delegated scope. The limits go on a cgroup
 * inside that, which systemd leaves alone. The scope ends once it is empty.
 *
 * libsystemd brings several libraries with it, so only a command that needs a scope loads it.
 */
#include "cgroups.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <systemd/sd-bus.h>
#include <time.h>
#include <unistd.h>

#define LIBRARY "libsystemd.so.0"
#define SERVICE "org.freedesktop.systemd1"
#define OBJECT "/org/freedesktop/systemd1"
#define MANAGER "org.freedesktop.systemd1.Manager"
#define TIMEOUT_SECONDS 30
#define MICROSECONDS_PER_SECOND 1000000L
#define INNER "container"

/* clang-format off */
#define FUNCTIONS(F) \
    F(open_system) F(open_user) F(match_signal) F(call_method) F(process) F(wait) \
    F(message_read) F(message_unref) F(error_free) F(close_unref)
/* clang-format on */

static struct {
#define DECLARE(name) __typeof__(sd_bus_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    FUNCTIONS(DECLARE)
} library;

struct job {
    const char *path;
    const char *result; /* NULL until it has ended */
};

static int load_library(void)
{
    void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
#define FIND(name) &&(library.name = dlsym(handle, "sd_bus_" #name))
    if (handle FUNCTIONS(FIND))
        return 0;
    return error_set("%s; install the package libsystemd0", dlerror());
}

/* sd-bus returns a negative errno. */
static int checked(int result, const char *action)
{
    if (result >= 0)
        return result;
    errno = -result;
    return error_set("cannot %s: %m", action);
}

static int on_job_removed(sd_bus_message *message, void *context, UNUSED sd_bus_error *error)
{
    struct job *job = context;
    const char *path;
    const char *result;
    if (library.message_read(message, "uoss", NULL, &path, NULL, &result) > 0 &&
        text_equal(path, job->path))
        job->result = text_format("%s", result);
    return 0;
}

/* Whoever asks for a job gets its signals, with no call of Subscribe. */
static int start_job(sd_bus *bus, const char *slice, const char *scope, struct job *job)
{
    if (checked(library.match_signal(bus, NULL, SERVICE, OBJECT, MANAGER, "JobRemoved",
                                     on_job_removed, job),
                "listen on the bus") < 0)
        return -1;
    sd_bus_error error = SD_BUS_ERROR_NULL;
    sd_bus_message *reply = NULL;
    const char *path = "";
    int result = library.call_method(bus, SERVICE, OBJECT, MANAGER, "StartTransientUnit", &error,
                                     &reply, "ssa(sv)a(sa(sv))", scope, "fail", 3, "Slice", "s",
                                     slice, "Delegate", "b", 1, "PIDs", "au", 1, getpid(), 0);
    if (checked(result, "ask for it") >= 0)
        result = checked(library.message_read(reply, "o", &path), "read the answer");
    else if (error.message)
        error_set("%s", error.message);
    job->path = text_format("%s", path);
    library.message_unref(reply);
    library.error_free(&error);
    return result < 0 ? -1 : 0;
}

static int64_t microseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * MICROSECONDS_PER_SECOND + now.tv_nsec / 1000;
}

static int await_job(sd_bus *bus, const struct job *job)
{
    int64_t deadline = microseconds_now() + TIMEOUT_SECONDS * MICROSECONDS_PER_SECOND;
    while (!job->result) {
        int64_t left = deadline - microseconds_now();
        if (left <= 0)
            return error_set("its job has not ended after %d s", TIMEOUT_SECONDS);
        int result = library.process(bus, NULL);
        if (result == 0)
            result = library.wait(bus, left);
        if (result != -EINTR && checked(result, "wait for its job") < 0)
            return -1;
    }
    if (!text_equal(job->result, "done"))
        return error_set("its job ended as \"%s\"; journalctl has the reason", job->result);
    return 0;
}

static int request_scope(const char *slice, const char *scope)
{
    bool rootless = geteuid() != 0 || access("/run", W_OK) < 0;
    if (!slice[0])
        slice = rootless ? "user.slice" : "system.slice";
    sd_bus *bus = NULL;
    if (load_library() < 0 ||
        checked(rootless ? library.open_user(&bus) : library.open_system(&bus),
                rootless ? "connect to the user's bus" : "connect to the system bus") < 0)
        return -1;
    struct job job = {0};
    int result = start_job(bus, slice, scope, &job) < 0 ? -1 : await_job(bus, &job);
    library.close_unref(bus);
    return result;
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
    if (!second)
        fail("with --systemd-cgroup, linux.cgroupsPath is SLICE:PREFIX:NAME, not %s",
             specification);
    const char *scope =
        text_format("%s-%s.scope", text_copy(first + 1, second - first - 1), second + 1);
    if (request_scope(text_copy(specification, first - specification), scope) < 0)
        fail("systemd did not make the scope %s: %s; or use the engine's cgroupfs manager", scope,
             error_message());
    const char *own = own_cgroup();
    if (!text_ends_with(own, scope))
        fail("systemd made the scope %s, but left this process in %s; use the engine's cgroupfs "
             "manager",
             scope, own);
    return path_join(own, INNER);
}
