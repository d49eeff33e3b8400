/*
 * A cgroup that holds a sandbox to --memory, where the user has been given one (cgroup v2).
 * Sampling goes on either way; the cgroup stops what is too fast for it.
 */
#pragma once

#include "host/support.h"

/* Where a cgroup with the memory controller can be made, or NULL. */
const char *cgroup_find_place(void);

/*
 * Moves this process into a new cgroup, so that its next child starts there. Returns its path, or
 * NULL if there is none to be had; the other functions then do nothing.
 */
const char *cgroup_enter(uint64_t limit);
void cgroup_leave(const char *cgroup);
/* Whether the kernel killed a process for the limit. */
bool cgroup_has_killed(const char *cgroup);
/* Once it is empty. */
void cgroup_remove(const char *cgroup);
