/*
 * Finding the overlays of a workspace that was moved. They are kept by its path, so each run also
 * leaves a symlink, named by the directory's inode number and birth time, that gives that path.
 */
#pragma once

#include "store.h"

void moved_remember(const char *workspace);
/* If this very directory has no overlays, and had some at a path that is gone, adopts those. */
void moved_follow(const char *workspace);
/* Gives the workspace the overlays of its earlier path. Fails if it cannot. */
void moved_adopt(const char *workspace, const char *earlier);
/* Removes the symlinks of workspaces that have no overlays any more. */
void moved_forget_others(void);
/* Says how to find again the overlays whose workspace is gone, if there are any. */
void moved_suggest(void);
