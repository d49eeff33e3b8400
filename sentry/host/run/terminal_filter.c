#include "terminal_filter.h"

#include "host/support.h"
#include "sentry/host/support/process.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define REPLY_SECONDS 10

/* Most terminals speak UTF-8 even where the locale is "C", so only a named character set counts. */
static bool locale_is_eight_bit(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
        const char *locale = getenv(variables[i]);
        const char *dot = locale ? strchr(locale, '.') : NULL;
        if (locale && *locale)
            return dot && strncasecmp(dot, ".utf", strlen(".utf")) != 0;
    }
    return false;
}

struct terminal_filter terminal_filter_create(uint32_t flags)
{
    return (struct terminal_filter){
        .program = path_of_program("interpose-terminal"),
        .flags = flags | (locale_is_eight_bit() ? FILTER_EIGHT_BIT : 0),
    };
}

static int start(struct terminal_filter *filter)
{
    const struct timeval patience = {.tv_sec = REPLY_SECONDS};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set_errno("start", filter->program);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    int descriptors[LAUNCH_FIRST_FREE];
    memset(descriptors, -1, sizeof(descriptors));
    descriptors[STDIN_FILENO] = ends[1];
    pid_t pid = process_spawn(filter->program, descriptors);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return -1;
    }
    filter->pid = pid;
    filter->channel = ends[0];
    if (!filter->reply)
        filter->reply = allocate(FILTER_REPLY_MAX, 1);
    return 0;
}

static void stop(struct terminal_filter *filter)
{
    if (!filter->pid)
        return;
    kill(filter->pid, SIGKILL);
    waitpid(filter->pid, NULL, 0);
    close(filter->channel);
    filter->pid = 0;
    filter->unfinished = false;
}

static int receive(int channel, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = recv(channel, (char *)bytes + done, length - done, 0);
        if (count == 0 || (count < 0 && errno != EINTR))
            return -1;
        done += MAX(count, 0);
    }
    return 0;
}

static int exchange(struct terminal_filter *filter, struct filtered *output)
{
    if (!filter->pid && start(filter) < 0)
        return -1;
    struct filter_header reply;
    struct iovec parts[] = {{&output->header, sizeof(output->header)},
                            {output->bytes, output->header.length}};
    struct msghdr request = {.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)};
    if (sendmsg(filter->channel, &request, MSG_NOSIGNAL) !=
            (ssize_t)(parts[0].iov_len + parts[1].iov_len) ||
        receive(filter->channel, &reply, sizeof(reply)) < 0 || reply.length > FILTER_REPLY_MAX ||
        receive(filter->channel, filter->reply, reply.length) < 0)
        return error_set("%s stopped answering", filter->program);
    *output = (struct filtered){reply, filter->reply};
    filter->unfinished = reply.flags & FILTER_UNFINISHED;
    filter->refused_clipboard |= (reply.flags & FILTER_CLIPBOARD_REFUSED) != 0;
    return 0;
}

static bool is_plain(uint8_t byte)
{
    return (byte >= ' ' && byte <= '~') || (byte >= '\a' && byte <= '\r');
}

static bool needs_filter(const struct terminal_filter *filter, const uint8_t *bytes, size_t length)
{
    size_t plain = 0;
    while (plain < length && is_plain(bytes[plain]))
        plain++;
    /* With no bytes, the request is for the queries that wait, or for the end. */
    return filter->unfinished || plain < length || (filter->pid && length == 0);
}

struct filtered terminal_filter_run(struct terminal_filter *filter, uint32_t flags, uint8_t *bytes,
                                    size_t length)
{
    struct filtered output = {{.length = length}, bytes};
    if (!needs_filter(filter, bytes, length))
        return output;
    output.header.flags = filter->flags | flags;
    bool failed = exchange(filter, &output) < 0;
    if (failed) {
        if (!filter->failure)
            filter->failure = text_format("%s", error_message());
        output.header.flags = 0;
        for (size_t i = 0; i < length; i++)
            bytes[i] = is_plain(bytes[i]) ? bytes[i] : '?';
    }
    if (failed || (flags & FILTER_END))
        stop(filter);
    return output;
}
