/* Copying parts of a git directory. No symlink is followed, and what is missing is no failure. */
#pragma once

#include "host/support.h"

/* Keeps modes and modification times. Creates the directories above the copy. */
MUST_CHECK int git_copy_tree(const char *from, const char *to);
/* The same for files that are never written again: these are linked, where they can be. */
MUST_CHECK int link_tree(const char *from, const char *to);
/* With the usual mode, as the guest sees it. */
MUST_CHECK int make_directories(const char *path);
/* A new file that outlasts a loss of power. */
MUST_CHECK int write_text(const char *path, const char *text);
