/* Worktrees that the guest has added inside the workspace. */
#pragma once

#include "sentry/host/review/changes/changes.h"

/*
 * Whether a file that its name would hold is only what git worktree add writes: the pointer to the
 * user's own repository, or a copy of what the host has at that path of the workspace. The worktree
 * itself must not be in a held place.
 */
bool worktree_vouches_for(struct changes *set, const struct change *change);
