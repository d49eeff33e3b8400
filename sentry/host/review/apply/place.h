/*
 * Putting one entry on the host. It appears whole, in one step, or not at all; the host's old file
 * is replaced and never written to, so its other hard links keep their content.
 *
 * Functions return -1 and set errno.
 */
#pragma once

#include "sentry/host/review/changes/changes.h"

struct placer {
    struct changes *set;
    const char *temporary;
    bool must_copy; /* upper files cannot simply be linked into the host's tree */
    size_t copies;
    struct change **linked; /* the upper files with several names, by inode number */
    size_t linked_count;
};

struct placer placer_start(struct changes *set, const char *temporary);
/* The guest's file, symlink or FIFO. Unless replacing, an entry in the way is EEXIST. */
int place_entry(struct placer *placer, const struct change *change, bool replacing);
/* A file with other content than the guest's. */
int place_content(struct placer *placer, const struct change *change, const struct buffer *content);
/* Makes sure that the copies are on disk, before their originals go. */
int placer_finish(struct placer *placer);
