/* What the proxy tells interpose, for the log and the closing summary. Any thread may call these.
 */
#pragma once

#include "wire/proxy_launch.h"

/* What an event is about. */
struct subject {
    struct proxy_host host;
    uint16_t port;
    const char *method; /* these two are NULL outside a request */
    const char *path;
};

/* Why something was not done. */
struct problem {
    enum proxy_event_kind kind; /* unlisted, refused or failed */
    int error;                  /* for a guest that waits in connect */
    int status;                 /* for one that waits for a response */
    char reason[sizeof(((struct proxy_event *)0)->reason)];
};

/* These fill the problem in, and return false. */
PRINTF_LIKE(2, 3) bool problem_refuse(struct problem *problem, const char *format, ...);
PRINTF_LIKE(3, 4)
bool problem_malformed(struct problem *problem, int status, const char *format, ...);
PRINTF_LIKE(3, 4) bool problem_fail(struct problem *problem, int error, const char *format, ...);
/* Returns true unless the decision was to refuse. */
bool problem_check_decision(struct problem *problem, const struct proxy_decision *decision);

void event_send(enum proxy_event_kind kind, const struct subject *subject, const char *reason);
/* For what was allowed: sent only if there is a log. */
void event_log(enum proxy_event_kind kind, const struct subject *subject);
void event_problem(const struct subject *subject, const struct problem *problem);
