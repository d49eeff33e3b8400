/* interpose-oci exec. */
#include "exec.h"

#include "log.h"
#include "sentry/host/run/join.h"
#include "waiter.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static _Noreturn void join(const struct container *container, const struct oci_process *process,
                           int preserved)
{
    int control_socket = control_socket_connect(container->directory);
    if (control_socket < 0)
        fail("cannot exec in %s: container not running: it has stopped", container->id);
    struct launch_builder records = {0};
    process_describe(process, text_format("/proc/%d/root", container->pid), &records);
    struct outcome outcome = join_run(control_socket, join_recall_settings(container->directory),
                                      &records, preserved, waiter_ready);
    waiter_finish(&outcome);
}

void exec_hook(const struct container *container, struct hook hook)
{
    struct oci_process process = process_parse(field_at(container->config, "process"));
    process.variables = hook.environment;
    process.arguments = hook.arguments;
    process.arguments.items[0] = hook.path;
    struct waiter_process waiter = waiter_fork(&(struct invocation){0}, &process, true);
    if (waiter.pid == 0) {
        dup2(input_file(container_json(container, STATUS_CREATED)), STDIN_FILENO);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        join(container, &process, 0);
    }
    waiter_await(&waiter);
    if (program_await(waiter.pid, hook.seconds) < 0)
        fail("the startContainer hook %s failed: %s", hook.path, error_message());
}

static unsigned parse_id(const char *text, const char **end)
{
    char *rest;
    unsigned long id = strtoul(text, &rest, 10);
    if (rest == text || id >= UINT32_MAX || (*rest && (!end || *rest != ':')))
        fail("users and groups are given by number, not as %s", text_quote(text));
    if (end)
        *end = rest;
    return (unsigned)id;
}

static void apply_flags(const struct invocation *invocation, struct oci_process *process)
{
    const struct strings *flags = invocation->flags;
    process->arguments = invocation->operands;
    process->terminal = flag_is_set(invocation, FLAG_TTY);
    process->directory = flag_text(invocation, FLAG_CWD, process->directory);
    if (process->directory[0] != '/')
        fail("--cwd takes an absolute path, not %s", text_quote(process->directory));
    process->no_new_privileges |= flag_is_set(invocation, FLAG_NO_NEW_PRIVS);
    for (size_t i = 0; i < flags[FLAG_ENV].count; i++) {
        if (!strchr(flags[FLAG_ENV].items[i], '='))
            fail("--env takes NAME=VALUE, not %s", text_quote(flags[FLAG_ENV].items[i]));
        strings_add(&process->variables, flags[FLAG_ENV].items[i]);
    }
    if (flag_is_set(invocation, FLAG_USER)) {
        const char *rest;
        process->uid = parse_id(flag_text(invocation, FLAG_USER, ""), &rest);
        process->gid = *rest ? parse_id(rest + 1, NULL) : process->gid;
    }
    for (size_t i = 0; i < flags[FLAG_ADDITIONAL_GIDS].count; i++)
        strings_add(&process->groups,
                    text_format("%u", parse_id(flags[FLAG_ADDITIONAL_GIDS].items[i], NULL)));
    for (size_t i = 0; i < flags[FLAG_CAP].count; i++) {
        uint64_t bit = capability_bit(flags[FLAG_CAP].items[i]);
        for (size_t set = 0; set < SETS; set++)
            process->capabilities[set] |= set == SET_INHERITABLE ? 0 : bit;
    }
}

static struct oci_process choose_process(const struct invocation *invocation,
                                         const struct container *container)
{
    struct oci_process first = process_parse(field_at(container->config, "process"));
    const char *path = flag_text(invocation, FLAG_PROCESS, NULL);
    if (!path) {
        if (invocation->operands.count == 0)
            fail("exec needs a command, or --process FILE");
        apply_flags(invocation, &first);
        return first;
    }
    struct field field = field_load(path);
    struct oci_process process = process_parse(field);
    /* What the file does not mention stays as tight as the container has it. */
    if (!field_at(field, "capabilities").value)
        memcpy(process.capabilities, first.capabilities, sizeof(process.capabilities));
    if (!field_is_set(process.rlimits))
        process.rlimits = first.rlimits;
    process.terminal |= flag_is_set(invocation, FLAG_TTY);
    return process;
}

int oci_exec(const struct invocation *invocation)
{
    struct container container =
        container_open(invocation, "exec in", STATUS_CREATED | STATUS_RUNNING);
    log_default_to(container_path(&container, "log"));
    struct oci_process process = choose_process(invocation, &container);
    bool detached = flag_is_set(invocation, FLAG_DETACH);
    console_check(invocation, process.terminal, detached);
    struct waiter_process waiter = waiter_fork(invocation, &process, detached);
    if (waiter.pid == 0)
        join(&container, &process, waiter.preserved);
    waiter_await(&waiter);
    waiter_write_pid(invocation, waiter.pid);
    return detached ? 0 : waiter_follow(&waiter);
}
