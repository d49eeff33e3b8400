/* The probe's standard output is a memory file, which is read once the sandbox is gone. */
#include "inspection.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OUTPUT_BYTES_MAX (256 * MIB)
#define LANDLOCK_SCOPES_SIGNALS 6

static struct plan adapt(const struct plan *original, const struct strings *requests)
{
    struct plan plan = *original;
    plan.settings = allocate(1, sizeof(*plan.settings));
    *plan.settings = *original->settings;
    static const enum option_id dropped[] = {OPTION_NAME,    OPTION_LOG, OPTION_PUBLISH,
                                             OPTION_TIMEOUT, OPTION_RM,  OPTION_QUIET};
    for (size_t i = 0; i < ARRAY_SIZE(dropped); i++)
        plan.settings->values[dropped[i]] = NULL;
    const struct origin origin = {.layer = LAYER_COMMAND_LINE};
    settings_add(plan.settings, OPTION_RM, "", origin);
    settings_add(plan.settings, OPTION_QUIET, "", origin);

    const char *probe = path_of_program("interpose-probe");
    plan.view.mounts = NULL;
    plan.view.count = 0;
    for (size_t i = 0; i < original->view.count; i++) {
        const struct mount *mount = &original->view.mounts[i];
        *view_add(&plan.view, mount->target, mount->kind, NULL, NULL) = *mount;
    }
    if (!view_shows(&plan.view, probe))
        view_add(&plan.view, probe, MOUNT_READ_ONLY, NULL, "the probe");
    plan.settings->operands = (struct strings){0};
    strings_add(&plan.settings->operands, probe);
    for (size_t i = 0; i < requests->count; i++)
        strings_add(&plan.settings->operands, requests->items[i]);
    return plan;
}

static void read_observations(int output, struct inspection *inspection)
{
    size_t length;
    if (lseek(output, 0, SEEK_SET) < 0)
        fail("cannot read what the probe saw: %m");
    const char *at = file_load_descriptor(output, "what the probe saw", OUTPUT_BYTES_MAX, &length);
    if (!at)
        fail("%s", error_message());
    struct strings fields = {0};
    for (const char *end = at + length; at < end; at += strlen(at) + 1)
        strings_add(&fields, at);
    inspection->count = fields.count / 3;
    inspection->observations = allocate(inspection->count, sizeof(*inspection->observations));
    for (size_t i = 0; i < inspection->count; i++) {
        const char **three = fields.items + 3 * i;
        inspection->observations[i] = (struct observation){three[0], three[1], three[2]};
        if (text_equal(three[0], OBSERVATION_KERNEL))
            inspection->kernel = three[1];
    }
}

struct inspection inspection_run(const struct plan *plan, const struct strings *requests)
{
    struct plan adapted = adapt(plan, requests);
    fflush(stdout);
    int own_output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    int output = memfd_create("observations", MFD_CLOEXEC);
    if (own_output < 0 || output < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        !freopen("/dev/null", "r", stdin))
        fail("cannot prepare the probe: %m");
    struct launch_builder records = {0};
    struct outcome outcome = sandbox_run(&adapted, &records);
    dup2(own_output, STDOUT_FILENO);
    close(own_output);
    if (outcome.status != 0 && outcome.failures.count == 0)
        notice("the probe ended with status %d", outcome.status);

    struct inspection inspection = {outcome.status == 0, outcome.walls, .kernel = ""};
    read_observations(output, &inspection);
    close(output);
    return inspection;
}

int landlock_version(void)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return version < 0 ? 0 : (int)version;
}

const char *walls_text(unsigned walls)
{
    if (walls & WALL_LANDLOCK)
        return walls & WALL_NAMESPACES ? "Landlock and namespaces" : "Landlock alone";
    return walls & WALL_NAMESPACES ? "namespaces alone" : "nothing but its seccomp filter";
}

const char *walls_remaining_reach(unsigned walls)
{
    if (walls & WALL_NAMESPACES)
        return "read masked files";
    if (!(walls & WALL_LANDLOCK))
        return "read and change all of your files, and kill your processes";
    return text_format(
        "read masked files, stat and watch any path, and change the modes and times of files it "
        "can read%s",
        landlock_version() < LANDLOCK_SCOPES_SIGNALS ? "; and stop or kill your processes" : "");
}
