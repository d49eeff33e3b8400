/*
 * The half of the standard streams that runs in interpose.
 *
 * Files, pipes and sockets go to the sentry as they are. A terminal never does: the guest gets a
 * pty of its own, and interpose relays. The user's terminal is left alone until the guest reads
 * from its pty or configures it. Until then Ctrl-C and Ctrl-Z raise signals in interpose, which the
 * caller forwards to the command's group; from then on they reach the guest as bytes.
 */
#pragma once

#include "sentry/host/policy/settings.h"
#include "terminal.h"
#include "wire/launch.h"

#define STREAMS_COUNT 3
#define STREAMS_POLL_COUNT (TERMINAL_POLL_COUNT * STREAMS_COUNT)

struct streams;

/*
 * Looks at descriptors 0, 1 and 2, which must be open, and adds their launch records. for_sentry
 * gets what the sentry must have as 0, 1 and 2: close-on-exec, above 2, and owned by the streams.
 */
struct streams *streams_prepare(const struct settings *settings, struct launch_builder *builder,
                                int for_sentry[STREAMS_COUNT]);

/*
 * Call once the sentry is spawned. Closes for_sentry, and puts /dev/null in place of our own 0 and
 * 1 where they are pipes or sockets, so that the far end notices when the guest closes them.
 */
void streams_started(struct streams *streams);

/* Fill the set before each poll (unused entries get -1), and pump it afterwards. */
void streams_fill_poll(const struct streams *streams, struct pollfd set[STREAMS_POLL_COUNT]);
void streams_pump(struct streams *streams, const struct pollfd set[STREAMS_POLL_COUNT]);

/* Whether output waits for a terminal to take it. */
bool streams_are_held_up(const struct streams *streams);

/* On SIGWINCH. */
void streams_resize(struct streams *streams);
/* Before interpose stops itself, and on SIGCONT. */
void streams_suspend(struct streams *streams);
void streams_resume(struct streams *streams);

/*
 * On every way out, once the sentry is gone and before anything is printed: shows the remaining
 * output and restores the terminal. Accepts NULL.
 */
void streams_finish(struct streams *streams);
/* Their lines of the closing summary. */
void streams_summarize(struct streams *streams);
