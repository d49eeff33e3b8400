/* Controlling terminals and job control. Each case leads a new session. */
#include "terminal_pair.h"

#include <sys/wait.h>

static void lead_session(void)
{
    CHECK_OK(setsid());
    open_pair();
    CHECK_OK(ioctl(slave, TIOCSCTTY, 0));
    count_signal(SIGHUP, SA_RESTART);
}

/* Returns 0 in the child, which is in a background group of its own. */
static pid_t fork_job(void)
{
    pid_t child = CHECK_OK(fork());
    /* Both sides do it, so that it holds whichever runs first. */
    CHECK_OK(setpgid(child, 0));
    return child;
}

static int stop_signal(pid_t child)
{
    int status;
    CHECK_EQUAL(waitpid(child, &status, WUNTRACED), child);
    CHECK(WIFSTOPPED(status));
    return WSTOPSIG(status);
}

static void await_signal(int signal)
{
    for (int waited = 0; !signals_seen[signal] && waited < PATIENCE_MILLISECONDS; waited++)
        test_sleep_milliseconds(1);
    CHECK_EQUAL(signals_seen[signal], 1);
}

TEST(a_leader_takes_the_first_terminal_it_opens)
{
    CHECK_OK(setsid());
    open_pair();
    CHECK_FAILS(open("/dev/tty", O_RDWR), ENXIO);
    CHECK_FAILS(tcgetpgrp(slave), ENOTTY);
    CHECK_EQUAL(tcgetpgrp(master), 0);
    CHECK_OK(open(ptsname(master), O_RDWR));
    CHECK_EQUAL(tcgetsid(slave), getpid());
    CHECK_EQUAL(tcgetpgrp(slave), getpid());
    send_text(CHECK_OK(open("/dev/tty", O_WRONLY)), "mine");
    CHECK_SHOWN("mine");
    open_pair();
    CHECK_FAILS(ioctl(slave, TIOCSCTTY, 0), EPERM);
    count_signal(SIGHUP, 0);
}

TEST(a_terminal_has_one_session)
{
    lead_session();
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        CHECK_OK(ioctl(slave, TIOCNOTTY));
        CHECK_FAILS(open("/dev/tty", O_RDWR), ENXIO);
        CHECK_OK(setsid());
        CHECK_FAILS(ioctl(slave, TIOCSCTTY, 0), EPERM);
        CHECK_FAILS(tcsetpgrp(slave, getpid()), ENOTTY);
        _exit(0);
    }
    CHECK_CHILD(child);
    CHECK_FAILS(tcsetpgrp(slave, -1), EINVAL);
    CHECK_FAILS(tcsetpgrp(slave, child), ESRCH);
    CHECK_OK(ioctl(slave, TIOCNOTTY));
    CHECK_EQUAL(signals_seen[SIGHUP], 1);
    CHECK_FAILS(tcgetsid(master), ENOTTY);
}

TEST(keys_signal_the_foreground_group)
{
    static const struct {
        const char *key, *echo;
        int signal;
    } keys[] = {{"\003", "^C", SIGINT}, {"\034", "^\\", SIGQUIT}, {"\032", "^Z", SIGTSTP}};
    lead_session();
    for (int i = 0; i < 3; i++) {
        count_signal(keys[i].signal, SA_RESTART);
        send_text(master, "lost");
        CHECK_SHOWN("lost");
        send_text(master, keys[i].key);
        await_signal(keys[i].signal);
        CHECK_SHOWN(keys[i].echo);
    }
    send_text(master, "\n");
    CHECK_STRING(read_once(slave), "\n");
}

TEST(a_new_size_signals_once)
{
    struct winsize size = {.ws_row = 30, .ws_col = 90}, seen;
    lead_session();
    count_signal(SIGWINCH, 0);
    CHECK_OK(ioctl(master, TIOCSWINSZ, &size));
    CHECK_OK(ioctl(master, TIOCSWINSZ, &size));
    CHECK_OK(ioctl(slave, TIOCGWINSZ, &seen));
    CHECK_EQUAL(seen.ws_col, 90);
    CHECK_EQUAL(signals_seen[SIGWINCH], 1);
}

TEST(a_background_read_waits_for_the_foreground)
{
    lead_session();
    pid_t job = fork_job();
    if (job == 0) {
        signal(SIGTTIN, SIG_IGN);
        CHECK_FAILS(read(slave, &(char){0}, 1), EIO);
        signal(SIGTTIN, SIG_DFL);
        CHECK_STRING(read_once(slave), "go\n");
        _exit(0);
    }
    CHECK_EQUAL(stop_signal(job), SIGTTIN);
    CHECK_OK(tcsetpgrp(slave, job));
    CHECK_OK(kill(job, SIGCONT));
    send_text(master, "go\n");
    CHECK_CHILD(job);
}

TEST(background_output_stops_only_with_tostop)
{
    lead_session();
    pid_t job = fork_job();
    if (job == 0) {
        send_text(slave, "free");
        modes.c_lflag |= TOSTOP;
        signal(SIGTTOU, SIG_IGN);
        apply_modes();
        signal(SIGTTOU, SIG_DFL);
        send_text(slave, "held");
        _exit(0);
    }
    CHECK_EQUAL(stop_signal(job), SIGTTOU);
    CHECK_SHOWN("free");
    CHECK_EQUAL(bytes_waiting(master), 0);
    CHECK_OK(tcsetpgrp(slave, job));
    CHECK_OK(kill(job, SIGCONT));
    CHECK_SHOWN("held");
    CHECK_CHILD(job);
}

TEST(a_hang_up_signals_the_leader)
{
    lead_session();
    close(master);
    await_signal(SIGHUP);
    CHECK_FAILS(open("/dev/tty", O_RDWR), ENXIO);
    open_pair();
    CHECK_OK(ioctl(slave, TIOCSCTTY, 0));
}

TEST(the_foreground_hears_when_the_leader_exits)
{
    int report[2];
    CHECK_OK(pipe(report));
    pid_t leader = CHECK_OK(fork());
    if (leader == 0) {
        lead_session();
        pid_t job = fork_job();
        if (job == 0) {
            await_signal(SIGHUP);
            send_text(report[1], "heard");
        } else {
            CHECK_OK(tcsetpgrp(slave, job));
        }
        _exit(0);
    }
    close(report[1]);
    CHECK_CHILD(leader);
    CHECK_STRING(read_once(report[0]), "heard");
}
