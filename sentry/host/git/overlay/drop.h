/* Taking the guest's own HEAD, refs and index out of an overlay, and back in. Hold the store's
 * lock. */
#pragma once

#include "unit.h"

/* In a directory that is kept for undo: what apply did on the host, as git_steps. */
#define GIT_KEPT_STEPS "steps"

/*
 * The guest then follows the host again. The unit and its base move to the directory keep, unless
 * that is NULL. Once this has begun the unit counts as gone.
 */
MUST_CHECK int git_unit_drop(const struct git_place *place, const char *keep);
/* Finishes a drop that was killed, if there is one. */
MUST_CHECK int git_unit_finish_drop(const struct git_place *place, const char *keep);
/* For an apply that leaves the unit where it is, and changes only what its base is said to hold. */
MUST_CHECK int git_unit_keep_state(const struct git_place *place, const char *keep);
/* Whether an apply has left the unit, perhaps until the user has merged it. */
bool git_unit_was_left(const struct git_place *place);

/* Fails if the guest has made git changes since, which restoring would replace. */
MUST_CHECK int git_unit_check_restore(const struct git_place *place, const char *keep);
MUST_CHECK int git_unit_restore(const struct git_place *place, const char *keep);
