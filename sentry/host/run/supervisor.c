/*
 * The loop of a running sandbox. The sentry may have been taken over, so what it says is bounded
 * and escaped, and the time and memory limits hold without its help. With nothing to relay, no
 * limit to watch and the guests idle, the loop sleeps.
 */
#include "supervisor.h"

#include "cgroup.h"
#include "join.h"
#include "sentry/host/network/network_log.h"
#include "sentry/host/trace/trace_output.h"
#include "sentry/host/trace/unwinder.h"
#include "stall.h"
#include "usage.h"

#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define NEVER INT64_MAX
#define GRACE_MILLISECONDS 2000      /* from SIGTERM to SIGKILL at a timeout */
#define WIND_DOWN_MILLISECONDS 30000 /* for the sentry to exit after the command */
#define SAMPLE_MILLISECONDS 25
#define SIGNAL_STATUS_BASE 128

enum watched {
    WATCHED_CONTROL,
    WATCHED_SIGNALS,
    WATCHED_NETWORK,
    WATCHED_CONTROL_SOCKET,
    WATCHED_UNWINDER,
    WATCHED_QUESTION,
    WATCHED_STREAMS,
    WATCHED_TOTAL = WATCHED_STREAMS + STREAMS_POLL_COUNT,
};

struct loop {
    struct supervision *parts;
    struct outcome outcome;
    bool has_status;
    bool over;
    bool timed_out;
    bool asked_to_stop;
    int64_t terminate_at;
    int64_t kill_at;
    int64_t sample_at;
};

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

int supervisor_take_signals(struct launch_builder *records)
{
    static const int passed[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGUSR1, SIGUSR2,
                                 SIGALRM, SIGTSTP, SIGCONT, SIGWINCH};
    sigset_t taken;
    sigemptyset(&taken);
    for (size_t i = 0; i < ARRAY_SIZE(passed); i++)
        sigaddset(&taken, passed[i]);
    sigaddset(&taken, STALL_TERMINATED);
    sigaddset(&taken, RESERVE_STIRRED);
    for (int number = 1; number <= SIGSYS; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            LAUNCH_ADD(records, "ignore", text_format("%d", number));
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* or the kernel would reap for us, and free the group's number */
    sigprocmask(SIG_BLOCK, &taken, NULL);
    stall_start();
    int descriptor = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    if (descriptor < 0)
        fail("cannot watch for signals: %m");
    return descriptor;
}

static void send_signal(const struct loop *loop, int number, bool to_group)
{
    struct control_message message = {.kind = CONTROL_SIGNAL, .values = {number, to_group}};
    sentry_process_send(&loop->parts->process, &message);
}

static bool is_foreground_job(void)
{
    for (int descriptor = 0; descriptor < STREAMS_COUNT; descriptor++) {
        if (tcgetpgrp(descriptor) == getpgrp())
            return true;
    }
    return false;
}

/*
 * The command has stopped, so a shell that waits for us must see us stop too. With no shell to
 * continue us, we keep running. Either way a guest cannot outlast --timeout by stopping itself.
 */
static void stop_with_command(struct loop *loop)
{
    if (!loop->asked_to_stop && !is_foreground_job())
        return;
    loop->asked_to_stop = false;
    int64_t deadline = MIN(loop->terminate_at, loop->kill_at);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    struct itimerspec when = {.it_value = {.tv_sec = deadline == NEVER ? 0 : deadline / 1000 + 1}};
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0)
        return;
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    streams_suspend(loop->parts->streams);
    timer_settime(timer, TIMER_ABSTIME, &when, NULL);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    timer_delete(timer);
    /* The kernel does not stop an orphaned group, and then no one else sends this. */
    kill(getpid(), SIGCONT);
}

static void note_stir(const struct loop *loop)
{
    if (loop->parts->reserve)
        reserve_note_stir(loop->parts->reserve, now());
}

static void pass_signals(struct loop *loop)
{
    struct signalfd_siginfo arrived;
    while (read(loop->parts->signals, &arrived, sizeof(arrived)) == sizeof(arrived)) {
        int number = (int)arrived.ssi_signo == STALL_TERMINATED ? SIGTERM : (int)arrived.ssi_signo;
        if (number == RESERVE_STIRRED) {
            note_stir(loop);
            continue;
        }
        if (number == SIGWINCH) {
            streams_resize(loop->parts->streams);
            continue;
        }
        /* The sentry takes no signal while it waits for an answer. */
        if (number == SIGINT || number == SIGTERM || number == SIGHUP)
            questions_abandon(loop->parts->questions);
        loop->asked_to_stop |= number == SIGTSTP;
        if (number == SIGCONT)
            streams_resume(loop->parts->streams);
        /* A terminal signals the whole job, and so does a shell that continues one. */
        send_signal(loop, number, arrived.ssi_code == SI_KERNEL || number == SIGCONT);
    }
}

static void note(struct strings *notes, const char *event, const char *key, const char *text)
{
    if (event)
        network_log_text(event, key, text);
    if (notes->count < NOTES_MAX && !strings_contain(notes, text))
        strings_add(notes, text_copy(text, strlen(text)));
}

static void settle(struct loop *loop, int status)
{
    if (loop->has_status)
        return;
    loop->has_status = true;
    loop->outcome.status = status;
    loop->terminate_at = NEVER;
    loop->kill_at = MIN(loop->kill_at, now() + WIND_DOWN_MILLISECONDS);
}

static int shell_status(int status)
{
    return WIFSIGNALED(status) ? SIGNAL_STATUS_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static void handle_message(struct loop *loop, struct control_message *message)
{
    struct outcome *outcome = &loop->outcome;
    int64_t value = message->values[0];
    switch (message->kind) {
    case CONTROL_FAILED:
        note(&outcome->failures, NULL, NULL, message->text);
        settle(loop,
               value == EXIT_NOT_EXECUTABLE || value == EXIT_NOT_FOUND ? value : EXIT_REFUSED);
        break;
    case CONTROL_STARTED:
        outcome->started = true;
        outcome->walls = value;
        if (loop->parts->on_start)
            loop->parts->on_start();
        loop->parts->on_start = NULL;
        break;
    case CONTROL_EXITED:
        outcome->signal = WIFSIGNALED(value) ? WTERMSIG(value) : 0;
        settle(loop, shell_status((int)value));
        break;
    case CONTROL_STOPPED:
        stop_with_command(loop);
        break;
    case CONTROL_UNSUPPORTED:
        note(&outcome->unsupported, "unsupported", "call", message->text);
        break;
    case CONTROL_LIMIT:
        note(&outcome->limits, "limit", "limit", message->text);
        break;
    case CONTROL_NEW_PROCESS:
        note_stir(loop);
        break;
    case CONTROL_MASKED_READ:
        note(&outcome->masked_reads, "masked-read", "path", message->text);
        break;
    case CONTROL_NETWORK_DENIED:
        network_note_denied(loop->parts->network, message);
        break;
    case CONTROL_STATISTICS:
        if (settings_has(loop->parts->settings, OPTION_DIAGNOSTIC) && !loop->has_status)
            notice("%ld calls: %ld trapped, %ld crossed to the sentry", value, message->values[1],
                   message->values[2]);
        break;
    case CONTROL_TRACE:
        trace_output_take(message);
        stall_note_progress();
        break;
    case CONTROL_UNWIND:
    case CONTROL_UNWIND_DATA:
        unwinder_take(&loop->parts->process, message);
        break;
    case CONTROL_RESIDENCY_QUERY:
        usage_answer_residency(&loop->parts->process, message);
        sentry_process_send(&loop->parts->process, message);
        break;
    case CONTROL_FOLLOW_QUERY:
    case CONTROL_TRACKED_QUERY:
        questions_take(loop->parts->questions, message);
        break;
    case CONTROL_USAGE_QUERY:
    case CONTROL_PAGES_QUERY:
        usage_answer(&loop->parts->process, message);
        sentry_process_send(&loop->parts->process, message);
        break;
    default:
        break;
    }
}

static void serve_control(struct loop *loop)
{
    struct control_message message;
    int result = sentry_process_receive(&loop->parts->process, &message);
    /* The rest are about a whole sandbox. */
    bool ours = loop->parts->process.group || message.kind <= CONTROL_STOPPED;
    if (result > 0 && ours)
        handle_message(loop, &message);
    loop->over = result < 0;
}

static void note_memory_kill(struct loop *loop)
{
    note(&loop->outcome.limits, "limit", "limit",
         text_format("memory (--memory %s), so the largest process was killed",
                     settings_text(loop->parts->settings, OPTION_MEMORY, "")));
}

static void sample_memory(struct loop *loop)
{
    uint64_t limit = settings_number(loop->parts->settings, OPTION_MEMORY);
    int64_t start = now();
    if (loop->outcome.started && usage_enforce_memory(&loop->parts->process, limit))
        note_memory_kill(loop);
    /* With many large processes a sample is slow; spend at most a tenth of a core on it. */
    loop->sample_at = now() + MAX(SAMPLE_MILLISECONDS, 10 * (now() - start));
}

static void note_limit(struct loop *loop, const char *text)
{
    if (text)
        note(&loop->outcome.limits, "limit", "limit", text);
}

/* Returns when it is due again. */
static int64_t keep_reserve(struct loop *loop)
{
    struct reserve *reserve = loop->parts->reserve;
    if (reserve && now() >= reserve_due(reserve))
        note_limit(loop, reserve_serve(reserve, &loop->parts->process, now()));
    return reserve ? reserve_due(reserve) : NEVER;
}

/* Returns how long poll may sleep. */
static int serve_clocks(struct loop *loop)
{
    if (now() >= loop->sample_at)
        sample_memory(loop);
    if (now() >= loop->terminate_at) {
        loop->timed_out = true;
        loop->terminate_at = NEVER;
        loop->kill_at = now() + GRACE_MILLISECONDS;
        send_signal(loop, SIGTERM, true);
    }
    /* The sentry still has output for a terminal that the user has paused. */
    if (loop->has_status && !loop->timed_out && streams_are_held_up(loop->parts->streams))
        loop->kill_at = now() + WIND_DOWN_MILLISECONDS;
    loop->over |= now() >= loop->kill_at;
    int64_t next = MIN(loop->sample_at, MIN(loop->terminate_at, loop->kill_at));
    int64_t overdue_at = unwinder_watch(&loop->parts->process, now());
    int64_t reserve_at = keep_reserve(loop);
    next = MIN(next, MIN(overdue_at, reserve_at));
    int64_t left = next - now();
    return next == NEVER ? -1 : (int)MAX(0, MIN(left, INT_MAX));
}

static void serve_once(struct loop *loop)
{
    struct supervision *parts = loop->parts;
    int milliseconds = serve_clocks(loop);
    struct pollfd set[WATCHED_TOTAL] = {
        [WATCHED_CONTROL] = {parts->process.control, POLLIN, 0},
        [WATCHED_SIGNALS] = {parts->signals, POLLIN, 0},
        [WATCHED_NETWORK] = {parts->network ? network_descriptor(parts->network) : -1, POLLIN, 0},
        [WATCHED_CONTROL_SOCKET] = {loop->outcome.started ? parts->control_socket : -1, POLLIN, 0},
        [WATCHED_UNWINDER] = {unwinder_descriptor(), POLLIN, 0},
        [WATCHED_QUESTION] = {questions_descriptor(parts->questions), POLLIN, 0},
    };
    streams_fill_poll(parts->streams, set + WATCHED_STREAMS);
    if (loop->over || poll(set, WATCHED_TOTAL, milliseconds) <= 0)
        return;
    streams_pump(parts->streams, set + WATCHED_STREAMS);
    if (set[WATCHED_NETWORK].revents)
        network_pump(parts->network);
    if (set[WATCHED_CONTROL_SOCKET].revents)
        control_socket_relay(parts->control_socket, &parts->process);
    if (set[WATCHED_QUESTION].revents)
        questions_answer(parts->questions);
    if (set[WATCHED_SIGNALS].revents)
        pass_signals(loop);
    if (set[WATCHED_UNWINDER].revents)
        unwinder_pump(&parts->process);
    if (set[WATCHED_CONTROL].revents)
        serve_control(loop);
}

static void account_for_end(struct loop *loop, int sentry_status)
{
    struct outcome *outcome = &loop->outcome;
    if (loop->timed_out) {
        const struct setting *timeout = settings_last(loop->parts->settings, OPTION_TIMEOUT);
        outcome->status = EXIT_TIMED_OUT;
        strings_add(&outcome->failures,
                    text_format("out of time (%s)", setting_label(OPTION_TIMEOUT, timeout)));
    } else if (outcome->failures.count == 0 && (!loop->has_status || sentry_status != 0)) {
        const char *how = WIFSIGNALED(sentry_status)
                              ? text_format("of SIG%s", sigabbrev_np(WTERMSIG(sentry_status)))
                              : text_format("with status %d", WEXITSTATUS(sentry_status));
        outcome->status = EXIT_REFUSED;
        strings_add(&outcome->failures,
                    text_format("the sandbox's kernel died %s; what the command had written is "
                                "still in the overlay",
                                how));
    }
}

struct outcome supervisor_run(struct supervision *supervision)
{
    int64_t timeout = (int64_t)settings_number(supervision->settings, OPTION_TIMEOUT);
    struct loop loop = {
        .parts = supervision,
        .terminate_at = timeout ? now() + timeout : NEVER,
        .kill_at = NEVER,
        .sample_at = settings_has(supervision->settings, OPTION_MEMORY) ? 0 : NEVER,
    };
    if (timeout)
        stall_set_timeout(timeout);
    note_stir(&loop);
    while (!loop.over)
        serve_once(&loop);
    if (supervision->control_socket >= 0)
        close(supervision->control_socket);
    if (supervision->process.group) {
        account_for_end(&loop, sentry_process_end(&supervision->process));
    } else if (!loop.has_status) {
        loop.outcome.status = EXIT_REFUSED;
        strings_add(&loop.outcome.failures, "the sandbox ended before the command did");
    }
    questions_abandon(supervision->questions);
    unwinder_stop();
    if (cgroup_has_killed(supervision->cgroup))
        note_memory_kill(&loop);
    else if (supervision->reserve)
        note_limit(&loop, reserve_explain_kills(supervision->reserve));
    cgroup_remove(supervision->cgroup);
    return loop.outcome;
}
