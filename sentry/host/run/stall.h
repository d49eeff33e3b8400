/*
 * A terminal that has stopped reading, or a full pipe for standard error, may hold interpose up for
 * as long as it likes, until the time is out or SIGTERM comes. From then on an output that takes
 * nothing for 2 seconds is replaced by /dev/null. That works from signal handlers, so it also ends
 * a write that is blocked.
 */
#pragma once

#include <signal.h>
#include <stdint.h>

/* SIGTERM has a handler here, which raises this signal in its place. Block it first. */
#define STALL_TERMINATED (SIGRTMIN + 1)

void stall_start(void);
/* The standard streams are watched already. */
void stall_watch(int descriptor);
void stall_set_timeout(int64_t milliseconds);
/* A slow reader has taken something. */
void stall_note_progress(void);
