/* The files that git tracks, read from its index without running git or loading libgit2. */
#pragma once

#include "host/support.h"

struct git_entry {
    const char *work_tree;
    const char *path; /* below work_tree; valid only during the visit */
    uint32_t mode;
    const unsigned char *id;
    size_t id_bytes;
};

typedef void git_entry_visitor(const struct git_entry *entry, void *context);

/*
 * Visits the files of the repository that holds the directory, and of its submodules. What cannot
 * be read (a damaged or a split index) is left out.
 */
void git_index_read(const char *directory, git_entry_visitor *visit, void *context);
/* Whether the file in the work tree has the very content that the entry names. */
bool git_entry_is_unchanged(const struct git_entry *entry);
