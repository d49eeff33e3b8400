#include "exec.h"

#include "credentials.h"
#include "kernel/vfs.h"
#include "life.h"
#include "sentry/kernel/time/timers.h"
#include "sentry/mm/zygote.h"
#include "sentry/syscalls/syscall.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>

#define SCRIPT_LINE_BYTES 256
#define SCRIPTS_NESTED_MAX 5

/* What an exec has gathered. None of it is the task's until commit. */
struct execution {
    struct file *file, *interpreter_file;
    struct elf_image program, interpreter;
    struct mm *mm;
    struct thread *thread;
    struct signal_actions *actions;
    char name[PATH_MAX + 32]; /* as the program sees it */
};

/* Splits a #! line in place. Returns false if it names no whole interpreter. */
static bool parse_script(char *line, char **interpreter, char **argument)
{
    char *end = strchr(line, '\n');
    bool whole = end || strlen(line) < SCRIPT_LINE_BYTES;
    *interpreter = line + 2 + strspn(line + 2, " \t");
    if (!whole && !strpbrk(*interpreter, " \t"))
        return false;
    end = end ? end : line + MIN(strlen(line), SCRIPT_LINE_BYTES - 1);
    while (end > *interpreter && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = 0;
    *argument = *interpreter + strcspn(*interpreter, " \t");
    if (**argument) {
        *(*argument)++ = 0;
        *argument += strspn(*argument, " \t");
    }
    return **interpreter != 0;
}

/* Leaves execution->file at a program that is no script. */
static int follow_scripts(struct execution *execution, struct string_block *arguments,
                          bool name_will_close)
{
    char previous[SCRIPT_LINE_BYTES + 1];
    for (int depth = 0;; depth++) {
        char line[SCRIPT_LINE_BYTES + 1] = {0};
        struct io io;
        int64_t offset = 0;
        io_from_local(&io, line, SCRIPT_LINE_BYTES);
        ssize_t count = file_read(execution->file, &io, &offset);
        if (count < 2 || line[0] != '#' || line[1] != '!')
            return count < 0 ? (int)count : 0;
        char *interpreter;
        char *argument;
        if (!parse_script(line, &interpreter, &argument))
            return -ENOEXEC;
        if (name_will_close || depth == SCRIPTS_NESTED_MAX)
            return name_will_close ? -ENOENT : -ELOOP;

        string_block_drop_first(arguments);
        if (string_block_prepend(arguments, depth ? previous : execution->name) < 0 ||
            (*argument && string_block_prepend(arguments, argument) < 0) ||
            string_block_prepend(arguments, interpreter) < 0)
            return -ENOMEM;
        snprintf(previous, sizeof(previous), "%s", interpreter);
        struct file *next;
        int error = vfs_open_program(AT_FDCWD, interpreter, 0, &next);
        if (error)
            return error;
        file_put(execution->file);
        execution->file = next;
    }
}

static int read_images(struct execution *execution)
{
    char path[PATH_MAX];
    int error = elf_read(execution->file, &execution->program);
    if (!error)
        error = elf_read_interpreter(&execution->program, path);
    if (error || !path[0])
        return error;
    struct file *file;
    error = vfs_open_program(AT_FDCWD, path, 0, &file);
    if (error)
        return error;
    execution->interpreter_file = file;
    return elf_read(file, &execution->interpreter) < 0 ? -ELIBBAD : 0;
}

static int build_memory(struct execution *execution, struct task *task,
                        const struct string_block *arguments, const struct string_block *variables)
{
    struct mm *mm;
    struct elf_image *interpreter = execution->interpreter_file ? &execution->interpreter : NULL;
    bool is_from_zygote = interpreter && zygote_take(interpreter, &mm, &execution->thread);
    int error = is_from_zygote ? 0 : mm_create(&mm, &execution->thread);
    if (error)
        return error;
    execution->mm = mm;
    mm_begin_counting_traps(mm, execution->file);
    uint64_t limit = task->process->limits[RLIMIT_STACK].rlim_cur;
    uint64_t least = page_up(arguments->length + variables->length + 64 * KIB +
                             (arguments->count + variables->count) * sizeof(guest_address));
    thread_set_current(execution->thread);
    error = elf_load(mm, &execution->program, is_from_zygote ? NULL : interpreter,
                     mm_stack_bytes(MAX(limit, least)), !(task->personality & ADDR_NO_RANDOMIZE));
    /* The loader's calls are sure to come. */
    if (!error && interpreter && platform_patches())
        mm_patch_known_sites(mm, interpreter->bias + interpreter->header.e_entry);
    if (!error)
        error = stack_build(mm, &(struct stack_contents){arguments, variables, execution->name,
                                                         &execution->program, interpreter});
    thread_set_current(task->thread);
    return error == -ESRCH ? -ENOMEM : error;
}

/* The task ends up alone, and with the process's own id. */
static void end_other_tasks(struct task *task)
{
    struct process *process = task->process;
    process_recall_tasks(process);
    while (process->task_count > 1)
        wait_on_uninterruptibly(&process->exit_queue);
    timer_cancel(&process->straggler_timer);
    struct task *leader = process->leader;
    if (leader == task)
        return;
    LIST_FOR_EACH(struct process, child, &process->children, sibling)
        child->parent_tid = process->pid;
    pid_transfer(task, leader);
    task->start_time = leader->start_time;
    process->leader = task;
    task_free(leader);
}

static void switch_memory(struct execution *execution, struct task *task)
{
    struct process *process = task->process;
    struct mm *mm = execution->mm;
    process->survivor = task;
    if (task->mm) {
        mm->deny_write_execute =
            task->mm->deny_write_execute && !task->mm->children_may_write_execute;
        process_leave_space(process);
        task_leave_memory(task);
    }
    if (process->task_count > 1 || process->leader != task)
        end_other_tasks(task);
    process->survivor = NULL;
    mm->program = file_get(execution->file);
    task_enter_memory(task, mm, execution->thread);
    execution->mm = NULL;
    process->space = space_get(mm->space);
    process_limits_changed(process, RLIMIT_AS);

    const struct elf_image *first =
        execution->interpreter_file ? &execution->interpreter : &execution->program;
    task->thread->registers =
        registers_for_program(first->bias + first->header.e_entry, mm->stack_start);
    task->resumption.loaded = false;
    task->resumption.context.bases = (struct segment_bases){0};
    task->resumption.parts = CONTEXT_BASES | CONTEXT_FRESH_VECTOR_STATE;
}

static void commit(struct execution *execution, struct task *task, const char *short_name)
{
    struct process *process = task->process;
    switch_memory(execution, task);
    if (syscall_unshare_descriptors() < 0) {
        process_begin_exit(process, SIGSEGV);
        return;
    }
    descriptor_table_close_on_exec(task->descriptors);

    signal_actions_reset_handlers(execution->actions);
    signal_actions_put(process->actions);
    process->actions = execution->actions;
    execution->actions = NULL;
    task->signal_stack = (struct signal_stack){.flags = SS_DISABLE};
    task->signalled = true;
    process_timers_exec(process);
    process->has_executed = true;
    process->has_had_threads = false;
    process->exit_signal = SIGCHLD;
    LIST_FOR_EACH(struct process, child, &process->children, sibling)
        child->parent_has_executed = true;
    memset(task->name, 0, sizeof(task->name));
    memcpy(task->name, short_name, strnlen(short_name, sizeof(task->name) - 1));
    if (credentials_exec(task) < 0)
        process_begin_exit(process, SIGSEGV);
}

/* Returns whether the name leads through a descriptor that the exec will close. */
static bool choose_name(struct execution *execution, int directory, const char *path)
{
    bool will_close = false;
    if (directory == AT_FDCWD || path[0] == '/') {
        snprintf(execution->name, sizeof(execution->name), "%s", path);
    } else {
        snprintf(execution->name, sizeof(execution->name), "/dev/fd/%d%s%s", directory,
                 path[0] ? "/" : "", path);
        descriptor_table_peek(caller->descriptors(), directory, &will_close);
    }
    return will_close;
}

static int execute(struct execution *execution, int directory, const char *path,
                   struct string_block *arguments, const struct string_block *variables)
{
    struct task *task = task_current();
    int error = arguments->count ? 0 : string_block_append(arguments, "");
    if (!error)
        error = follow_scripts(execution, arguments, choose_name(execution, directory, path));
    if (!error)
        error = read_images(execution);
    if (!error)
        error = build_memory(execution, task, arguments, variables);
    if (!error && !(execution->actions = signal_actions_copy(task->process->actions)))
        error = -ENOMEM;
    if (error || task_is_doomed(task))
        return error ? error : -EINTR;

    char real_path[PATH_MAX];
    if (!path[0] && file_describe(execution->file, real_path, sizeof(real_path)) > 0)
        path = real_path;
    const char *slash = strrchr(path, '/');
    commit(execution, task, slash ? slash + 1 : path);
    if (execution->interpreter_file)
        zygote_note_use(&execution->interpreter);
    return 0;
}

int exec_program(struct file *file, int directory, const char *path, struct string_block *arguments,
                 const struct string_block *variables)
{
    struct execution execution;
    execution.file = file;
    execution.interpreter_file = NULL;
    execution.mm = NULL;
    execution.actions = NULL;
    int error = execute(&execution, directory, path, arguments, variables);

    if (execution.mm) {
        thread_release(execution.thread);
        mm_put(execution.mm);
    }
    if (execution.actions)
        signal_actions_put(execution.actions);
    file_put(execution.interpreter_file);
    file_put(execution.file);
    return error;
}
