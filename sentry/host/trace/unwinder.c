/*
 * See unwinder.h. Neither side is trusted: only the messages of include/wire/trace.h pass, and the
 * sentry always hears that a backtrace is over. The unwinder starts with the first one.
 */
#include "unwinder.h"

#include "wire/trace.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_MILLISECONDS 10000
#define FRAME_BYTES_MAX 1024

static struct {
    pid_t pid; /* 0 while there is no unwinder */
    int channel;
    bool busy;
    int64_t deadline; /* 0 until the loop has told the time */
    size_t tid;
    size_t frames;
    char *stacks[TRACE_TIDS];
} unwinder;

int unwinder_descriptor(void)
{
    return unwinder.busy ? unwinder.channel : -1;
}

void unwinder_stop(void)
{
    if (!unwinder.pid)
        return;
    kill(unwinder.pid, SIGKILL);
    waitpid(unwinder.pid, NULL, 0);
    close(unwinder.channel);
    unwinder.pid = 0;
}

static int start(void)
{
    const struct timeval patience = {.tv_sec = 1};
    int descriptors[LAUNCH_FIRST_FREE];
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    memset(descriptors, -1, sizeof(descriptors));
    descriptors[STDIN_FILENO] = ends[1];
    pid_t pid = process_spawn(path_of_program("interpose-unwind"), descriptors);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return -1;
    }
    unwinder.pid = pid;
    unwinder.channel = ends[0];
    return 0;
}

static void finish(const struct sentry_process *sentry, bool failed)
{
    if (failed)
        unwinder_stop();
    unwinder.busy = false;
    sentry_process_send(sentry, &(struct control_message){.kind = CONTROL_UNWIND_DONE});
}

void unwinder_take(const struct sentry_process *sentry, const struct control_message *message)
{
    if (message->kind == CONTROL_UNWIND) {
        unwinder.busy = true;
        unwinder.deadline = 0;
        unwinder.frames = 0;
        unwinder.tid = (uint64_t)message->values[0] % TRACE_TIDS;
        free(unwinder_claim(message->values[0]));
    }
    if (unwinder.busy && ((!unwinder.pid && start() < 0) ||
                          send(unwinder.channel, message, sizeof(*message), MSG_NOSIGNAL) < 0))
        finish(sentry, true);
}

static void keep_frame(char *text)
{
    text[FRAME_BYTES_MAX] = '\0';
    char **stack = &unwinder.stacks[unwinder.tid];
    char *longer;
    if (unwinder.frames++ < UNWIND_FRAMES_MAX &&
        asprintf(&longer, "%s%s\n", *stack ? *stack : "", text) >= 0) {
        free(*stack);
        *stack = longer;
    }
}

void unwinder_pump(const struct sentry_process *sentry)
{
    if (!unwinder.busy)
        return;
    struct control_message message = {0};
    ssize_t length = recv(unwinder.channel, &message, sizeof(message), MSG_DONTWAIT);
    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (message.kind == CONTROL_UNWIND_AREA || message.kind == CONTROL_UNWIND_READ) {
        sentry_process_send(sentry, &message);
    } else if (message.kind == CONTROL_UNWIND_FRAME) {
        trace_make_printable(message.text, 0);
        keep_frame(message.text);
    } else {
        finish(sentry, message.kind != CONTROL_UNWIND_DONE);
    }
}

int64_t unwinder_watch(const struct sentry_process *sentry, int64_t now)
{
    if (unwinder.busy && !unwinder.deadline)
        unwinder.deadline = now + PATIENCE_MILLISECONDS;
    if (unwinder.busy && now >= unwinder.deadline)
        finish(sentry, true);
    return unwinder.busy ? unwinder.deadline : INT64_MAX;
}

char *unwinder_claim(int64_t tid)
{
    char **slot = &unwinder.stacks[(uint64_t)tid % TRACE_TIDS];
    char *stack = *slot;
    *slot = NULL;
    return stack;
}
