/* Making credentials, and the capability rules that follow a change of them. */
#pragma once

#include "kernel/caller.h"

#define CAPABILITY_LAST 40 /* CAP_CHECKPOINT_RESTORE */
#define CAPABILITIES_ALL ((1UL << (CAPABILITY_LAST + 1)) - 1)

struct task;

/* Root gets every capability, and others none. Returns NULL if memory is short. */
struct credentials *credentials_create(uid_t uid, gid_t gid, const gid_t *groups, size_t count);
struct credentials *credentials_get(struct credentials *credentials);
void credentials_put(struct credentials *credentials); /* accepts NULL */

/*
 * Applies the rules of execve, and sets the process's dumpable. Set-id bits and file capabilities
 * are never honoured. Fails with -ENOMEM.
 */
MUST_CHECK int credentials_exec(struct task *task);

/* A copy with room for this many groups, to change and then commit or put. NULL if memory is short.
 */
struct credentials *credentials_copy(const struct credentials *old, size_t group_count);
void credentials_sort_groups(struct credentials *credentials);
/* Gives the task these in place of its own. It takes over the reference. */
void credentials_commit(struct task *task, struct credentials *credentials);
/* Commits a copy of changed, with the groups that the task has. Fails with -ENOMEM. */
MUST_CHECK int credentials_change(struct task *task, const struct credentials *changed);
/* Adjusts the capabilities in changed to its new user ids, as setuid does. */
void credentials_follow_uids(struct credentials *changed, const struct credentials *old);
/* The same for setfsuid. */
void credentials_follow_fsuid(struct credentials *changed, const struct credentials *old);

bool caller_is_capable(int capability);
