/* Merging what is staged, so that the host's index goes along with its HEAD and keeps its own. */
#pragma once

#include "incoming.h"
#include "steps.h"

/*
 * Adds the steps for the checkout's index and unfinished operation. Where both sides staged a path
 * one version must give way: those are added to lost, as staged values by path.
 */
MUST_CHECK int staging_plan(const struct incoming_repository *repository,
                            const struct incoming_checkout *checkout, struct git_steps *steps,
                            struct git_table *lost);
/* Writes a tree of these staged values to the quarantine, and returns its id. */
const char *staging_write_tree(const struct incoming_repository *repository,
                               const struct git_table *entries);
