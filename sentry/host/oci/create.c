/* interpose-oci create, start and run. */
#include "config.h"
#include "exec.h"
#include "hooks.h"
#include "log.h"
#include "sentry/host/run/join.h"
#include "waiter.h"

#include <unistd.h>

static struct container made;

static void undo_create(UNUSED const char *message)
{
    container_reload(&made);
    container_destroy(&made);
}

static struct waiter_process create(const struct invocation *invocation, bool detached)
{
    const char *given = flag_text(invocation, FLAG_BUNDLE, ".");
    const char *bundle = path_real(given[0] ? given : ".");
    if (!bundle)
        fail("cannot use the bundle %s: %m", given);
    const char *path = path_join(bundle, "config.json");
    const char *text = file_load_text(path, DOCUMENT_BYTES_MAX);
    if (!text)
        fail("%s; interpose-oci spec writes one to start from", error_message());

    made = container_make(invocation, bundle, text);
    log_on_failure(undo_create);
    made.config = field_parse(text, path);
    struct config config = config_read(&made);
    console_check(invocation, config.process.terminal, detached);
    struct waiter_process monitor = waiter_fork(invocation, &config.process, detached);
    if (monitor.pid == 0)
        monitor_run(&made, &config, flag_is_set(invocation, FLAG_SYSTEMD_CGROUP),
                    monitor.preserved);

    waiter_await(&monitor);
    container_reload(&made);
    hooks_run(&made, "prestart", STATUS_CREATING);
    hooks_run(&made, "createRuntime", STATUS_CREATING);
    hooks_run(&made, "createContainer", STATUS_CREATING);
    waiter_continue(&monitor);
    waiter_await(&monitor);
    made.ready = true;
    container_save(&made);
    waiter_write_pid(invocation, monitor.pid);
    return monitor;
}

static void kill_on_failure(UNUSED const char *message)
{
    container_kill(&made);
}

static void start(const struct container *container)
{
    FIELD_FOR_EACH(hook, field_at(container->config, "hooks.startContainer"))
        exec_hook(container, hook_parse(hook));
    int control_socket = control_socket_connect(container->directory);
    if (control_socket < 0 || unlink(container_path(container, "held")) < 0 ||
        control_socket_send(control_socket, CONTROL_RELEASE, 0, 0) < 0)
        fail("cannot start %s: it has just been started or has stopped", container->id);
    close(control_socket);
    log_on_failure(NULL);
    hooks_run_leniently(container, "poststart", STATUS_RUNNING);
}

int oci_create(const struct invocation *invocation)
{
    create(invocation, true);
    return 0;
}

int oci_start(const struct invocation *invocation)
{
    made = container_open(invocation, "start", STATUS_CREATED);
    if (field_is_set(field_at(made.config, "hooks.startContainer")))
        log_on_failure(kill_on_failure);
    start(&made);
    return 0;
}

int oci_run(const struct invocation *invocation)
{
    bool detached = flag_is_set(invocation, FLAG_DETACH);
    struct waiter_process monitor = create(invocation, detached);
    start(&made);
    if (detached)
        return 0;
    int status = waiter_follow(&monitor);
    struct container now;
    if (!flag_is_set(invocation, FLAG_KEEP) &&
        container_find(container_root(invocation), made.id, &now) && now.pid == made.pid)
        container_destroy(&made);
    return status;
}
