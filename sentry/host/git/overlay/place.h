/*
 * Where an overlay keeps git's state.
 *
 * The guest never sees the host's git directory. In its place, under the overlay, lies the base: a
 * copy of it with nothing secret in it. In the overlay's directory:
 *
 *   git/base/NAME/    the base; NAME is that of the host's directory
 *   git/state         what the base holds, as a git_state
 *   git/exports/      what the sandbox's repository held when it was last looked at
 */
#pragma once

#include "sentry/host/git/state.h"
#include "sentry/host/store/store.h"

struct git_place {
    const struct workspace *workspace;
    const struct store *store;
    const char *common; /* the host's git directory, which need not exist */
    const char *layer;  /* the directory of the layer that has the guest's changes to it */
    const char *within; /* its path in that layer */
    const char *home;   /* git/ */
    const char *lower;  /* git/base/ */
    const char *base;
    const char *state;
};

/* NULL if the workspace's .git is a symlink, or points to a place that is not believed. */
const struct git_place *git_place_find(const struct workspace *workspace,
                                       const struct store *store);
/* Creates the directory, and waits for its lock. Closing the descriptor releases that. */
MUST_CHECK int git_lock_directory(const char *directory);
/* errno is ENOENT if there is no such file. */
MUST_CHECK int git_state_load(const char *path, struct git_state *state);
MUST_CHECK int git_state_store(const char *path, const struct git_state *state);

/* Lists the host's repositories and their checkouts, without running git. There may be none. */
struct git_state git_survey(const struct git_place *place);
/* Completes that list. */
MUST_CHECK int git_describe_host(const struct git_place *place, struct git_state *state);
