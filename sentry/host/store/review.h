/* What diff, apply, discard and list share, and the two things that run asks of the reviewer. */
#pragma once

#include "sentry/host/git/overlay/place.h"
#include "store.h"

#include "sentry/host/review/changes/summary.h"

/* The workspace's layer, and that of a git directory outside it. The home is never reviewed. */
#define REVIEW_LAYERS_MAX 2

struct review {
    struct workspace workspace;
    struct store store;
    const struct git_place *git; /* or NULL */
    struct layer_place places[REVIEW_LAYERS_MAX];
    struct changes sets[REVIEW_LAYERS_MAX];
    size_t count;
    size_t opened;
};

struct review review_describe(const struct workspace *workspace, const struct store *store);
/* The overlay that the command line names. */
struct review review_find(const struct settings *settings);
/* The same, but it may be one that only undo knows. */
struct review review_find_discarded(const struct settings *settings);
bool review_is_interrupted(const struct review *review);
void review_refuse_if_interrupted(const struct review *review);
/* Fills in the sets, or fails. Says so if one is damaged. */
void review_open(struct review *review, enum scan_depth depth);
void review_close(struct review *review);
/* Those of the user's paths that lie in the layer, relative to it. Fails if one lies in none. */
struct strings review_paths(const struct review *review, size_t layer, const struct strings *given);
/* As review_paths, but no operands means everything. */
struct strings review_selection(const struct review *review, size_t layer,
                                const struct strings *operands);
/* The first of the user's paths at which the overlay has nothing, or NULL. */
const char *review_first_unmatched(const struct review *review, const struct strings *given);
/* "interpose NAME", with the options that pick this overlay. */
const char *review_command(const struct review *review, const char *name);

/* With the store locked. Fails if an apply is unfinished, and names hidden host edits. */
void review_before_run(const struct store *store, const struct workspace *workspace);
MUST_CHECK int review_summarize(const struct review *review, struct summary *summary);
/* "2 files added, 1 modified (a, b, c)", or NULL if nothing changed or it cannot be read. */
const char *review_name_changes(const struct review *review, struct summary *summary);
/* The closing line of a run with --rm, before its overlay is dropped. */
void review_before_drop(const struct store *store, const struct workspace *workspace);
/* The closing summary's lines about changes, if there are any. Not for an overlay of --rm. */
void review_after_run(const struct store *store, const struct workspace *workspace);
