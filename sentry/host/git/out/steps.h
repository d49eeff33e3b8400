/*
 * What an apply does to the host's repositories, beside adding objects. Each step has the value
 * from before it, so git refuses it if the host has moved meanwhile, and undo can take it back.
 *
 * The order is one in which a kill leaves what the next apply takes for a step already taken: the
 * index, then the refs, then HEAD.
 */
#pragma once

#include "sentry/host/git/overlay/place.h"

enum step_kind {
    STEP_REPOSITORY, /* git init */
    STEP_WORKTREE,
    STEP_ENTRY, /* a path's staged value, a "|", and its marks */
    STEP_OPERATION,
    STEP_REF,
    STEP_HEAD,
    STEP_STASH, /* name is its message */
    STEP_KINDS,
};

struct git_step {
    enum step_kind kind;
    const char *directory; /* the git directory, relative to the common one */
    const char *work_tree;
    const char *format;
    const char *name;
    const char *before; /* "" for nothing */
    const char *after;
};

struct git_steps {
    struct git_step *items;
    size_t count;
};

void git_steps_add(struct git_steps *steps, struct git_step step);
/* Adds a ref of that git directory, and its reflog, to the batch of durable.h. */
void git_add_ref_to_sync(const char *directory, const char *name);
/* Fails with EBUSY if a git command holds an index that they would change. */
MUST_CHECK int git_steps_check_locks(const struct git_place *place, const struct git_steps *steps);
/* Takes those of the kinds from first to last, and syncs them. */
MUST_CHECK int git_steps_take(const struct git_place *place, const struct git_steps *steps,
                              enum step_kind first, enum step_kind last);

MUST_CHECK int git_steps_store(const char *path, const struct git_steps *steps);
/* Gives the steps that take the stored ones back. Fails if the host has since changed their work.
 */
MUST_CHECK int git_steps_load_reverse(const struct git_place *place, const char *path,
                                      struct git_steps *steps);
