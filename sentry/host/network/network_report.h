/* What became of the guest's connections and requests: the log's lines and the closing summary. */
#pragma once

#include "sentry/host/policy/settings.h"
#include "wire/proxy_launch.h"

/* Each list holds distinct lines, up to a limit. Zero it and set the first two. */
struct network_report {
    const struct settings *settings;
    const struct proxy_rules *rules;
    struct strings unlisted; /* what no rule allows */
    struct strings flags;    /* the rule that would allow each, quoted for a shell */
    struct strings others;   /* what was refused for another reason, or failed */
    bool overflowed;
};

/* The event is not trusted: its text is made printable first. */
void network_report_note(struct network_report *report, struct proxy_event *event);
void network_report_summarize(const struct network_report *report);
