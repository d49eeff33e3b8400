/* Making processes and threads, and replacing their programs. */
#include "kernel/vfs.h"
#include "sentry/kernel/ipc/ipc.h"
#include "sentry/kernel/task/exec.h"
#include "sentry/kernel/task/life.h"
#include "sentry/syscalls/syscall.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <string.h>

long sys_fork(UNUSED const struct syscall *call)
{
    return task_clone(&(struct clone_request){.exit_signal = SIGCHLD});
}

long sys_vfork(UNUSED const struct syscall *call)
{
    return task_clone(&(struct clone_request){CLONE_VM | CLONE_VFORK, .exit_signal = SIGCHLD});
}

long sys_clone(const struct syscall *call)
{
    uint32_t flags = call->arguments[0];
    if ((flags & CLONE_PIDFD) && (flags & CLONE_PARENT_SETTID))
        return -EINVAL;
    return task_clone(&(struct clone_request){
        .flags = flags & ~CSIGNAL,
        .exit_signal = (int)(flags & CSIGNAL),
        .stack = call->arguments[1],
        .parent_tid = call->arguments[2],
        .pidfd = call->arguments[2],
        .child_tid = call->arguments[3],
        .thread_pointer = call->arguments[4],
    });
}

static bool is_valid(const struct clone_args *given)
{
    const uint64_t known = (UINT32_MAX & ~(CSIGNAL | CLONE_DETACHED)) | CLONE_NEWTIME |
                           CLONE_CLEAR_SIGHAND | CLONE_INTO_CGROUP;
    return !(given->flags & ~known) && given->exit_signal <= SIGNAL_COUNT &&
           !given->set_tid == !given->set_tid_size && !given->stack == !given->stack_size &&
           given->stack_size <= USER_ADDRESS_END &&
           given->stack <= USER_ADDRESS_END - given->stack_size &&
           !((given->flags & CLONE_SIGHAND) && (given->flags & CLONE_CLEAR_SIGHAND)) &&
           !((given->flags & (CLONE_THREAD | CLONE_PARENT)) && given->exit_signal);
}

long sys_clone3(const struct syscall *call)
{
    union {
        struct clone_args known;
        char bytes[PAGE_BYTES];
    } copy;
    const struct clone_args *given = &copy.known;
    size_t size = call->arguments[1];
    if (size > sizeof(copy) || size < CLONE_ARGS_SIZE_VER0)
        return size > sizeof(copy) ? -E2BIG : -EINVAL;
    copy.known = (struct clone_args){0};
    if (guest_read(copy.bytes, call->arguments[0], size) < 0)
        return -EFAULT;
    for (size_t i = sizeof(*given); i < size; i++) {
        if (copy.bytes[i])
            return -E2BIG;
    }
    if (!is_valid(given))
        return -EINVAL;
    if (given->set_tid || (given->flags & CLONE_INTO_CGROUP))
        return given->set_tid ? -EPERM : -EBADF;
    return task_clone(&(struct clone_request){
        .flags = given->flags,
        .exit_signal = (int)given->exit_signal,
        .stack = given->stack + given->stack_size,
        .parent_tid = given->parent_tid,
        .child_tid = given->child_tid,
        .pidfd = given->pidfd,
        .thread_pointer = given->tls,
    });
}

int syscall_unshare_descriptors(void)
{
    struct task *task = task_current();
    if (descriptor_table_users(task->descriptors) == 1)
        return 0;
    struct descriptor_table *own = descriptor_table_copy(task->descriptors);
    if (!own)
        return -ENOMEM;
    descriptor_table_put(task->descriptors);
    task->descriptors = own;
    return 0;
}

static bool is_alone(const struct task *task, uint64_t flags)
{
    return !((flags & (CLONE_THREAD | CLONE_SIGHAND | CLONE_VM)) &&
             task->process->task_count > 1) &&
           !((flags & (CLONE_SIGHAND | CLONE_VM)) && task->process->actions->references > 1) &&
           !((flags & CLONE_VM) && task->mm->users > 1);
}

long sys_unshare(const struct syscall *call)
{
    struct task *task = task_current();
    uint64_t flags = call->arguments[0];
    const uint64_t known = CLONE_THREAD | CLONE_SIGHAND | CLONE_VM | CLONE_FS | CLONE_FILES |
                           CLONE_SYSVSEM | NAMESPACE_FLAGS;
    if ((flags & ~known) || !is_alone(task, flags))
        return -EINVAL;
    int error = namespaces_refuse(flags);
    if (!error && (flags & CLONE_FILES))
        error = syscall_unshare_descriptors();
    if (error)
        return error;
    if (flags & CLONE_FS) {
        struct fs_context *own = fs_context_copy(task->fs);
        if (!own)
            return -ENOMEM;
        fs_context_put(task->fs);
        task->fs = own;
    }
    if (flags & CLONE_SYSVSEM)
        semaphore_undo_exit(task);
    return 0;
}

long sys_setns(const struct syscall *call)
{
    SCOPED_FILE *file = descriptor_get((int)call->arguments[0]);
    return file ? -EINVAL : -EBADF;
}

/* arguments holds the addresses of the path, the arguments and the variables. */
static long execute(int directory, const uint64_t arguments[3], int flags)
{
    char path[PATH_MAX];
    CLEANUP(string_block_release) struct string_block words = {0};
    CLEANUP(string_block_release) struct string_block variables = {0};
    ssize_t length = guest_read_string(path, arguments[0], sizeof(path));
    if (length < 0)
        return length;
    struct file *program;
    int error = vfs_open_program(directory, path, flags, &program);
    if (error)
        return error;
    size_t room = stack_room_for_strings(caller->limit(RLIMIT_STACK)) - length - 1;
    error = string_block_read(&words, arguments[1], &room);
    if (!error)
        error = string_block_read(&variables, arguments[2], &room);
    if (error) {
        file_put(program);
        return error;
    }
    return exec_program(program, directory, path, &words, &variables);
}

long sys_execve(const struct syscall *call)
{
    return execute(AT_FDCWD, call->arguments, 0);
}

long sys_execveat(const struct syscall *call)
{
    return execute((int)call->arguments[0], call->arguments + 1, (int)call->arguments[4]);
}
