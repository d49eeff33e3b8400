/* libgit2, which is given buffers to compare and merge, and never a repository. */
#pragma once

void git_library_start(void);
