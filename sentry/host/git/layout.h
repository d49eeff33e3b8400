/* What each path in a git directory is, after gitrepository-layout(5). */
#pragma once

#include "host/support.h"

enum git_part {
    GIT_PART_PLAIN,   /* settings, hooks and the like, which are reviewed file by file */
    GIT_PART_REFS,    /* HEAD, refs, reflogs and unfinished operations */
    GIT_PART_INDEX,   /* which git also rewrites when nothing has changed */
    GIT_PART_LOCK,    /* a command is at work, or was killed */
    GIT_PART_OBJECTS, /* these come back only as far as something names them */
    GIT_PART_SCRATCH, /* of no use once its command has ended */
};

/* The files and directories of an unfinished merge, rebase or cherry-pick. */
#define GIT_OPERATION_NAMES \
    "MERGE_HEAD MERGE_MSG MERGE_MODE MERGE_AUTOSTASH SQUASH_MSG CHERRY_PICK_HEAD REVERT_HEAD " \
    "REBASE_HEAD rebase-merge rebase-apply sequencer"

/* What the guest sees of a repository's plain files. The rest may hold secrets, or be large. */
#define GIT_PLAIN_NAMES \
    "config config.worktree description hooks info/attributes info/exclude info/sparse-checkout"

/* Whether the path, in a checkout's git directory, is or is directly in one of those. */
bool git_names_operation(const char *path);
/*
 * path is relative to the host's directory common. A submodule that the host does not have there is
 * plain throughout. A directory has a part other than plain only if all that it can hold does.
 */
enum git_part git_part_of(const char *common, const char *path);
/* Joins a path that may be "". */
const char *git_path(const char *directory, const char *path);
