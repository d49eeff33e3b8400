#include "events.h"

#include "config.h"
#include "netstack/proxy/http/scrub.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#define SET_REASON(problem, format) \
    do { \
        va_list arguments; \
        va_start(arguments, format); \
        vsnprintf((problem)->reason, sizeof((problem)->reason), format, arguments); \
        va_end(arguments); \
    } while (0)

bool problem_refuse(struct problem *problem, const char *format, ...)
{
    *problem = (struct problem){PROXY_EVENT_REFUSED, PROXY_DENIED, 403, ""};
    SET_REASON(problem, format);
    return false;
}

bool problem_malformed(struct problem *problem, int status, const char *format, ...)
{
    *problem = (struct problem){PROXY_EVENT_REFUSED, PROXY_DENIED, status, ""};
    SET_REASON(problem, format);
    return false;
}

bool problem_fail(struct problem *problem, int error, const char *format, ...)
{
    *problem = (struct problem){PROXY_EVENT_FAILED, error, 502, ""};
    SET_REASON(problem, format);
    return false;
}

bool problem_check_decision(struct problem *problem, const struct proxy_decision *decision)
{
    if (decision->verdict != PROXY_REFUSE)
        return true;
    *problem = (struct problem){decision->rule ? PROXY_EVENT_REFUSED : PROXY_EVENT_UNLISTED,
                                PROXY_DENIED, 403, ""};
    proxy_explain_refusal(decision->rule, problem->reason, sizeof(problem->reason));
    return false;
}

static void copy_scrubbed(char *field, size_t size, const char *text)
{
    snprintf(field, size, "%s", text ? text : "");
    scrub_text(field, strlen(field));
}

void event_send(enum proxy_event_kind kind, const struct subject *subject, const char *reason)
{
    struct proxy_event event = {.kind = kind, .port = subject->port};
    snprintf(event.host, sizeof(event.host), "%s", subject->host.text);
    snprintf(event.method, sizeof(event.method), "%s", subject->method ? subject->method : "");
    copy_scrubbed(event.reason, sizeof(event.reason), reason);
    if (kind == PROXY_EVENT_READY)
        snprintf(event.path, sizeof(event.path), "%s", subject->path);
    else
        copy_scrubbed(event.path, sizeof(event.path), subject->path);
    send(PROXY_EVENTS, &event, offsetof(struct proxy_event, path) + strlen(event.path) + 1,
         MSG_NOSIGNAL);
}

void event_log(enum proxy_event_kind kind, const struct subject *subject)
{
    if (config.log)
        event_send(kind, subject, NULL);
}

void event_problem(const struct subject *subject, const struct problem *problem)
{
    event_send(problem->kind, subject, problem->reason);
}
