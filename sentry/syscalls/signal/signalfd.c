/* Signals that are read. The file holds only a set: the signals are those of whoever reads it. */
#include "sentry/syscalls/syscall.h"

#include "kernel/node.h"
#include "sentry/kernel/task/task.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/signalfd.h>

static uint64_t set_of(const struct file *file)
{
    return *(const uint64_t *)file->object;
}

static bool is_fault(int signal)
{
    return signal == SIGILL || signal == SIGFPE || signal == SIGSEGV || signal == SIGBUS ||
           signal == SIGTRAP;
}

/* Which members of a siginfo mean something depends on its code, and then on its signal. */
static struct signalfd_siginfo record_of(const siginfo_t *info)
{
    struct signalfd_siginfo record = {
        .ssi_signo = info->si_signo, .ssi_errno = info->si_errno, .ssi_code = info->si_code};
    bool specific = info->si_code > SI_USER && info->si_code < SI_KERNEL;
    if (specific && is_fault(info->si_signo)) {
        record.ssi_addr = (uintptr_t)info->si_addr;
    } else if ((specific && info->si_signo != SIGCHLD) || info->si_code == SI_SIGIO) {
        record.ssi_band = info->si_band;
        record.ssi_fd = info->si_fd;
    } else if (info->si_code == SI_TIMER) {
        record.ssi_tid = info->si_timerid;
        record.ssi_overrun = info->si_overrun;
    } else {
        record.ssi_pid = info->si_pid;
        record.ssi_uid = info->si_uid;
    }
    if (specific && info->si_signo == SIGCHLD) {
        record.ssi_status = info->si_status;
        record.ssi_utime = info->si_utime;
        record.ssi_stime = info->si_stime;
    }
    if (info->si_code < SI_USER && info->si_code != SI_SIGIO) {
        record.ssi_int = info->si_int;
        record.ssi_ptr = (uintptr_t)info->si_ptr;
    }
    return record;
}

static ssize_t signal_file_read(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    struct task *task = task_current();
    if (io->remaining < sizeof(struct signalfd_siginfo))
        return -EINVAL;
    ssize_t done = 0;
    while (io->remaining >= sizeof(struct signalfd_siginfo)) {
        siginfo_t info;
        int error = 0;
        if (signal_take(task, set_of(file), &info)) {
            struct signalfd_siginfo record = record_of(&info);
            if (io_put(io, &record, sizeof record) == sizeof record)
                done += sizeof record;
            else
                error = -EFAULT;
        } else if (done || (flags & O_NONBLOCK)) {
            error = -EAGAIN;
        } else {
            error = wait_on(&task->process->signal_queue, POLLIN, DEADLINE_NEVER);
        }
        if (error)
            return done ? done : error;
    }
    return done;
}

static uint32_t signal_file_poll(struct file *file)
{
    const struct task *task = task_current();
    return task && ((task->pending.set | task->process->pending.set) & set_of(file)) ? POLLIN : 0;
}

static struct wait_queue *signal_file_queue(UNUSED struct file *file)
{
    return &task_current()->process->signal_queue;
}

static void signal_file_show(struct file *file, struct text *text)
{
    text_printf(text, "sigmask:\t%016lx\n", set_of(file));
}

static void signal_file_release(struct file *file)
{
    free(file->object);
}

static const struct file_operations signal_file_operations = {
    .kind = "[signalfd]",
    .read = signal_file_read,
    .poll = signal_file_poll,
    .queue = signal_file_queue,
    .show = signal_file_show,
    .release = signal_file_release,
};

static long create(uint64_t set, int flags)
{
    uint64_t *object = malloc(sizeof *object);
    if (!object)
        return -ENOMEM;
    *object = set;
    SCOPED_FILE *file = NULL;
    int error =
        file_create_anonymous(&signal_file_operations, object, O_RDWR | (flags & O_NONBLOCK), 0600,
                              file_next_inode_number(), &file);
    if (error)
        free(object);
    return error ? error : descriptor_install(file, flags & SFD_CLOEXEC);
}

static long create_or_change(const struct syscall *call, int flags)
{
    int descriptor = call->arguments[0];
    uint64_t set;
    if (call->arguments[2] != sizeof set)
        return -EINVAL;
    if (guest_read(&set, call->arguments[1], sizeof set) < 0)
        return -EFAULT;
    if (flags & ~(SFD_CLOEXEC | SFD_NONBLOCK))
        return -EINVAL;
    set &= ~SIGNALS_UNBLOCKABLE;
    if (descriptor == -1)
        return create(set, flags);

    SCOPED_FILE *file = descriptor_get(descriptor);
    if (!file)
        return -EBADF;
    if (file->operations != &signal_file_operations)
        return -EINVAL;
    *(uint64_t *)file->object = set;
    wait_queue_wake(signal_file_queue(file), POLLIN);
    return descriptor;
}

long sys_signalfd(const struct syscall *call)
{
    return create_or_change(call, 0);
}

long sys_signalfd4(const struct syscall *call)
{
    return create_or_change(call, call->arguments[3]);
}
