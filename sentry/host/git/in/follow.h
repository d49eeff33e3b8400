/* Making an overlay's base, and keeping it in step with the host. See place.h and unit.h. */
#pragma once

#include "sentry/host/git/overlay/unit.h"
#include "sentry/host/view/masks.h"

enum following {
    FOLLOWING_UNCHANGED,
    FOLLOWING_CHANGED,
    FOLLOWING_POSTPONED, /* the guest's git is at work */
};

/*
 * Returns an enum following. The sandbox must stand still meanwhile. An index that the guest's git
 * has only refreshed is taken out of the upper layer. ignore_file is as in settings.h.
 */
MUST_CHECK int base_follow(const struct git_place *place, const struct masks *masks,
                           const char *ignore_file);
/*
 * Loads what the base holds. An overlay that has git changes and no base was made when the guest
 * saw the host's git directory itself, so that directory becomes its base. Hold the lock on home.
 */
MUST_CHECK int base_load(const struct git_place *place, struct git_state *state);
