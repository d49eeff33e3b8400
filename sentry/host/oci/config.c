/* A field that cannot be honoured is refused if ignoring it would weaken isolation, else logged. */
#include "config.h"

#include "hooks.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#define HOST_NAME_BYTES_MAX 64

/* Fields of process and linux, with why each can be done without. */
static const char *const ignored[][2] = {
    {"linux.seccomp", "no call of the guest's reaches the host's kernel"},
    {"process.apparmorProfile", "the sentry has its own confinement"},
    {"process.selinuxLabel", "the sentry has its own confinement"},
    {"linux.mountLabel", "the sentry has its own confinement"},
    {"linux.devices", "the guest has only the sentry's devices"},
    {"linux.netDevices", "the guest has only the sentry's network"},
    {"linux.sysctl", "the sentry's settings are fixed"},
    {"linux.personality", "only x86-64 programs run"},
    {"linux.timeOffsets", "the guest has the host's clocks"},
    {"linux.memoryPolicy", "the host places memory"},
    {"process.scheduler", "the host schedules"},
    {"process.ioPriority", "the host schedules"},
    {"process.execCPUAffinity", "the host schedules"},
};

static const char *const ignored_resources[] = {
    "memory.kernel",
    "memory.kernelTCP",
    "memory.swappiness",
    "memory.disableOOMKiller",
    "cpu.realtimeRuntime",
    "cpu.realtimePeriod",
    "cpu.burst",
    "cpu.idle",
    "blockIO.weight",
    "blockIO.leafWeight",
    "blockIO.weightDevice",
    "network",
};

void config_note_resources(struct field resources)
{
    for (size_t i = 0; i < ARRAY_SIZE(ignored_resources); i++) {
        struct field field = field_at(resources, ignored_resources[i]);
        if (field_is_set(field))
            notice("ignoring %s: it is not supported", field.name);
    }
}

static void check_unsupported(struct field root)
{
    for (size_t i = 0; i < ARRAY_SIZE(ignored); i++) {
        if (field_is_set(field_at(root, ignored[i][0])))
            notice("ignoring %s: %s", ignored[i][0], ignored[i][1]);
    }
    config_note_resources(field_at(root, "linux.resources"));
}

static bool maps_only(struct field mappings, unsigned own)
{
    struct field first = field_first(mappings, VALUE_ARRAY);
    return first.value && !first.value->next && !field_is_set(field_at(first, "containerID")) &&
           field_integer(field_at(first, "hostID"), 0, 0, UINT32_MAX) == own &&
           field_integer(field_at(first, "size"), 0, 0, UINT32_MAX) == 1;
}

static void read_namespace(struct config *config, struct field linux_part, struct field entry)
{
    const char *type = field_text(field_at(entry, "type"), NULL);
    const char *path = field_text(field_at(entry, "path"), "");
    struct strings known = strings_split("pid network mount ipc uts user cgroup time", ' ');
    if (!strings_contain(&known, type))
        field_fail(field_at(entry, "type"), "is %s, which Linux does not have", type);
    if (text_equal(type, "user")) {
        config->maps_own_user = !path[0] &&
                                maps_only(field_at(linux_part, "uidMappings"), geteuid()) &&
                                maps_only(field_at(linux_part, "gidMappings"), getegid());
        if (!config->maps_own_user)
            field_fail(entry, "asks for a user namespace that maps more than the caller to root, "
                              "which is not supported; run the engine itself rootless instead");
    } else if (text_equal(type, "network") && path[0]) {
        config->network_namespace = path;
    } else if (path[0]) {
        notice("ignoring the %s namespace %s: a sandbox shares none", type, path);
    } else if (text_equal(type, "network")) {
        config->new_namespaces |= CLONE_NEWNET;
    }
}

struct config config_read(const struct container *container)
{
    struct field root = container->config;
    struct field linux_part = field_at(root, "linux");
    if (!text_after(field_text(field_at(root, "ociVersion"), NULL), "1."))
        field_fail(field_at(root, "ociVersion"), "must be 1.x");
    static const char *const refused[] = {"linux.intelRdt", "vm", "windows", "solaris", "zos"};
    for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
        if (field_is_set(field_at(root, refused[i])))
            field_fail(field_at(root, refused[i]), "is not supported; leave it out");
    }
    static const char *const names[] = {"hostname", "domainname"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (strlen(field_text(field_at(root, names[i]), "")) > HOST_NAME_BYTES_MAX)
            field_fail(field_at(root, names[i]), "is longer than %d bytes", HOST_NAME_BYTES_MAX);
    }
    if (!field_at(root, "process").value)
        field_fail(field_at(root, "process"), "is missing");

    struct config config = {
        .process = process_parse(field_at(root, "process")),
        .mounts = mounts_plan(container),
        .settings = annotations_resolve(field_at(root, "annotations")),
        .new_namespaces = CLONE_NEWIPC | CLONE_NEWUTS,
    };
    mounts_apply_masks(&config.mounts, config.settings);
    FIELD_FOR_EACH(entry, field_at(linux_part, "namespaces"))
        read_namespace(&config, linux_part, entry);
    if (!config.maps_own_user && (field_is_set(field_at(linux_part, "uidMappings")) ||
                                  field_is_set(field_at(linux_part, "gidMappings"))))
        field_fail(field_at(linux_part, "uidMappings"), "needs a user namespace");
    hooks_check(root);
    check_unsupported(root);
    return config;
}
