/*
 * The guest's own part of the git directory, in the upper layer, as far as names can tell.
 *
 * HEAD, the refs and the index are one unit. While the upper layer has none of them, the base
 * follows the host. Once it has any, the base stands still, so the guest has its own of all three.
 */
#pragma once

#include "place.h"
#include "sentry/host/git/layout.h"
#include "stamp.h"

struct git_unit {
    struct strings entries; /* in the layer: the topmost that are not plain */
    struct strings indexes; /* those of them that are an index */
    struct strings
        worktrees; /* git directories, relative to the common one, that the guest added */
    bool has_refs;
    struct strings remote_refs; /* the remote-tracking branches that it wrote */
    bool is_locked;
    bool is_replaced;   /* the guest removed the git directory, and may have made another */
    struct stamp stamp; /* of all that decides what an export finds */
};

/* In the place's home, while a unit is being dropped. */
#define GIT_DROPPING "dropping"

MUST_CHECK int git_unit_find(const struct git_place *place, struct git_unit *unit);
/* The same, even for one that is being dropped. */
MUST_CHECK int git_unit_list(const struct git_place *place, struct git_unit *unit);
bool git_unit_exists(const struct git_unit *unit);
/* What a path of the layer is. */
enum git_part git_part_in_layer(const struct git_place *place, const char *path);
