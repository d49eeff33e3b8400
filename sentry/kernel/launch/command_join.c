/*
 * Commands that join a running sandbox. Each has a channel of its own to the program that waits for
 * it, and is killed with its group if that program goes away. What it leaves behind runs on.
 */
#include "control.h"
#include "kernel/host.h"
#include "kernel/report.h"
#include "kernel/streams.h"
#include "platform/sched/scheduler.h"
#include "sentry/kernel/task/life.h"

#include <stdlib.h>
#include <string.h>

#define RECORDS_BYTES_MAX (16 * MIB)
#define REFUSED 125

struct joiner {
    struct command command;
    struct launch_set records;
    char *bytes; /* that the records point into */
    int terminals[LAUNCH_STREAMS];
    struct host_watch watch;
    bool watched;
};

static unsigned joiner_count;
static struct wait_queue leaving;

static void joiner_free(struct joiner *joiner)
{
    if (joiner->watched)
        host_watch_stop(&joiner->watch);
    host_close(joiner->command.channel);
    for (size_t i = 0; i < LAUNCH_STREAMS; i++) {
        if (joiner->command.streams[i] >= 0)
            host_close(joiner->command.streams[i]);
    }
    for (size_t i = 0; i < joiner->command.extra_count; i++) {
        if (joiner->command.extras[i].descriptor >= 0)
            host_close(joiner->command.extras[i].descriptor);
    }
    free(joiner->records.items);
    free(joiner->bytes);
    free(joiner);
    joiner_count--;
    wait_queue_wake(&leaving, WAIT_ANY);
}

static void see_off(void *owner)
{
    struct joiner *joiner = owner;
    standard_streams_flush(joiner->terminals);
    control_send(joiner->command.channel, CONTROL_EXITED, joiner->command.status, 0);
    joiner_free(joiner);
}

static void channel_ready(struct host_watch *watch, UNUSED uint32_t events)
{
    struct command *command = &CONTAINER_OF(watch, struct joiner, watch)->command;
    if (control_read(command) || !command->process)
        return;
    signal_send_to_group(command->process->group, SIGKILL);
    process_begin_exit(command->process, SIGKILL);
}

static void run_joined(void *owner)
{
    struct task *task = owner;
    struct command *command = task->process->report_context;
    task->fs = command_root();
    control_read(command);
    command_load(command, task);
    command_install_extras(command, task);
    control_send(command->channel, CONTROL_STARTED, 0, 0);
    task_serve(task);
}

static bool read_records(struct joiner *joiner, int descriptor)
{
    struct statx status;
    if (host_stat(descriptor, "", &status) < 0 || status.stx_size > RECORDS_BYTES_MAX)
        return false;
    size_t length = status.stx_size;
    joiner->bytes = malloc(length + 1);
    return joiner->bytes && host_read(descriptor, joiner->bytes, length, 0, 0) == (ssize_t)length &&
           launch_set_parse(&joiner->records, joiner->bytes, length) == 0;
}

/* Returns NULL, or why not. */
static const char *start(struct joiner *joiner, int records)
{
    struct command *command = &joiner->command;
    if (!command_first()->process)
        return "the sandbox is ending";
    if (!read_records(joiner, records))
        return "the command is too long, or the sentry is out of memory";
    joiner->watch.ready = channel_ready;
    joiner->watched = host_watch_start(&joiner->watch, command->channel) == 0;
    command->closer = joiner->watched ? fiber_create(see_off, joiner) : NULL;
    struct task *task =
        command->closer ? command_create_leader(command->records, run_joined) : NULL;
    if (!task) {
        if (command->closer)
            fiber_discard(command->closer);
        return "the sandbox has no room for another process; see its limits on them and on memory";
    }
    outside_events++;
    command_adopt(command, task);
    return NULL;
}

void command_join(const int descriptors[JOIN_DESCRIPTORS])
{
    struct joiner *joiner = calloc(1, sizeof(*joiner));
    if (!joiner) {
        for (size_t i = 0; i < JOIN_DESCRIPTORS; i++)
            host_close(descriptors[i]);
        return;
    }
    joiner_count++;
    joiner->command.records = &joiner->records;
    joiner->command.channel = descriptors[JOIN_CHANNEL];
    memcpy(joiner->command.streams, descriptors, sizeof(joiner->command.streams));
    memcpy(joiner->terminals, descriptors, sizeof(joiner->terminals));
    const char *problem = start(joiner, descriptors[JOIN_RECORDS]);
    host_close(descriptors[JOIN_RECORDS]);
    if (problem) {
        control_refuse(joiner->command.channel, REFUSED, "%s", problem);
        joiner_free(joiner);
    }
}

void command_await_joined(void)
{
    while (joiner_count > 0)
        wait_on_uninterruptibly(&leaving);
}
