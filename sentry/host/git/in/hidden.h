/*
 * Commits of the host's that the overlay hides, because it has an older version of their files. A
 * commit of such a file on top of them would undo them.
 */
#pragma once

#include "sentry/host/git/overlay/place.h"

/* Whether following from base to next would bring one. The guest is then better merged later. */
bool hidden_commit_between(const struct git_place *place, const struct git_state *base,
                           const struct git_state *next);
/*
 * An overlay's first base has no earlier one to stay at, so its checkouts list such files as stale.
 * A later one keeps those that are still hidden. base is NULL at first. Returns whether there are
 * any.
 */
bool hidden_mark_stale(const struct git_place *place, const struct git_state *base,
                       struct git_state *next);
