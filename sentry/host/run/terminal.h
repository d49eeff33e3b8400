/* The relay between one of the user's terminals and the guest's pty for it. */
#pragma once

#include "base.h"

#include <poll.h>

#define TERMINAL_POLL_COUNT 3

struct terminal_relay;

/*
 * descriptor is a standard stream on the terminal. far_end gets the sentry's end of the channel.
 * shares_output says that other programs of the job are likely to write to the terminal as well.
 * filter_flags are those of terminal_filter_create.
 */
struct terminal_relay *terminal_relay_create(int descriptor, bool shares_output,
                                             uint32_t filter_flags, int *far_end);
void terminal_relay_fill_poll(const struct terminal_relay *relay,
                              struct pollfd set[TERMINAL_POLL_COUNT]);
void terminal_relay_pump(struct terminal_relay *relay,
                         const struct pollfd set[TERMINAL_POLL_COUNT]);
bool terminal_relay_is_held_up(const struct terminal_relay *relay);
void terminal_relay_resize(struct terminal_relay *relay);
void terminal_relay_suspend(struct terminal_relay *relay);
void terminal_relay_resume(struct terminal_relay *relay);
void terminal_relay_finish(struct terminal_relay *relay);
void terminal_relay_summarize(struct terminal_relay *relay);
