/*
 * What the changes in a git directory mean: refs, commits and the index.
 *
 * libgit2 is given object directories and index files and never a repository, so it reads no
 * configuration, attributes or alternates that the guest wrote.
 */
#pragma once

#include "sentry/host/review/changes/changes.h"

#define GIT_COMMITS_MAX 1000

struct ref_change {
    const char *name;
    const char *before; /* an object's id or "ref: NAME"; NULL if there was no such ref */
    const char *after;
    struct strings commits; /* "ID SUBJECT" of those that the host lacks, newest first */
    bool rewinds;           /* commits that it had are no longer on it */
};

struct ref_changes {
    struct ref_change *items;
    size_t count;
};

void git_library_start(void);
/* For a node that is a git_common. */
struct ref_changes git_history_refs(struct changes *set, const struct change *common);
/* A new file in refs/ overrides the packed ref of that name, which the host may have moved. */
void git_history_judge_new_ref(struct changes *set, struct change *change);
/*
 * Looks at a changed index. git status rewrites it on both sides, which is neither a change nor a
 * conflict unless something is staged.
 */
void git_history_judge_index(struct changes *set, struct change *index);
