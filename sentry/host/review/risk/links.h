/*
 * Where symlinks lead, worked out on paper: nothing here has the kernel follow one.
 *
 * Any part of the changes may be applied without the rest, so a path is resolved twice: as the
 * guest sees the tree, and as the host does.
 */
#pragma once

#include "sentry/host/review/changes/changes.h"

/* Places that run outside because something held points at them. */
struct aliases {
    struct strings paths;  /* sorted */
    struct strings starts; /* the entries seen on the way at which a chain may start */
};

/* Why the guest's symlink must be held, or NULL. */
const char *link_danger(struct changes *set, const struct change *link);
/* The same for one at that path. target is NULL if it cannot be read. */
const char *link_text_danger(struct changes *set, const char *link, const char *target);

/* Follows the held symlinks of both sides, and the paths that the host's git settings name. */
void aliases_find(struct changes *set, struct aliases *aliases);
/* Whether the path lies at or below an alias, or is of a symlink on the way to one. */
bool aliases_include(const struct aliases *aliases, const char *path, bool is_link);
#define ALIAS_REASON "git's settings or a held symlink point at it, so it runs outside"
#define PARENT_LINK_REASON "a symlink that stands for a directory with held files"
