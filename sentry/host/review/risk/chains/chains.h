/*
 * What the host's hooks, filters, drivers and agent settings run, and what that runs in turn.
 *
 * Only the host's files are read, and nothing is run. A file counts if it stands where a program, a
 * script or a module would, whether or not it exists; a mere argument does not. Where a directory
 * is computed, each likely one is taken. docs/review.md states the limits.
 */
#pragma once

#include "sentry/host/review/changes/changes.h"

struct chains;

/* A part of a package.json that a chain goes through. */
struct chain_member {
    const char *section;
    const char *name; /* within the section, or NULL for all of it */
    const struct step *step;
    const struct chain_member *next;
};

/* Whether a chain can start at, or below, an entry of this name. */
bool chains_start_at(const char *name);
/* starts are such entries below the top of the workspace. This may use the parser. */
const struct chains *chains_find(struct changes *set, const struct strings *starts);
/* The chain that ends at the path, or that a symlink there could redirect; or NULL. */
const char *chains_reason(const struct chains *chains, const char *path, bool is_link);
const struct chain_member *chains_members(const struct chains *chains, const char *path);
const char *chains_member_reason(const struct chain_member *member);
