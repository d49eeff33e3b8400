/* What becomes of the sentry's trace events: lines, JSON Lines, counts, or a run's crash report. */
#pragma once

#include "host/support.h"
#include "wire/launch.h"

enum trace_format {
    TRACE_AS_TEXT,
    TRACE_AS_JSON,
};

/* Until this is called, only faults are taken note of. */
void trace_output_start(FILE *file, enum trace_format format, bool only_counts);
void trace_output_take(struct control_message *message);
/* Prints the counts, if they were asked for. */
void trace_output_finish(void);
/* For the closing summary: the last task that died of a fault, and where. */
void trace_output_summarize_fault(void);
