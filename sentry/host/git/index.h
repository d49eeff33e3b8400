/* Changing an index through git. The other entries keep what git knows of their files. */
#pragma once

#include "process.h"
#include "state.h"

/* The values are as in a git_checkout. */
MUST_CHECK int git_index_set_entries(const struct git *git, const char *format,
                                     const struct git_table *entries);
/* before has the marks that a path has now. For N it must have no entry, and a file. */
MUST_CHECK int git_index_set_marks(const struct git *git, const struct git_table *marks);
/* The id of no object. */
const char *git_zero_id(const char *format);
