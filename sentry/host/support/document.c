/* See document.h. Whatever goes wrong with the parser, the result is an error and no tree. */
#include "document.h"

#include "process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SLICE_MILLISECONDS 500

static struct {
    pid_t pid; /* 0 while there is none */
    int channel;
    bool shared;
    int64_t nanoseconds_left; /* for this text */
} parser;

static const char *take_string(const char **at, const char *end)
{
    const char *string = *at;
    const char *last = memchr(string, '\0', end - string);
    *at = last ? last + 1 : end;
    return last ? string : NULL;
}

const struct value *document_decode(const char *reply, size_t length, const char *path)
{
    struct value *parents[PARSE_DEPTH_MAX + 1] = {0};
    size_t open = 0; /* how many of those can take the next value */
    struct parse_record record;
    const char *at = reply;
    const char *end = reply + length;
    for (size_t count = 0; count < PARSE_RECORDS_MAX && (size_t)(end - at) > sizeof(record);
         count++) {
        memcpy(&record, at, sizeof(record));
        at += sizeof(record);
        const char *key = take_string(&at, end);
        const char *text = take_string(&at, end);
        if (text && record.kind == PARSE_REFUSAL) {
            error_set("%s%s: %.1000s", path, record.line ? text_format(":%u", record.line) : "",
                      text);
            return NULL;
        }
        if (!text || record.kind > VALUE_OBJECT || record.depth > MIN(open, PARSE_DEPTH_MAX) ||
            (count == 0 ? record.kind != VALUE_OBJECT : record.depth == 0))
            break;
        struct value *parent = record.depth ? parents[record.depth - 1] : NULL;
        parents[record.depth] = value_add(parent, key, record.kind, record.line);
        parents[record.depth]->text = text;
        open = record.depth + (record.kind == VALUE_ARRAY || record.kind == VALUE_OBJECT);
        if (at == end)
            return parents[0];
    }
    error_set("%s: its parser's answer is malformed", path);
    return NULL;
}

static int64_t nanoseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NANOSECONDS_PER_SECOND + now.tv_nsec;
}

/* It waits in slices, so that the time that we spend stopped, after a Ctrl-Z, counts for one. */
static int await(short event)
{
    if (parser.nanoseconds_left <= 0)
        return error_set("its parser took longer than the limit of %d s", PARSE_SECONDS_MAX);
    int64_t start = nanoseconds_now();
    poll(&(struct pollfd){parser.channel, event, 0}, 1, SLICE_MILLISECONDS);
    int64_t waited = nanoseconds_now() - start;
    parser.nanoseconds_left -= MIN(waited, SLICE_MILLISECONDS * 1000000L);
    return 0;
}

/* event is POLLIN to receive, or POLLOUT to send. */
static int transfer(short event, char *bytes, size_t length)
{
    while (length > 0) {
        ssize_t count = event == POLLIN
                            ? recv(parser.channel, bytes, length, MSG_DONTWAIT)
                            : send(parser.channel, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count > 0) {
            bytes += count;
            length -= count;
        } else if (count == 0 || errno != EAGAIN) {
            return error_set("its parser ended with no answer; if the file is sound, build or "
                             "install interpose again");
        } else if (await(event) < 0) {
            return -1;
        }
    }
    return 0;
}

static const struct value *failure_of(const char *path)
{
    error_set("%s: %s", path, error_message());
    return NULL;
}

static const struct value *receive_tree(const char *path)
{
    uint32_t length = 0;
    if (transfer(POLLIN, (char *)&length, sizeof(length)) < 0)
        return failure_of(path);
    if (length > PARSE_REPLY_BYTES_MAX)
        length = 0; /* which is malformed too */
    char *reply = allocate(length, 1);
    if (transfer(POLLIN, reply, length) < 0)
        return failure_of(path);
    return document_decode(reply, length, path);
}

static int start(void)
{
    const char *program = path_of_program("interpose-parse");
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set_errno("start", program);
    int descriptors[LAUNCH_FIRST_FREE];
    memset(descriptors, -1, sizeof(descriptors));
    descriptors[STDIN_FILENO] = ends[1];
    pid_t pid = process_spawn(program, descriptors);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return -1;
    }
    parser.pid = pid;
    parser.channel = ends[0];
    return 0;
}

static void stop(void)
{
    if (!parser.pid)
        return;
    kill(parser.pid, SIGKILL);
    while (waitpid(parser.pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(parser.channel);
    parser.pid = 0;
}

/* second is NULL but for PARSE_MANIFESTS and PARSE_PASSWORDS. */
static const struct value *exchange(enum parse_format format, const char *first, const char *second,
                                    const char *path)
{
    parser.nanoseconds_left = PARSE_SECONDS_MAX * NANOSECONDS_PER_SECOND;
    if (!parser.pid) {
        if (start() < 0)
            return failure_of(path);
        if (!receive_tree(path))
            return NULL;
    }
    size_t first_length = strlen(first) + (second != NULL);
    size_t second_length = second ? strlen(second) : 0;
    struct parse_request request = {format, (uint32_t)(first_length + second_length)};
    if (transfer(POLLOUT, (char *)&request, sizeof(request)) < 0 ||
        transfer(POLLOUT, (char *)first, first_length) < 0 ||
        transfer(POLLOUT, (char *)second, second_length) < 0)
        return failure_of(path);
    return receive_tree(path);
}

static const struct value *ask(enum parse_format format, const char *first, const char *second,
                               const char *path)
{
    const struct value *root = exchange(format, first, second, path);
    if (!root || !parser.shared)
        stop();
    return root;
}

const struct value *document_parse(enum parse_format format, const char *text, const char *path)
{
    return ask(format, text, NULL, path);
}

int document_compare_manifests(const char *before, const char *after, const char *path,
                               struct manifest_changes *changes)
{
    const struct value *root = ask(PARSE_MANIFESTS, before, after, path);
    if (!root)
        return -1;
    changes->scripts = !value_is_false(value_member(root, "scripts"));
    changes->hooks = !value_is_false(value_member(root, "hooks"));
    return 0;
}

const char *document_find_home(const char *text, uid_t user, const char *path)
{
    const struct value *root = ask(PARSE_PASSWORDS, text_format("%u", user), text, path);
    if (!root)
        return NULL;
    const struct value *home = value_member(root, "home");
    return home ? home->text : "";
}

void documents_begin(void)
{
    parser.shared = true;
}

void documents_end(void)
{
    parser.shared = false;
    stop();
}
