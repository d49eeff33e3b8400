/*
 * The monitor is to a container what interpose is to a run: it starts the proxy and the sentry,
 * relays the terminal and takes them down with it. Its pid is the container's.
 *
 * Engines enter that pid's namespaces, to copy files and to set the network up, and must never find
 * the host's there. /proc/PID shows a process's first thread. So that one moves into the
 * container's tree and sleeps, and a second one, which keeps the host's, does the work.
 */
#include "cgroups.h"
#include "config.h"
#include "sentry/host/run/join.h"
#include "sentry/host/run/machine.h"
#include "waiter.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define RESOLVER_SETTINGS "nameserver 198.19.0.1\n"

static struct supervision parts = {.on_start = waiter_ready};
static sem_t first_thread_moved;
static int host_mounts;

static int write_own(const char *name, const char *text)
{
    return kernel_file_write("/proc/self", name, text);
}

static void enter_cgroup(struct container *container, bool systemd)
{
    const char *path = field_text(field_at(container->config, "linux.cgroupsPath"), "");
    path = path[0] ? path : NULL;
    container->cgroups = cgroups_choose(
        systemd ? systemd_enter_scope(path, container->id) : path,
        text_format("interpose-%.64s-%016lx", container->id, text_hash(container->directory)));
    container_save(container);
    size_t chosen = container->cgroups.count;
    cgroups_enter(&container->cgroups);
    if (container->cgroups.count != chosen)
        container_save(container);
    resources_apply(&container->cgroups, field_at(container->config, "linux.resources"));

    struct field score = field_at(container->config, "process.oomScoreAdj");
    if (score.value &&
        write_own("oom_score_adj", text_format("%ld", field_integer(score, 0, -1000, 1000))) < 0)
        notice("ignoring %s: %m", score.name);
}

static void become_root_of_namespace(void)
{
    const char *users = text_format("0 %u 1", geteuid());
    const char *groups = text_format("0 %u 1", getegid());
    if (unshare(CLONE_NEWUSER) < 0 || write_own("setgroups", "deny") < 0 ||
        write_own("uid_map", users) < 0 || write_own("gid_map", groups) < 0)
        fail("cannot make a user namespace: %m; allow them, or run as root");
}

/* Nothing uses these but the engine. The proxy has been started already, in the host's. */
static void enter_namespaces(const struct config *config)
{
    if (unshare(config->new_namespaces) < 0)
        fail("cannot make the container's namespaces: %m");
    if (!config->network_namespace)
        return;
    int namespace = open(config->network_namespace, O_RDONLY | O_CLOEXEC);
    if (namespace < 0 || setns(namespace, CLONE_NEWNET) < 0)
        fail("cannot join the network namespace %s: %m", config->network_namespace);
    close(namespace);
}

/* The guest is told of its limits. The administrator's are in the records already, and come first.
 */
static void describe_limit(struct field resources, const char *keys, const char *name,
                           struct launch_builder *records)
{
    int64_t limit = field_integer(field_at(resources, keys), 0, -1, INT64_MAX);
    if (limit > 0 && limit < INT64_MAX)
        LAUNCH_ADD(records, "limit", name, text_format("%ld", limit));
}

static void describe(const struct container *container, const struct config *config,
                     struct launch_builder *records)
{
    char host_name[HOST_NAME_MAX + 1] = "";
    gethostname(host_name, sizeof(host_name) - 1);
    const char *name = field_text(field_at(container->config, "hostname"), "");
    LAUNCH_ADD(records, "hostname", name[0] ? name : host_name,
               field_text(field_at(container->config, "domainname"), ""));
    LAUNCH_ADD(records, "option", "container");
    LAUNCH_ADD(records, "option", "as-init");
    LAUNCH_ADD(records, "option", "held");
    sandbox_describe_options(config->settings, records);
    struct field resources = field_at(container->config, "linux.resources");
    describe_limit(resources, "memory.limit", "memory", records);
    describe_limit(resources, "pids.limit", "pids", records);
    machine_describe(records);

    struct oci_process process = config->process;
    struct strings variables = network_variables(parts.network);
    for (size_t i = 0; i < variables.count; i++) {
        LAUNCH_ADD(records, "variable", variables.items[i]);
        process_drop_variable(&process, variables.items[i]);
    }
    process_describe(&process, rootfs_view(container), records);
    network_describe(parts.network, records);
    /* Every name resolves inside, so the engine's search domains would be added to each. */
    if (settings_has(config->settings, OPTION_ALLOW))
        LAUNCH_ADD(records, "mount", "/etc/resolv.conf", "file", "644", RESOLVER_SETTINGS);
}

static void *supervise(UNUSED void *unused)
{
    while (sem_wait(&first_thread_moved) < 0)
        continue;
    /* Only so as not to keep a copy of the host's mounts alive; in a user namespace it fails. */
    setns(host_mounts, CLONE_NEWNS);
    close(host_mounts);
    struct outcome outcome = supervisor_run(&parts);
    streams_finish(parts.streams);
    network_stop(parts.network);
    network_summarize(parts.network);
    if (outcome.limits.count > 0)
        notice("limit reached: %s", strings_join(&outcome.limits, ", "));
    if (outcome.unsupported.count > 0)
        notice("not supported: %s", strings_join(&outcome.unsupported, ", "));
    waiter_finish(&outcome);
}

void monitor_run(struct container *container, const struct config *config, bool systemd_cgroup,
                 int preserved)
{
    container->pid = getpid();
    container->start_time = process_start_time(container->pid);
    container_save(container);
    enter_cgroup(container, systemd_cgroup);
    parts.settings = config->settings;
    parts.network = network_start(config->settings, NULL);
    join_remember_settings(config->settings, container->directory);
    parts.control_socket = control_socket_open(container->directory);
    if (parts.control_socket < 0)
        fail("%s", error_message());

    struct launch_builder records = {0};
    host_mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (config->maps_own_user)
        become_root_of_namespace();
    rootfs_build(container, &config->mounts, config->process.directory, &records);
    enter_namespaces(config);
    waiter_pause();

    describe(container, config, &records);
    sandbox_start(&parts, &records);
    join_pass_extras(parts.process.control, preserved);
    pthread_t second;
    const char *view = rootfs_view(container);
    sem_init(&first_thread_moved, 0, 0);
    if ((errno = pthread_create(&second, NULL, supervise, NULL)))
        fail("cannot start a thread: %m");
    /* A handler must run on the thread that it is to interrupt. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    rootfs_enter(view);
    sem_post(&first_thread_moved);
    for (;;)
        pause();
}
