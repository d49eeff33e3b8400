/*
 * Where fail() and notice() go. Standard error may be the container's, so only an error goes there.
 * Warnings go to the log: the one of --log, or else one among the container's state.
 */
#pragma once

#include "base.h"

void log_start(void);
/* path may be NULL. */
void log_choose(const char *path, const char *format);
void log_default_to(const char *path);
/* An error calls this first, once, to undo what is half done; it may exit. NULL takes it back. */
void log_on_failure(void (*function)(const char *message));
