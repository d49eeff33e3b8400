/*
 * The memory that a sandbox leaves to the host, whatever the flags say. Also the disk, against
 * writes through a mapping, which the sentry does not see. Times are in milliseconds.
 */
#pragma once

#include "sentry_process.h"

#include "host/support.h"

#include <signal.h>

/* Comes when a sandbox that was idle has used the CPU. The caller blocks it, and takes it. */
#define RESERVE_STIRRED (SIGRTMIN + 2)

struct reserve;

/* written holds a path on each file system that guests write to. Nothing is read yet. */
struct reserve *reserve_create(struct strings written);
/* On that signal, and when the sentry makes a process. */
void reserve_note_stir(struct reserve *reserve, int64_t now);
/* When reserve_serve has work to do; INT64_MAX while the sandbox is idle. */
int64_t reserve_due(const struct reserve *reserve);
/* Returns the limit for which it has killed a process, or NULL. */
const char *reserve_serve(struct reserve *reserve, const struct sentry_process *process,
                          int64_t now);
/* At the end: the limit for which the host's kernel has killed meanwhile, or NULL. */
const char *reserve_explain_kills(const struct reserve *reserve);
