/*
 * The sandbox's first task, and the sandbox's end.
 *
 * The command is a child of init, a process that runs no code, and leads a session. When it exits
 * every other process is killed, and what they wrote is handed on before the sentry exits.
 */
#include "attributes.h"
#include "control.h"
#include "credentials.h"
#include "ipc.h"
#include "life.h"
#include "netstack.h"
#include "platform/platform.h"
#include "platform/scheduler.h"
#include "report.h"
#include "sentry/mm/sites.h"
#include "sentry/proc/proc.h"
#include "streams.h"
#include "timers.h"
#include "vfs.h"

#include <stdlib.h>
#include <string.h>

static struct process *command;
static struct fiber *closer;
static unsigned raised_walls;
static int exit_status;

static void *must_have(void *object)
{
    if (!object)
        report_fatal("the sentry is out of memory");
    return object;
}

struct process *command_process(void)
{
    return command;
}

static void close_sandbox(UNUSED void *owner)
{
    LIST_FOR_EACH(struct process, process, &all_processes, link) {
        if (process != init_process)
            process_begin_exit(process, SIGKILL);
    }
    while (!list_is_empty(&init_process->children))
        wait_on_uninterruptibly(&init_process->child_queue);
    if (launch_has_option("statistics"))
        report_send(&(struct control_message){
            CONTROL_STATISTICS, {call_counts.calls, call_counts.traps, call_counts.crossings}, ""});
    control_send(CONTROL_EXITED, exit_status, 0);

    netstack_drain();
    standard_streams_drain();
    netstack_stop();
    ipc_stop();
    sites_stop();
    task_free(init_process->leader);
    process_put(init_process);
    vfs_stop();
#ifdef INTERPOSE_SANITIZE
    object_counts_check();
#endif
    platform_exit();
}

static void report_command(struct process *process, int status)
{
    if (process->zombie) {
        command = NULL;
        exit_status = status;
        fiber_wake(closer);
    } else if (status != STATUS_CONTINUED) {
        control_send(CONTROL_STOPPED, WSTOPSIG(status), 0);
    }
}

static void gather(const char *key, struct string_block *block)
{
    LAUNCH_FOR_EACH(record, key) {
        if (string_block_append(block, record->fields[0]) < 0)
            must_have(NULL);
    }
}

static void enter_file_tree(struct task *task)
{
    const struct launch_record *umask = launch_next("umask", NULL);
    const struct launch_record *directory = launch_next("directory", NULL);
    task->descriptors = must_have(descriptor_table_create());
    proc_register();
    task->fs = vfs_start();
    fs_context_set_umask(task->fs, umask ? strtoul(umask->fields[0], NULL, 8) : 022);
    int error = directory ? vfs_change_directory(directory->fields[0]) : 0;
    if (error)
        report_fatal("cannot start in %s: %s", directory->fields[0], strerrordesc_np(-error));
    error = standard_streams_open();
    if (error)
        report_fatal("cannot open the standard streams: %s", strerrordesc_np(-error));
}

static void run_command(void *owner)
{
    struct task *task = owner;
    struct string_block arguments = {0};
    struct string_block variables = {0};
    enter_file_tree(task);
    netstack_start();
    gather("argument", &arguments);
    gather("variable", &variables);
    int status = command_execute(&arguments, &variables);
    string_block_release(&arguments);
    string_block_release(&variables);
    if (status)
        task_exit(task, W_EXITCODE(status, 0));
    control_send(CONTROL_STARTED, raised_walls, 0);
    task_serve(task);
}

static struct credentials *launch_credentials(void)
{
    const struct launch_record *user = launch_next("user", NULL);
    size_t count = 0;
    LAUNCH_FOR_EACH(record, "group")
        count++;
    gid_t *groups = must_have(calloc(count + 1, sizeof(*groups)));
    count = 0;
    LAUNCH_FOR_EACH(record, "group")
        groups[count++] = strtoul(record->fields[0], NULL, 10);
    struct credentials *credentials =
        credentials_create(user ? strtoul(user->fields[0], NULL, 10) : 0,
                           user ? strtoul(user->fields[1], NULL, 10) : 0, groups, count);
    free(groups);
    return must_have(credentials);
}

static struct task *create_leader(void)
{
    struct task *task;
    struct process *process = must_have(process_create());
    if (task_create(run_command, &task) < 0)
        must_have(NULL);
    process->actions = must_have(signal_actions_copy(NULL));
    memcpy(process->limits, machine.limits, sizeof(process->limits));
    task->credentials = launch_credentials();
    task_attributes_init(task);
    task_join(task, process);
    process_set_ids(process, process->pid, process->pid);
    return task;
}

void command_start(unsigned walls)
{
    raised_walls = walls;
    closer = must_have(fiber_create(close_sandbox, NULL));

    /* Under as-init, init takes the number 0, which no guest can name. */
    pids_start(launch_has_option("as-init") ? 0 : 1);
    struct task *init = create_leader();
    init_process = init->process;
    fiber_discard(init->fiber);
    init->fiber = NULL;
    strcpy(init->name, "init");

    struct task *task = create_leader();
    command = task->process;
    command->report = report_command;
    command->exit_signal = SIGCHLD;
    process_set_parent(command, init_process, init->tid);
    process_timers_watch_limit(command);
    LAUNCH_FOR_EACH(record, "ignore") {
        int signal = (int)strtol(record->fields[0], NULL, 10);
        if (signal_is_valid(signal))
            command->actions->of[signal].handler = SIGNAL_IGNORE;
    }
    fiber_wake(task->fiber);
}
