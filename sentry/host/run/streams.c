/* Sorts descriptors 0, 1 and 2 into the kinds of terminal_channel.h, and drives their relays. */
#include "streams.h"

#include "host/support.h"
#include "wire/terminal_filter.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

struct stream {
    int for_sentry;
    bool is_pipe;
    unsigned terminal_device; /* 0 if it is no terminal */
    struct terminal_relay *relay;
};

struct streams {
    struct stream of[STREAMS_COUNT];
    uint32_t filter_flags;
};

static const char *const stream_names[] = {"input", "output", "error"};

static const char *own_device_path(const struct stat *status)
{
    static const char *const paths[] = {
        [3] = "/dev/null",   [5] = "/dev/zero",    [7] = "/dev/full",
        [8] = "/dev/random", [9] = "/dev/urandom",
    };
    bool known = S_ISCHR(status->st_mode) && major(status->st_rdev) == 1 &&
                 minor(status->st_rdev) < ARRAY_SIZE(paths);
    return known ? paths[minor(status->st_rdev)] : NULL;
}

static int prepare_terminal(struct streams *streams, struct launch_builder *builder, int number)
{
    struct stream *stream = &streams->of[number];
    const char *text = text_format("%d", number);
    /* This sees through /dev/tty, which has a number of its own. */
    if (ioctl(number, TIOCGDEV, &stream->terminal_device) < 0)
        return -1;
    for (int earlier = 0; earlier < number; earlier++) {
        if (streams->of[earlier].terminal_device == stream->terminal_device) {
            LAUNCH_ADD(builder, "stream", text, "same", text_format("%d", earlier));
            return open("/dev/null", O_RDWR | O_CLOEXEC);
        }
    }
    int far_end;
    stream->relay =
        terminal_relay_create(number, !isatty(STDOUT_FILENO), streams->filter_flags, &far_end);
    LAUNCH_ADD(builder, "stream", text, "terminal");
    return far_end;
}

/*
 * Before Linux 6.4 a pipe refuses RWF_NOWAIT, and an open file of our own spares the sentry its
 * slower way round. Not for input: a FIFO that is opened late never reports its writer's hang-up.
 */
static int open_private_pipe(int number, const struct stat *status)
{
    if (!S_ISFIFO(status->st_mode) || (fcntl(number, F_GETFL) & O_ACCMODE) != O_WRONLY)
        return -1;
    return open(text_format("/proc/self/fd/%d", number), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
}

/* Returns the descriptor for the sentry, or -1. */
static int prepare_stream(struct streams *streams, struct launch_builder *builder, int number)
{
    const char *text = text_format("%d", number);
    struct stat status;
    if (fstat(number, &status) < 0)
        return -1;
    if (S_ISDIR(status.st_mode) || (fcntl(number, F_GETFL) & O_PATH))
        fail("standard %s is a directory or a bare path; redirect it to a file or a pipe",
             stream_names[number]);
    if (own_device_path(&status)) {
        LAUNCH_ADD(builder, "stream", text, "device", own_device_path(&status));
    } else if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)) {
        LAUNCH_ADD(builder, "stream", text, "file");
    } else if (S_ISCHR(status.st_mode) && isatty(number)) {
        return prepare_terminal(streams, builder, number);
    } else {
        int private = open_private_pipe(number, &status);
        streams->of[number].is_pipe = true;
        LAUNCH_ADD(builder, "stream", text, private < 0 ? "pipe" : "private-pipe");
        if (private >= 0)
            return private;
    }
    return fcntl(number, F_DUPFD_CLOEXEC, STREAMS_COUNT);
}

struct streams *streams_prepare(const struct settings *settings, struct launch_builder *builder,
                                int for_sentry[STREAMS_COUNT])
{
    struct streams *streams = allocate(1, sizeof *streams);
    streams->filter_flags = (settings_has(settings, OPTION_CLIPBOARD) ? FILTER_CLIPBOARD : 0) |
                            (settings_has(settings, OPTION_QUIET) ? 0 : FILTER_SUMMARY);
    for (int number = 0; number < STREAMS_COUNT; number++) {
        for_sentry[number] = streams->of[number].for_sentry =
            prepare_stream(streams, builder, number);
        if (for_sentry[number] < 0)
            fail("cannot pass on standard %s: %m", stream_names[number]);
    }
    return streams;
}

void streams_started(struct streams *streams)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int number = 0; number < STREAMS_COUNT; number++) {
        close(streams->of[number].for_sentry);
        if (streams->of[number].is_pipe && number != STDERR_FILENO && null >= 0)
            dup2(null, number);
    }
    if (null >= 0)
        close(null);
}

void streams_fill_poll(const struct streams *streams, struct pollfd set[STREAMS_POLL_COUNT])
{
    for (int i = 0; i < STREAMS_POLL_COUNT; i++)
        set[i] = (struct pollfd){.fd = -1};
    for (int i = 0; i < STREAMS_COUNT; i++) {
        if (streams->of[i].relay)
            terminal_relay_fill_poll(streams->of[i].relay, &set[TERMINAL_POLL_COUNT * i]);
    }
}

void streams_pump(struct streams *streams, const struct pollfd set[STREAMS_POLL_COUNT])
{
    for (int i = 0; i < STREAMS_COUNT; i++) {
        if (streams->of[i].relay)
            terminal_relay_pump(streams->of[i].relay, &set[TERMINAL_POLL_COUNT * i]);
    }
}

bool streams_are_held_up(const struct streams *streams)
{
    for (int i = 0; i < STREAMS_COUNT; i++) {
        if (streams->of[i].relay && terminal_relay_is_held_up(streams->of[i].relay))
            return true;
    }
    return false;
}

static void each_relay(struct streams *streams, void (*action)(struct terminal_relay *relay))
{
    for (int i = 0; i < STREAMS_COUNT; i++) {
        if (streams->of[i].relay)
            action(streams->of[i].relay);
    }
}

void streams_resize(struct streams *streams)
{
    each_relay(streams, terminal_relay_resize);
}

void streams_suspend(struct streams *streams)
{
    each_relay(streams, terminal_relay_suspend);
}

void streams_resume(struct streams *streams)
{
    each_relay(streams, terminal_relay_resume);
}

void streams_finish(struct streams *streams)
{
    if (streams)
        each_relay(streams, terminal_relay_finish);
}

void streams_summarize(struct streams *streams)
{
    each_relay(streams, terminal_relay_summarize);
}
