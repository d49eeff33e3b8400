/*
 * Controlling terminals and job control.
 *
 * terminal->session and the kernel's pointer from that session change together. A terminal that has
 * hung up counts as nobody's, but stays tied to its session, because the foreground group hears of
 * the hang-up only when the leader exits.
 */
#include "terminal.h"

#include "kernel/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <string.h>

struct terminal *terminal_of_caller(void)
{
    struct terminal *terminal = caller->terminal();
    return terminal && !terminal->hung_up ? terminal : NULL;
}

static bool controls_caller(const struct terminal *terminal)
{
    const struct terminal *own = terminal_of_caller();
    return own && own == terminal;
}

pid_t terminal_foreground_group(const struct terminal *terminal)
{
    return terminal->hung_up ? 0 : terminal->foreground;
}

void terminal_signal_foreground(const struct terminal *terminal, int signal)
{
    if (terminal->foreground)
        caller->signal_group(terminal->foreground, signal);
}

void terminal_resize(struct terminal *terminal, const struct winsize *size)
{
    if (memcmp(size, &terminal->size, sizeof *size) == 0)
        return;
    terminal->size = *size;
    terminal_signal_foreground(terminal, SIGWINCH);
}

int terminal_check_foreground(struct terminal *terminal, int signal)
{
    pid_t group = caller->process_group();
    if (!controls_caller(terminal) || !terminal->foreground || group == terminal->foreground)
        return 0;
    if (caller->blocks_or_ignores(signal))
        return signal == SIGTTIN ? -EIO : 0;
    if (caller->group_is_orphaned(group))
        return -EIO;
    caller->signal_group(group, signal);
    return -ERESTARTSYS;
}

void terminal_leave_session(struct terminal *terminal)
{
    if (terminal->session)
        caller->set_session_terminal(terminal->session, NULL);
    terminal->session = 0;
    terminal->foreground = 0;
}

void terminal_session_ended(struct terminal *terminal)
{
    terminal_signal_foreground(terminal, SIGHUP);
    if (terminal->hung_up)
        terminal_signal_foreground(terminal, SIGCONT);
    terminal_leave_session(terminal);
}

int terminal_become_controlling(struct terminal *terminal, int file_flags, bool steal)
{
    bool administers = credentials_capable(caller->credentials(), CAP_SYS_ADMIN);
    if (caller->pid() != caller->session())
        return -EPERM;
    if (terminal->session == caller->session())
        return 0;
    if (terminal_of_caller() || (terminal->session && !(steal && administers)))
        return -EPERM;
    if ((file_flags & O_ACCMODE) == O_WRONLY && !administers)
        return -EPERM;
    if (caller->terminal())
        terminal_leave_session(caller->terminal());
    terminal_leave_session(terminal);
    terminal->session = caller->session();
    terminal->foreground = caller->process_group();
    caller->set_session_terminal(terminal->session, terminal);
    return 0;
}

static int give_up_terminal(struct terminal *terminal)
{
    if (caller->pid() != caller->session()) {
        caller->leave_terminal();
        return 0;
    }
    terminal_signal_foreground(terminal, SIGHUP);
    terminal_signal_foreground(terminal, SIGCONT);
    terminal_leave_session(terminal);
    return 0;
}

static int set_foreground(struct terminal *terminal, guest_address argument)
{
    int error = terminal_check_foreground(terminal, SIGTTOU);
    if (error)
        return error == -EIO ? -ENOTTY : error;
    pid_t group;
    if (guest_read(&group, argument, sizeof group) < 0)
        return -EFAULT;
    if (group < 0)
        return -EINVAL;
    if (!controls_caller(terminal))
        return -ENOTTY;
    pid_t session = caller->session_of_group(group);
    if (session != terminal->session)
        return session < 0 ? session : -EPERM;
    terminal->foreground = group;
    return 0;
}

long terminal_job_ioctl(struct file *file, unsigned request, guest_address argument)
{
    struct terminal *terminal = file->object;
    bool master = terminal_file_is_master(file);
    bool ours = controls_caller(terminal);
    switch (request) {
    case TIOCSCTTY:
        return terminal_become_controlling(terminal, file->flags, argument == 1);
    case TIOCNOTTY:
        return ours && !master ? give_up_terminal(terminal) : -ENOTTY;
    case TIOCSPGRP:
        return set_foreground(terminal, argument);
    case TIOCGPGRP:
        if (!master && !ours)
            return -ENOTTY;
        return guest_write(argument, &terminal->foreground, sizeof(pid_t));
    case TIOCGSID:
        if ((!master && !ours) || !terminal->session)
            return -ENOTTY;
        return guest_write(argument, &terminal->session, sizeof(pid_t));
    default:
        return -ENOTTY;
    }
}
