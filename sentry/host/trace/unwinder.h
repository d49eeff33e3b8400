/* interpose's part in a backtrace: it starts the unwinder, relays, and keeps the frames. */
#pragma once

#include "host/support.h"
#include "sentry/host/run/sentry_process.h"

/* To be polled; -1 unless a backtrace is under way. */
int unwinder_descriptor(void);
/* For CONTROL_UNWIND and CONTROL_UNWIND_DATA. */
void unwinder_take(const struct sentry_process *sentry, const struct control_message *message);
void unwinder_pump(const struct sentry_process *sentry);
/* The same clock as now. Ends a backtrace that is overdue, and returns when the next one is. */
int64_t unwinder_watch(const struct sentry_process *sentry, int64_t now);
void unwinder_stop(void);

/* The task's last backtrace, one escaped frame a line, to be freed. NULL if it has none. */
char *unwinder_claim(int64_t tid);
