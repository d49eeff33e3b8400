/*
 * Copying, moving and swapping one directory entry of any type. Nothing here follows a symlink, and
 * what is made is added to the batch of flush.h. Functions return -1 and set errno.
 */
#pragma once

#include "tree.h"

/* A name in an open directory. */
struct entry {
    int directory;
    const char *name;
};

/* The entry for a path in a tree; its directory is lent as tree_parent lends it, or is -1. */
struct entry entry_in(struct tree *tree, const char *path);
/* Succeeds with a zeroed status if there is no such entry. */
int entry_stat(struct entry entry, struct statx *status);
bool entry_exists(struct entry entry);
/* Removes a file, or an empty directory. */
int entry_remove(struct entry entry);
/* A copy with the owner, mode, times and extended attributes. That of a directory is empty. */
int entry_copy(struct entry from, struct entry to);
/* A hard link where that can be, or else a copy. */
int entry_link_or_copy(struct entry from, struct entry to);
/* A rename that fails with EEXIST rather than replace anything. */
int entry_move(struct entry from, struct entry to);
/* Exchanges two names of one directory, in one step if the file system can. */
int entry_swap(struct entry temporary, const char *name);
/* Completes or takes back an entry_swap that was killed between its steps. */
void entry_recover_swap(struct entry temporary, const char *name);

bool file_has_attributes(int file);
/* Gives a new file the extended attributes and the ACL of another, but not its capabilities. */
int file_copy_attributes(int from, int to);
/* Gives a program that has the regular file open for writing a moment to finish. */
void file_await_writers(struct tree *tree, const char *path);
/* Whether another process holds a lock of either kind on the regular file. */
bool file_is_locked(struct tree *tree, const char *path);
