/*
 * Getting the sandbox's repository out.
 *
 * No git reads it with the user's rights. The user's git reads it in a sandbox of its own, which
 * has no network, none of the user's files and no way to change the overlay. That gives a git_state
 * and packs. The host's git checks those into a quarantine, and the review looks only there.
 *
 * An export is kept until the guest changes something, so apply takes the very one that diff
 * showed.
 */
#pragma once

#include "sentry/host/git/overlay/unit.h"
#include "sentry/host/git/process.h"

struct git_export {
    struct git_state state;
    const char *directory;
};

/* Hold the lock on the place's home. */
MUST_CHECK int git_export(const struct git_place *place, const struct git_unit *unit,
                          const struct git_state *base, struct git_export *export);
/* For reading that repository's objects: the sandbox's, the base's and the host's. */
struct git git_export_open(const struct git_export *export, const struct git_place *place,
                           const struct git_repository *repository);
