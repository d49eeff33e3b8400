/* The sentry's messages to interpose. The channel blocks, and interpose always reads it. */
#include "kernel/report.h"

#include "host_call.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* After this many distinct lines no more are sent. */
#define LINES_MAX 1024

uint64_t outside_events;

void report_send_to(int channel, const struct control_message *message)
{
    size_t length = offsetof(struct control_message, text) + strlen(message->text) + 1;
    while (host_write(channel, message, length, HOST_POSITION, 0) == -EINTR)
        continue;
}

void report_send(const struct control_message *message)
{
    report_send_to(LAUNCH_CONTROL, message);
}

static void send_once(const struct control_message *message)
{
    static uint64_t sent[LINES_MAX];
    static size_t sent_count;
    uint64_t hash = XXH64(message->text, strlen(message->text), message->kind);
    for (size_t i = 0; i < sent_count; i++) {
        if (sent[i] == hash)
            return;
    }
    if (sent_count < LINES_MAX) {
        sent[sent_count++] = hash;
        report_send(message);
    }
}

#define FORMAT_TEXT(message, format) \
    do { \
        va_list arguments; \
        va_start(arguments, format); \
        vsnprintf((message).text, sizeof((message).text), format, arguments); \
        va_end(arguments); \
    } while (0)

void report_unsupported(const char *format, ...)
{
    struct control_message message = {.kind = CONTROL_UNSUPPORTED};
    FORMAT_TEXT(message, format);
    send_once(&message);
}

void report_limit(const char *format, ...)
{
    struct control_message message = {.kind = CONTROL_LIMIT};
    FORMAT_TEXT(message, format);
    send_once(&message);
}

void report_masked_read(const char *path)
{
    struct control_message message = {.kind = CONTROL_MASKED_READ};
    snprintf(message.text, sizeof(message.text), "%s", path);
    send_once(&message);
}

bool report_ask(enum control_kind question, const char *text)
{
    struct control_message message = {.kind = question};
    if (snprintf(message.text, sizeof(message.text), "%s", text) >= (int)sizeof(message.text))
        return false;
    report_send(&message);
    char answer = 0;
    while (host_read(LAUNCH_ANSWERS, &answer, 1, HOST_POSITION, 0) == -EINTR)
        continue;
    return answer;
}

void report_fatal(const char *format, ...)
{
    struct control_message message = {.kind = CONTROL_FAILED, .values = {125}};
    FORMAT_TEXT(message, format);
    report_send(&message);
    for (;;)
        HOST(exit_group, 125);
}

static struct object_count *counts;

void object_count_add(struct object_count *count, long change)
{
    count->live += change;
    if (!count->listed) {
        count->listed = true;
        count->next = counts;
        counts = count;
    }
}

void object_counts_check(void)
{
    for (const struct object_count *count = counts; count; count = count->next) {
        if (count->live)
            report_fatal("the sentry leaked %ld of: %s", count->live, count->name);
    }
}
