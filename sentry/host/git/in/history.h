/*
 * Packing the objects that a guest may have: those that the host's branches, tags and HEADs reach.
 *
 * Walking a long history takes time, so the packs of its older part are kept for all the sandboxes
 * of a repository. They are git's own copies, and so outlast a gc on the host.
 */
#pragma once

#include "sentry/host/git/describe.h"
#include "sentry/host/view/masks.h"

struct history {
    struct git git;        /* reads the host's objects, and writes none there */
    const char *directory; /* of the kept packs */
    const struct git_repository *repository;
    const struct masks *masks;
};

/* The caller holds a lock that covers the directory. */
MUST_CHECK int history_open(struct history *history, const struct git *host, const char *directory,
                            const struct git_repository *repository, const struct masks *masks);
/* Puts all that the tips reach into the directory packs. */
MUST_CHECK int history_pack_tips(const struct history *history, const struct strings *tips,
                                 const char *packs);
MUST_CHECK int history_pack(const struct history *history, const struct strings *range,
                            const char *packs);
/* 1 if a commit in the range writes a file that is masked, 0 if none does. */
MUST_CHECK int history_has_secret(const struct history *history, const struct strings *range);
