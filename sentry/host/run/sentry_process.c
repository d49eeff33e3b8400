/*
 * Starting and ending the sentry. Three things end the group when interpose is killed: the kernel's
 * signal for the pipe below, the end of the control channel, and then the sentry's own such pipe.
 */
#include "sentry_process.h"

#include "host/support.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Whichever end the kernel closes first as we die, the other one signals the group. */
static int tie_to_our_life(const int ends[2], pid_t group)
{
    for (int i = 0; i < 2; i++) {
        if (fcntl(ends[i], F_SETOWN, -group) < 0 || fcntl(ends[i], F_SETSIG, SIGKILL) < 0 ||
            fcntl(ends[i], F_SETFL, O_ASYNC) < 0)
            return -1;
    }
    return 0;
}

struct sentry_process sentry_process_start(int descriptors[LAUNCH_FIRST_FREE])
{
    const char *program = path_of_program("interpose-sentry");
    const char *stub = path_of_program("interpose-stub");
    const int on = 1;
    /* A sentry that has stopped reading must not keep us from its time limit. */
    const struct timeval patience = {.tv_sec = 1};
    int channel[2];
    int life[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0 ||
        setsockopt(channel[0], SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) < 0 ||
        setsockopt(channel[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        pipe2(life, O_CLOEXEC) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        fail("cannot prepare the sandbox: %m");
    descriptors[LAUNCH_CONTROL] = channel[1];
    descriptors[LAUNCH_STUB] = open(stub, O_RDONLY | O_CLOEXEC);
    if (descriptors[LAUNCH_STUB] < 0)
        fail("cannot open %s: %m", stub);

    struct sentry_process process = {.group = process_spawn(program, descriptors),
                                     .control = channel[0]};
    if (process.group < 0)
        fail("%s", error_message());
    close(descriptors[LAUNCH_CONTROL]);
    close(descriptors[LAUNCH_STUB]);
    if (tie_to_our_life(life, process.group) < 0) {
        int error = errno;
        sentry_process_end(&process);
        fail("cannot tie the sandbox's life to ours: %s", strerror(error));
    }
    return process;
}

int sentry_process_receive(struct sentry_process *process, struct control_message *message)
{
    memset(message, 0, sizeof(*message));
    /* There is room for the credentials alone, so the kernel drops any descriptor that is sent. */
    _Alignas(struct cmsghdr) char extra[CMSG_SPACE(sizeof(struct ucred))];
    struct iovec part = {message, sizeof(*message)};
    struct msghdr header = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = extra, .msg_controllen = sizeof(extra)};
    ssize_t length = recvmsg(process->control, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    /* A reset is reported ahead of the messages that the sentry sent before it went. */
    if (length < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNRESET))
        return 0;
    if (length <= 0)
        return error_set("the sentry has gone");
    const struct cmsghdr *first = CMSG_FIRSTHDR(&header);
    if (first && first->cmsg_type == SCM_CREDENTIALS) {
        struct ucred sender;
        memcpy(&sender, CMSG_DATA(first), sizeof(sender));
        process->sentry = sender.pid;
    }
    message->text[CONTROL_TEXT_MAX - 1] = '\0';
    return 1;
}

void sentry_process_send(const struct sentry_process *process, struct control_message *message)
{
    send(process->control, message, offsetof(struct control_message, text) + 1, MSG_NOSIGNAL);
}

int sentry_process_end(struct sentry_process *process)
{
    kill(-process->group, SIGKILL);
    pid_t sentry = process->sentry ? process->sentry : process->group;
    int result = 0;
    /* We are a subreaper, so guests whose parent has died are ours to wait for too. */
    for (;;) {
        int status;
        pid_t reaped = waitpid(-process->group, &status, __WALL);
        if (reaped < 0 && errno != EINTR)
            break;
        if (reaped == sentry)
            result = status;
    }
    close(process->control);
    return result;
}
