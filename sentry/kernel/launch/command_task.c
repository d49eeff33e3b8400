/* A command's task, from its records: who it is, where it starts, and what it runs. */
#include "control.h"
#include "kernel/streams.h"
#include "kernel/vfs.h"
#include "platform/sched/scheduler.h"
#include "sentry/kernel/task/attributes.h"
#include "sentry/kernel/task/credentials.h"
#include "sentry/kernel/task/life.h"
#include "sentry/kernel/time/timers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_UMASK 022
#define REFUSED 125

static uint64_t number_in(const struct launch_record *record, size_t field)
{
    return strtoull(record->fields[field], NULL, 10);
}

static void set_capabilities(struct credentials *credentials, const struct launch_record *record)
{
    uint64_t *const sets[] = {&credentials->effective, &credentials->permitted,
                              &credentials->inheritable, &credentials->bounding,
                              &credentials->ambient};
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        *sets[i] = number_in(record, i) & CAPABILITIES_ALL;
    credentials->effective &= credentials->permitted;
    credentials->ambient &= credentials->permitted & credentials->inheritable;
}

static struct credentials *make_credentials(const struct launch_set *records)
{
    if (!launch_set_next(records, "user", NULL))
        records = &launch_records;
    const struct launch_record *user = launch_set_next(records, "user", NULL);
    gid_t *groups = calloc(records->count + 1, sizeof(*groups));
    if (!groups)
        return NULL;
    size_t count = 0;
    LAUNCH_SET_FOR_EACH(record, records, "group")
        groups[count++] = number_in(record, 0);
    struct credentials *credentials = credentials_create(
        user ? number_in(user, 0) : 0, user ? number_in(user, 1) : 0, groups, count);
    free(groups);
    const struct launch_record *capabilities = launch_set_next(records, "capabilities", NULL);
    if (credentials && capabilities)
        set_capabilities(credentials, capabilities);
    return credentials;
}

static void set_limits(struct process *process, const struct launch_set *records)
{
    memcpy(process->limits, machine.limits, sizeof(process->limits));
    LAUNCH_SET_FOR_EACH(record, records, "rlimit") {
        uint64_t resource = number_in(record, 0);
        uint64_t most = resource == RLIMIT_NOFILE ? DESCRIPTORS_MAX : RLIM_INFINITY;
        if (resource < RLIM_NLIMITS)
            process->limits[resource] =
                (struct rlimit){MIN(number_in(record, 1), most), MIN(number_in(record, 2), most)};
    }
}

struct task *command_create_leader(const struct launch_set *records, void (*entry)(void *task))
{
    struct task *task;
    struct credentials *credentials = make_credentials(records);
    struct process *process = process_create();
    if (process)
        process->actions = signal_actions_copy(NULL);
    if (!credentials || !process || !process->actions || task_create(entry, &task) < 0) {
        credentials_put(credentials);
        if (process)
            process_put(process);
        return NULL;
    }
    set_limits(process, records);
    LAUNCH_SET_FOR_EACH(record, records, "ignore") {
        if (signal_is_valid((int)number_in(record, 0)))
            process->actions->of[number_in(record, 0)].handler = SIGNAL_IGNORE;
    }
    task->credentials = credentials;
    task_attributes_init(task);
    if (launch_set_next(records, "no-new-privileges", NULL))
        task->no_new_privileges = true;
    task_join(task, process);
    process_set_ids(process, process->pid, process->pid);
    return task;
}

static void report_change(struct process *process, int status)
{
    struct command *command = process->report_context;
    if (process->zombie) {
        command->process = NULL;
        command->status = status;
        fiber_wake(command->closer);
    } else if (status != STATUS_CONTINUED) {
        control_send(command->channel, CONTROL_STOPPED, WSTOPSIG(status), 0);
    }
}

void command_adopt(struct command *command, struct task *task)
{
    struct process *process = command->process = task->process;
    process->report = report_change;
    process->report_context = command;
    process->exit_signal = SIGCHLD;
    process_set_parent(process, init_process, init_process->pid);
    process_timers_watch_limit(process);
    fiber_wake(task->fiber);
}

static int gather(const struct launch_set *records, const char *key, struct string_block *block)
{
    LAUNCH_SET_FOR_EACH(record, records, key) {
        if (string_block_append(block, record->fields[0]) < 0)
            return -ENOMEM;
    }
    return 0;
}

static bool sets_variable(const struct launch_set *records, const char *assignment)
{
    LAUNCH_SET_FOR_EACH(record, records, "variable") {
        if (strncmp(record->fields[0], assignment, strcspn(assignment, "=") + 1) == 0)
            return true;
    }
    return false;
}

static int inherit_variables(const struct launch_set *records, struct string_block *variables)
{
    LAUNCH_FOR_EACH(record, "variable") {
        if (strcmp(record->fields[1], "own") != 0 && !sets_variable(records, record->fields[0]) &&
            string_block_append(variables, record->fields[0]) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int prepare(struct command *command, struct task *task)
{
    const struct launch_record *umask = launch_set_next(command->records, "umask", NULL);
    const struct launch_record *directory = launch_set_next(command->records, "directory", NULL);
    task->descriptors = descriptor_table_create();
    if (!task->descriptors || !task->fs)
        return control_refuse(command->channel, REFUSED, "the sentry is out of memory");
    fs_context_set_umask(task->fs, umask ? strtoul(umask->fields[0], NULL, 8) : DEFAULT_UMASK);
    int error = standard_streams_open(command->records, command->streams);
    if (error)
        return control_refuse(command->channel, REFUSED, "cannot open the standard streams: %s",
                              strerrordesc_np(-error));
    error = directory ? vfs_change_directory(directory->fields[0]) : 0;
    if (error)
        return control_refuse(command->channel, REFUSED, "cannot start in %s: %s",
                              directory->fields[0], strerrordesc_np(-error));
    return 0;
}

static int execute(const struct command *command)
{
    const struct launch_set *records = command->records;
    struct string_block arguments = {0};
    struct string_block variables = {0};
    int status;
    if (gather(records, "argument", &arguments) < 0 ||
        gather(records, "variable", &variables) < 0 ||
        (records != &launch_records && inherit_variables(records, &variables) < 0))
        status = control_refuse(command->channel, REFUSED, "the sentry is out of memory");
    else
        status = command_execute(command->channel, &arguments, &variables);
    string_block_release(&arguments);
    string_block_release(&variables);
    return status;
}

void command_load(struct command *command, struct task *task)
{
    int status = prepare(command, task);
    if (!status)
        status = execute(command);
    if (status)
        task_exit(task, W_EXITCODE(status, 0));
}

void command_install_extras(struct command *command, struct task *task)
{
    for (unsigned i = 0; i < command->extra_count; i++) {
        int descriptor = command->extras[i].descriptor;
        command->extras[i].descriptor = -1;
        int error =
            standard_streams_add(LAUNCH_STREAMS + i, descriptor, command->extras[i].is_file);
        if (error) {
            control_refuse(command->channel, REFUSED, "cannot pass descriptor %u on: %s",
                           LAUNCH_STREAMS + i, strerrordesc_np(-error));
            task_exit(task, W_EXITCODE(REFUSED, 0));
        }
    }
}
