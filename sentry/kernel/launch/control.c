#include "control.h"

#include "kernel/host.h"
#include "kernel/report.h"
#include "kernel/vfs.h"
#include "platform/platform.h"
#include "sentry/kernel/task/life.h"
#include "sentry/kernel/trace/tracing.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Where the figures go that a fiber has asked interpose for; NULL once they have come. */
static int64_t *awaited_values;
static struct wait_queue answer_queue;

void control_send(int channel, enum control_kind kind, int64_t first, int64_t second)
{
    struct control_message message;
    memset(&message, 0, offsetof(struct control_message, text) + 1);
    message.kind = kind;
    message.values[0] = first;
    message.values[1] = second;
    report_send_to(channel, &message);
}

int control_refuse(int channel, int status, const char *format, ...)
{
    struct control_message message = {.kind = CONTROL_FAILED, .values = {status}};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof(message.text), format, arguments);
    va_end(arguments);
    report_send_to(channel, &message);
    return status;
}

/* One question at a time, since the channel's buffer is small. */
static void ask(const struct control_message *question, int64_t values[8])
{
    static struct sleep_lock turn;
    sleep_lock_take(&turn);
    awaited_values = values;
    report_send_to(LAUNCH_CONTROL, question);
    while (awaited_values)
        wait_on_uninterruptibly(&answer_queue);
    sleep_lock_release(&turn);
}

void task_query_usage(const struct task *task, int64_t values[8])
{
    memset(values, 0, 8 * sizeof(*values));
    const struct thread *thread = task->thread;
    if (thread && !thread->space->dead)
        ask(&(struct control_message){CONTROL_USAGE_QUERY,
                                      .values = {thread->space->pid, thread->tid}},
            values);
}

void task_query_pages(const struct task *task, guest_address start, guest_address end, bool anew,
                      int64_t values[8])
{
    memset(values, 0, 8 * sizeof(*values));
    if (task->mm && !task->mm->space->dead)
        ask(&(struct control_message){CONTROL_PAGES_QUERY,
                                      .values = {task->mm->space->pid, start, end, anew}},
            values);
}

void task_query_residency(guest_address address, int64_t bits[8])
{
    pid_t pid = thread_current()->space->pid;
    ask(&(struct control_message){CONTROL_RESIDENCY_QUERY, .values = {pid, address}}, bits);
}

static void take_usage(const struct control_message *message)
{
    if (!awaited_values)
        return;
    memcpy(awaited_values, message->values, sizeof(message->values));
    awaited_values = NULL;
    wait_queue_wake(&answer_queue, WAIT_ANY);
}

static void pass_signal(struct process *command, const struct control_message *message)
{
    int signal = (int)message->values[0];
    if (!command || !signal_is_valid(signal))
        return;
    outside_events++;
    siginfo_t info = signal_from_kernel(signal);
    if (message->values[1] == SIGNAL_ITS_GROUP) {
        signal_send_to_group(command->group, signal);
    } else if (message->values[1] == SIGNAL_EVERYONE) {
        LIST_FOR_EACH(struct process, process, &all_processes, link) {
            if (!process->zombie)
                signal_send_to_process(process, &info);
        }
    } else {
        signal_send_to_process(command, &info);
    }
}

/* Fewer descriptors arrive than were sent if the sentry has run out of them. */
static void take_descriptors(struct command *command, const struct control_message *message,
                             const struct cmsghdr *rights)
{
    int descriptors[JOIN_DESCRIPTORS + 1];
    size_t count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    memcpy(descriptors, CMSG_DATA(rights), count * sizeof(int));
    if (message->kind == CONTROL_JOIN && count == JOIN_DESCRIPTORS) {
        command_join(descriptors);
        return;
    }
    if (message->kind == CONTROL_DESCRIPTOR && count == 1 &&
        command->extra_count < CONTROL_DESCRIPTORS_MAX) {
        command->extras[command->extra_count].descriptor = descriptors[0];
        command->extras[command->extra_count++].is_file = message->values[0];
        return;
    }
    for (size_t i = 0; i < count; i++)
        host_close(descriptors[i]);
}

bool control_read(struct command *command)
{
    for (;;) {
        struct control_message message = {0};
        _Alignas(struct cmsghdr) char extra[CMSG_SPACE(JOIN_DESCRIPTORS * sizeof(int))];
        struct iovec part = {&message, sizeof(message)};
        struct msghdr header = {.msg_iov = &part,
                                .msg_iovlen = 1,
                                .msg_control = extra,
                                .msg_controllen = sizeof(extra)};
        ssize_t length = host_receive(command->channel, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (length == -EINTR)
            continue;
        if (length <= 0)
            return length == -EAGAIN;
        if (CMSG_FIRSTHDR(&header))
            take_descriptors(command, &message, CMSG_FIRSTHDR(&header));
        else if (message.kind >= CONTROL_UNWIND_AREA && message.kind <= CONTROL_UNWIND_DONE &&
                 command == command_first())
            backtrace_take_request(&message);
        else if (message.kind == CONTROL_SIGNAL)
            pass_signal(command->process, &message);
        else if (message.kind == CONTROL_USAGE)
            take_usage(&message);
        else if (message.kind == CONTROL_RELEASE)
            command_release();
        else if (message.kind == CONTROL_MEMORY_SHORT)
            vfs_note_memory_shortage();
    }
}

static void receive(UNUSED struct host_watch *watch, UNUSED uint32_t events)
{
    if (!control_read(command_first()))
        platform_exit();
}

void control_start(void)
{
    static struct host_watch watch = {.ready = receive};
    if (host_watch_start(&watch, LAUNCH_CONTROL) < 0)
        report_fatal("cannot watch the control channel; the host may be out of memory");
}
