/* Descriptors that name a process. One keeps the struct, but not the pid, after the reaping. */
#include "kernel/node.h"
#include "life.h"

#include <fcntl.h>
#include <poll.h>

static uint32_t pidfd_poll(struct file *file)
{
    const struct process *process = file->object;
    return !process->zombie ? 0 : POLLIN | POLLRDNORM | (process->leader ? 0 : POLLHUP);
}

static struct wait_queue *pidfd_queue(struct file *file)
{
    return &((struct process *)file->object)->exit_queue;
}

static void pidfd_show(struct file *file, struct text *text)
{
    const struct process *process = file->object;
    pid_t pid = process->leader ? process->pid : -1;
    text_printf(text, "Pid:\t%d\nNSpid:\t%d\n", pid, pid);
}

static void pidfd_release(struct file *file)
{
    process_put(file->object);
}

static const struct file_operations operations = {
    .kind = "[pidfd]",
    .poll = pidfd_poll,
    .queue = pidfd_queue,
    .show = pidfd_show,
    .release = pidfd_release,
};

int pidfd_create(struct process *process, int flags, struct file **file)
{
    int error = file_create_anonymous(&operations, process, O_RDWR | flags, S_IRWXU,
                                      file_next_inode_number(), file);
    if (!error)
        process->references++;
    return error;
}

struct process *pidfd_process(const struct file *file)
{
    return file->operations == &operations ? file->object : NULL;
}
