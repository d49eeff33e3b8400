#include "waiter.h"

#include "log.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIGNAL_STATUS_BASE 128

/* Each packet is a failure's message, or a lone NUL for a step that went well. */
static int to_parent = -1;

static void tell_parent(const char *message)
{
    send(to_parent, message, strlen(message) + 1, MSG_NOSIGNAL);
}

static void fail_through_parent(const char *message)
{
    tell_parent(message);
    _exit(EXIT_FAILURE);
}

struct waiter_process waiter_fork(const struct invocation *invocation,
                                  const struct oci_process *process, bool detached)
{
    int ends[2];
    int preserved = preserved_count(invocation);
    closefrom(LAUNCH_STREAMS + preserved); /* what the engine has leaked */
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (pid < 0)
        fail("cannot start a process: %m");
    close(ends[pid != 0]);
    if (pid != 0) {
        for (int i = 0; i < preserved; i++)
            close(LAUNCH_STREAMS + i);
        return (struct waiter_process){pid, ends[0], 0};
    }

    to_parent = ends[1];
    log_on_failure(fail_through_parent);
    /* A container does not inherit what its engine ignores. */
    for (int number = 1; number <= SIGSYS; number++)
        signal(number, SIG_DFL);
    const char *console = flag_text(invocation, FLAG_CONSOLE_SOCKET, "");
    if (detached || console[0])
        setsid();
    if (console[0])
        console_open(console, process->console_size);
    return (struct waiter_process){0, to_parent, preserved};
}

void waiter_pause(void)
{
    tell_parent("");
    if (recv(to_parent, &(char){0}, 1, 0) != 1)
        _exit(EXIT_FAILURE);
}

void waiter_ready(void)
{
    log_on_failure(NULL);
    tell_parent("");
    close(to_parent);
}

void waiter_finish(const struct outcome *outcome)
{
    const struct strings *failures = &outcome->failures;
    if (!outcome->started)
        fail("%s", failures->count ? process_explain(failures->items[0], outcome->status)
                                   : "the process was killed before it could start");
    for (size_t i = 0; i < failures->count; i++)
        notice("%s", failures->items[i]);
    if (outcome->signal && outcome->status == SIGNAL_STATUS_BASE + outcome->signal) {
        sigset_t fatal;
        sigemptyset(&fatal);
        sigaddset(&fatal, outcome->signal);
        prctl(PR_SET_DUMPABLE, 0);
        signal(outcome->signal, SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &fatal, NULL);
        raise(outcome->signal);
    }
    _exit(outcome->status);
}

void waiter_await(const struct waiter_process *waiter)
{
    char message[2 * CONTROL_TEXT_MAX] = "";
    ssize_t length = recv(waiter->channel, message, sizeof(message) - 1, 0);
    if (length > 0 && !message[0])
        return;
    waitpid(waiter->pid, NULL, 0);
    fail("%s", message[0] ? message
                          : "the process was killed as it started; is its memory limit too low?");
}

void waiter_continue(const struct waiter_process *waiter)
{
    send(waiter->channel, "", 1, MSG_NOSIGNAL);
}

void waiter_write_pid(const struct invocation *invocation, pid_t pid)
{
    const char *path = flag_text(invocation, FLAG_PID_FILE, "");
    if (path[0] && file_replace(path_absolute(path, NULL), text_format("%d", pid)) < 0) {
        kill(pid, SIGKILL);
        fail("%s; give --pid-file a path that you can write", error_message());
    }
}

int waiter_follow(const struct waiter_process *waiter)
{
    sigset_t taken;
    sigfillset(&taken);
    sigdelset(&taken, SIGTSTP);
    sigdelset(&taken, SIGTTIN);
    sigprocmask(SIG_BLOCK, &taken, NULL);
    /* So that the far end of a pipe notices when the guest closes it. */
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    int status = 0;
    while (waitpid(waiter->pid, &status, WNOHANG) == 0) {
        siginfo_t arrived;
        /* What a terminal sends has reached the waiter too. */
        if (sigwaitinfo(&taken, &arrived) > 0 && arrived.si_code <= SI_USER)
            kill(waiter->pid, arrived.si_signo);
    }
    return WIFSIGNALED(status) ? SIGNAL_STATUS_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
