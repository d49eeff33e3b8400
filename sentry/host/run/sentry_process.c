/*
 * Starting and ending the sentry. Three things end the group when interpose is killed: the kernel's
 * signal for the pipe below, the end of the control channel, and then the sentry's own such pipe.
 */
#include "sentry_process.h"

#include "host/support.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns 0 or an errno. Copies are made first, so that no move overwrites what another needs. */
static int arrange(posix_spawn_file_actions_t *actions, const int descriptors[LAUNCH_FIRST_FREE],
                   int copies[LAUNCH_FIRST_FREE])
{
    int error = 0;
    for (int number = 0; number < LAUNCH_FIRST_FREE; number++) {
        copies[number] = -1;
        if (error)
            continue;
        if (descriptors[number] < 0) {
            error = posix_spawn_file_actions_addclose(actions, number);
            continue;
        }
        copies[number] = fcntl(descriptors[number], F_DUPFD_CLOEXEC, LAUNCH_FIRST_FREE);
        error = copies[number] < 0
                    ? errno
                    : posix_spawn_file_actions_adddup2(actions, copies[number], number);
    }
    return error ? error : posix_spawn_file_actions_addclosefrom_np(actions, LAUNCH_FIRST_FREE);
}

pid_t process_spawn(const char *program, const int descriptors[LAUNCH_FIRST_FREE])
{
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);

    pid_t child = 0;
    int copies[LAUNCH_FIRST_FREE];
    char *arguments[] = {(char *)path_name(program), NULL};
    char *environment[] = {NULL};
    int error = arrange(&actions, descriptors, copies);
    if (!error)
        error = posix_spawn(&child, program, &actions, &attributes, arguments, environment);
    if (error)
        fail("cannot start %s: %s", program, strerror(error));
    for (int number = 0; number < LAUNCH_FIRST_FREE; number++) {
        if (copies[number] >= 0)
            close(copies[number]);
    }
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return child;
}

/* Whichever end the kernel closes first as we die, the other one signals the group. */
static bool tie_to_our_life(const int ends[2], pid_t group)
{
    for (int i = 0; i < 2; i++) {
        if (fcntl(ends[i], F_SETOWN, -group) < 0 || fcntl(ends[i], F_SETSIG, SIGKILL) < 0 ||
            fcntl(ends[i], F_SETFL, O_ASYNC) < 0)
            return false;
    }
    return true;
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
    close(descriptors[LAUNCH_CONTROL]);
    close(descriptors[LAUNCH_STUB]);
    if (!tie_to_our_life(life, process.group)) {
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
        return -1;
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
