/* interpose doctor: what this machine offers. The walls are judged by starting a sandbox. */
#include "command.h"
#include "sentry/host/audit/inspection.h"
#include "sentry/host/run/cgroup.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define HWCAP2_HAS_FSGSBASE 2
#define LANDLOCK_LEAST 2
#define LITTLE_SPACE GIB

enum state {
    STATE_OK,
    STATE_LIMITED,
    STATE_FAILED,
};

struct check {
    const char *name;
    enum state state;
    const char *text;
};

/* The first number in a file of /proc/sys, or -1. */
static long read_setting(const char *path)
{
    char text[32] = "";
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return -1;
    ssize_t length = read(descriptor, text, sizeof(text) - 1);
    close(descriptor);
    return length > 0 ? strtol(text, NULL, 10) : -1;
}

static struct check check_kernel(void)
{
    struct utsname system = {0};
    uname(&system);
    char *end;
    long major = strtol(system.release, &end, 10);
    bool old = major < 5 || (major == 5 && strtol(end + 1, NULL, 10) < 15);
    return (struct check){"kernel", old ? STATE_FAILED : STATE_OK,
                          text_format("Linux %s on %s%s", system.release, system.machine,
                                      old ? "; interpose needs 5.15 or later" : "")};
}

static struct check check_seccomp(void)
{
    uint32_t action = SECCOMP_RET_USER_NOTIF;
    if (syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0)
        return (struct check){"seccomp", STATE_OK, "filters and notifications"};
    return (struct check){"seccomp", STATE_FAILED,
                          "missing or forbidden here, and nothing runs without it"};
}

static struct check check_landlock(void)
{
    int version = landlock_version();
    if (version >= LANDLOCK_LEAST)
        return (struct check){"landlock", STATE_OK, text_format("version %d", version)};
    return (struct check){"landlock", STATE_LIMITED,
                          "needs Linux 5.19 with landlock in the lsm= boot parameter; without it, "
                          "user namespaces must be allowed"};
}

static struct check check_namespaces(const struct inspection *trial)
{
    if (trial->walls & WALL_NAMESPACES)
        return (struct check){"namespaces", STATE_OK, "user, mount, pid and network"};
    const char *text = "refused, as in most containers";
    if (!trial->succeeded)
        text = "not known, since no sandbox started";
    else if (read_setting("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") > 0)
        text = "refused by AppArmor (kernel.apparmor_restrict_unprivileged_userns)";
    else if (read_setting("/proc/sys/user/max_user_namespaces") == 0)
        text = "switched off (user.max_user_namespaces)";
    else if (read_setting("/proc/sys/kernel/unprivileged_userns_clone") == 0)
        text = "switched off (kernel.unprivileged_userns_clone)";
    return (struct check){"namespaces", STATE_LIMITED, text};
}

static struct check check_speed(void)
{
    if (!(getauxval(AT_HWCAP2) & HWCAP2_HAS_FSGSBASE))
        return (struct check){"speed", STATE_LIMITED,
                              "no FSGSBASE, so call sites are not patched and every call traps"};
    if (read_setting("/proc/sys/kernel/yama/ptrace_scope") > 1)
        return (struct check){"speed", STATE_LIMITED,
                              "kernel.yama.ptrace_scope is above 1, so large reads and writes "
                              "may be copied in pieces"};
    return (struct check){"speed", STATE_OK, "call sites are patched"};
}

static struct check check_cgroup(void)
{
    const char *place = cgroup_find_place();
    if (place)
        return (struct check){"cgroup", STATE_OK,
                              text_format("--memory is held by a cgroup under %s", place)};
    return (struct check){"cgroup", STATE_LIMITED,
                          "none is delegated, so --memory is held by sampling, and a command can "
                          "overshoot it between two samples"};
}

static struct check check_state(void)
{
    struct statvfs disk = {0};
    statvfs(state_directory(), &disk);
    uint64_t space = disk.f_bavail * disk.f_frsize;
    return (struct check){
        "state", space < LITTLE_SPACE ? STATE_LIMITED : STATE_OK,
        text_format("overlays are kept in %s, with %s free", state_directory(), text_size(space))};
}

static struct check check_policy(void)
{
    const char *path = policy_read_administrator().path;
    return (struct check){"policy", STATE_OK,
                          path ? text_format("%s binds every run", path)
                               : "there is no " POLICY_ADMINISTRATOR_FILE};
}

static struct check check_sandbox(const struct inspection *trial)
{
    if (!trial->succeeded)
        return (struct check){"sandbox", STATE_FAILED, "does not start, for the reason above"};
    return (struct check){"sandbox", trial->walls ? STATE_OK : STATE_LIMITED,
                          text_format("starts; its kernel is confined by %s, and if taken over "
                                      "could still %s",
                                      walls_text(trial->walls),
                                      walls_remaining_reach(trial->walls))};
}

static const char *trial_workspace;

static void remove_trial_workspace(void)
{
    if (tree_remove(AT_FDCWD, trial_workspace) < 0)
        notice("%s", error_message());
    if (tree_remove(AT_FDCWD, store_directory_of(trial_workspace)) < 0)
        return; /* a trial that was refused made none */
}

/* In an empty workspace and with no network, so that only the machine is on trial. */
static struct inspection run_trial(const struct settings *settings)
{
    state_directory();
    const char *scratch = getenv("TMPDIR");
    char *name = text_format("%s/interpose-doctor-XXXXXX", scratch && *scratch ? scratch : "/tmp");
    if (!mkdtemp(name) || !(trial_workspace = path_real(name)))
        fail("cannot create %s: %m; set TMPDIR to a directory of yours", name);
    atexit(remove_trial_workspace);
    if (chdir(trial_workspace) < 0 || directory_create(path_join(trial_workspace, ".git")) < 0)
        fail("cannot use %s: %m", trial_workspace);
    struct plan plan = plan_make(settings);
    plan.settings->values[OPTION_ALLOW] = plan.settings->values[OPTION_SECRET] = NULL;
    return inspection_run(&plan, &(struct strings){0});
}

static void print_checks(const struct check *checks, size_t count, bool json, bool works)
{
    static const char *const states[] = {"ok", "limited", "failed"};
    struct strings items = {0};
    for (size_t i = 0; i < count; i++) {
        const struct check *check = &checks[i];
        if (json)
            strings_add(&items,
                        text_format("{\"name\":\"%s\",\"state\":\"%s\",\"text\":%s}", check->name,
                                    states[check->state], text_json(check->text)));
        else
            printf("%-8s %-11s %s\n", states[check->state], check->name, text_escape(check->text));
    }
    if (json)
        printf("{\"version\":1,\"works\":%s,\"checks\":[%s]}\n", works ? "true" : "false",
               strings_join(&items, ","));
}

int command_doctor(struct settings *settings)
{
    struct inspection trial = run_trial(settings);
    const struct check checks[] = {
        check_kernel(), check_seccomp(), check_landlock(), check_namespaces(&trial), check_speed(),
        check_cgroup(), check_state(),   check_policy(),   check_sandbox(&trial),
    };
    print_checks(checks, ARRAY_SIZE(checks), settings_has(settings, OPTION_JSON), trial.succeeded);
    return trial.succeeded ? 0 : 1;
}
