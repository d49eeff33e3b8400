/*
 * The mirror: the host's refs, index and objects as a guest may see them. It is what a clone would
 * have, with the stashes and the staged files that hold nothing masked, and no other reflog. Its
 * refs are always in the files backend.
 *
 * It is a cache that a workspace's overlays share, in $XDG_STATE_HOME/interpose/git/. No file of it
 * is written twice, so a base is made of links to them.
 */
#pragma once

#include "sentry/host/git/overlay/place.h"
#include "sentry/host/git/overlay/stamp.h"
#include "sentry/host/view/masks.h"

struct mirror {
    int lock;
    const char *cache; /* the repository's */
    const char *path;  /* of this workspace and these masks: git/, state and stamp */
};

/* Of everything on the host that a base is made from. */
struct stamp mirror_stamp_host(const struct git_place *place);
MUST_CHECK int mirror_open(struct mirror *mirror, const struct git_place *place,
                           const struct masks *masks);
void mirror_close(struct mirror *mirror);
/* Builds it, unless it is up to date. Returns the stamp that it has then. */
const char *mirror_update(const struct mirror *mirror, const struct git_place *place,
                          const struct masks *masks);
