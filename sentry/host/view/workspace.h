/* The directory that a sandbox works on. All paths are absolute and free of symlinks. */
#pragma once

#include "sentry/host/policy/settings.h"

struct workspace {
    const char *path;
    const char *start; /* where the command starts: within path */
    /* NULL unless the workspace is the top of a git work tree. */
    const char *git_directory;
    const char *git_common; /* git_directory, unless this is a linked worktree */
    /*
     * git_common lies outside the workspace (a linked worktree, a submodule), and was checked to
     * point back at it. It is then shown at its real path, under the layer STORE_LAYER_GIT.
     */
    bool git_is_outside;
};

/* What the .git of a work tree is or points to, unchecked; NULL if it has none. */
const char *workspace_git_directory(const char *work_tree);
/* The directory that a linked worktree's git directory shares, unchecked; otherwise NULL. */
const char *workspace_git_common(const char *git_directory);
/* The work tree that a git directory says it has, unchecked; or NULL. */
const char *workspace_of_git(const char *git_directory);
/*
 * Where the guest is shown a copy of the git directory, even if there is none yet. NULL for a .git
 * that is a symlink or is not believed, which the guest sees as any other file.
 */
const char *workspace_git_mount(const struct workspace *workspace);
/* From --workspace or the current directory. Fails if it is missing, / or the home directory. */
struct workspace workspace_find(const struct settings *settings);
