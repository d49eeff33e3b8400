#include "control.h"

#include "host.h"
#include "life.h"
#include "platform/platform.h"
#include "report.h"

#include <errno.h>
#include <string.h>

/* A fiber that waits for interpose to read the host's figures. Answers come in order. */
struct query {
    struct list_link link;
    int64_t *values;
    struct wait_queue queue;
};

static struct list queries;

void control_send(enum control_kind kind, int64_t first, int64_t second)
{
    struct control_message message;
    memset(&message, 0, offsetof(struct control_message, text) + 1);
    message.kind = kind;
    message.values[0] = first;
    message.values[1] = second;
    report_send(&message);
}

/* The channel's buffer is small, so few queries may be under way at once. */
void task_query_usage(const struct task *task, int64_t values[8])
{
    static struct sleep_lock turn;
    memset(values, 0, 8 * sizeof(*values));
    const struct thread *thread = task->thread;
    if (!thread || thread->space->dead)
        return;
    pid_t pid = thread->space->pid;
    pid_t tid = thread->tid;
    struct query query = {.values = values};
    sleep_lock_take(&turn);
    list_append(&queries, &query.link);
    control_send(CONTROL_USAGE_QUERY, pid, tid);
    while (list_is_linked(&query.link))
        wait_on_uninterruptibly(&query.queue);
    sleep_lock_release(&turn);
}

static void take_usage(const struct control_message *message)
{
    struct query *query = LIST_ITEM(list_pop(&queries), struct query, link);
    if (!query)
        return;
    memcpy(query->values, message->values, sizeof(message->values));
    wait_queue_wake(&query->queue, WAIT_ANY);
}

static void pass_signal(const struct control_message *message)
{
    struct process *command = command_process();
    int signal = (int)message->values[0];
    if (!command || !signal_is_valid(signal))
        return;
    outside_events++;
    siginfo_t info = signal_from_kernel(signal);
    if (message->values[1] == 1)
        signal_send_to_group(command->group, signal);
    else
        signal_send_to_process(command, &info);
}

static void receive(UNUSED struct host_watch *watch, UNUSED uint32_t events)
{
    for (;;) {
        struct control_message message = {0};
        struct iovec part = {&message, sizeof(message)};
        struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
        ssize_t length = host_receive(LAUNCH_CONTROL, &header, MSG_DONTWAIT);
        if (length == -EAGAIN)
            return;
        if (length <= 0 && length != -EINTR)
            platform_exit();
        if (message.kind == CONTROL_SIGNAL)
            pass_signal(&message);
        else if (message.kind == CONTROL_USAGE)
            take_usage(&message);
    }
}

void control_start(void)
{
    static struct host_watch watch = {.ready = receive};
    if (host_watch_start(&watch, LAUNCH_CONTROL) < 0)
        report_fatal("cannot watch the control channel; the host may be out of memory");
}
