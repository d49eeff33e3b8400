/*
 * The sandbox's first task, and the sandbox's end.
 *
 * The command is a child of init, a process that runs no code, and leads a session. When it exits
 * every other process is killed, and what they wrote is handed on before the sentry exits.
 */
#include "control.h"
#include "kernel/netstack.h"
#include "kernel/report.h"
#include "kernel/streams.h"
#include "kernel/vfs.h"
#include "platform/platform.h"
#include "platform/sched/scheduler.h"
#include "sentry/kernel/ipc/ipc.h"
#include "sentry/kernel/task/life.h"
#include "sentry/mm/sites.h"
#include "sentry/mm/zygote.h"
#include "sentry/proc/proc.h"

#include <string.h>

static struct command first = {&launch_records, LAUNCH_CONTROL, .streams = {0, 1, 2}};
static struct fs_context *root;
static unsigned raised_walls;
static bool released;
static struct wait_queue release_queue;

static void *must_have(void *object)
{
    if (!object)
        report_fatal("the sentry is out of memory");
    return object;
}

struct command *command_first(void)
{
    return &first;
}

struct fs_context *command_root(void)
{
    return root ? fs_context_copy(root) : NULL;
}

void command_release(void)
{
    released = true;
    wait_queue_wake(&release_queue, WAIT_ANY);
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
    control_send(LAUNCH_CONTROL, CONTROL_EXITED, first.status, 0);
    command_await_joined();

    netstack_drain();
    standard_streams_drain();
    netstack_stop();
    ipc_stop();
    zygote_stop();
    sites_stop();
    task_free(init_process->leader);
    process_put(init_process);
    fs_context_put(root);
#ifdef INTERPOSE_SANITIZE
    /* Nothing is pending in the caches, so they are freed only to look for leaks. */
    vfs_stop();
    object_counts_check();
#endif
    platform_exit();
}

static void run_first(void *owner)
{
    struct task *task = owner;
    proc_register();
    root = vfs_start();
    netstack_start();
    task->fs = command_root();
    command_load(&first, task);
    control_send(LAUNCH_CONTROL, CONTROL_STARTED, raised_walls, 0);
    while (!released && !task_is_doomed(task))
        wait_on_uninterruptibly(&release_queue);
    command_install_extras(&first, task);
    task_serve(task);
}

void command_start(unsigned walls)
{
    raised_walls = walls;
    released = !launch_has_option("held");
    first.closer = must_have(fiber_create(close_sandbox, NULL));

    /* Under as-init, init takes the number 0, which no guest can name. */
    pids_start(launch_has_option("as-init") ? 0 : 1);
    struct task *init = must_have(command_create_leader(&launch_records, run_first));
    init_process = init->process;
    fiber_discard(init->fiber);
    init->fiber = NULL;
    strcpy(init->name, "init");

    command_adopt(&first, must_have(command_create_leader(&launch_records, run_first)));
}
