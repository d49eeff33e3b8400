/* What the sentry tells the user, through interpose. Each distinct line is sent once. */
#pragma once

#include "wire/launch.h"

/* For a call, flag or command that Linux has and we lack: "ioctl 0x5412". */
PRINTF_LIKE(1, 2) void report_unsupported(const char *format, ...);
/* For one of our own limits: "open files (65536)". */
PRINTF_LIKE(1, 2) void report_limit(const char *format, ...);
void report_masked_read(const char *path);
/* Ends the sandbox with status 125 and one line that gives the cause and the remedy. */
PRINTF_LIKE(1, 2) _Noreturn void report_fatal(const char *format, ...);
/*
 * Asks interpose, and blocks with the kernel lock held until it answers, so that the whole sandbox
 * stands still meanwhile. For the path walk, which cannot park. No answer means no.
 */
bool report_ask(enum control_kind question, const char *text);
void report_send(const struct control_message *message);
/* The same, on the channel of a command that joined later. */
void report_send_to(int channel, const struct control_message *message);

/*
 * Counts the times that something came in from outside: input, a signal, data from the proxy.
 * What was cached of the host's files under an older count must be checked again, so that a guest
 * that is told of a host edit also sees it.
 */
extern uint64_t outside_events;

/* Live objects by kind. Sanitizer builds check that all are back at zero when the sentry exits. */
struct object_count {
    const char *name;
    long live;
    struct object_count *next;
    bool listed;
};
void object_count_add(struct object_count *count, long change);
void object_counts_check(void);
