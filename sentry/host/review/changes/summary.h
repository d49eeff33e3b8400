/* What run says about the overlay. Every run pays for these, so they read as little as they can. */
#pragma once

#include "changes.h"

struct summary {
    size_t counts[CHANGE_DELETED + 1]; /* by enum change_kind; outside git and the trees */
    struct strings trees;              /* such as node_modules/, which are not looked into */
    struct strings files;              /* those that are counted */
    struct strings held;
    const char *git; /* what to say of git's own files, or NULL */
    bool damaged;
};

void summary_add_change(struct summary *summary, const struct changes *set,
                        const struct change *change);
/* Both add to their result. Paths are labels, not yet escaped. */
MUST_CHECK int summary_add_changes(struct summary *summary, const struct layer_place *place);
/* For the start of a run, with the overlay locked: it also does changes_retire_numbers. */
MUST_CHECK int summary_add_hidden_edits(struct strings *paths, const struct layer_place *place);
/* "2 added, 1 modified, node_modules/", or NULL if nothing changed. */
const char *summary_describe(const struct summary *summary);
/* The same, and some of the files' names. */
const char *summary_describe_with_names(const struct summary *summary);
/* "a, b and 3 more" */
const char *summary_name_some(const struct strings *names);
