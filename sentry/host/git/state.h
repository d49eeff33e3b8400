/*
 * What a git directory holds, beside objects and settings: refs, stashes, and for each work tree
 * its HEAD, what is staged, and any merge or rebase that is under way.
 *
 * A review has three of these: the host's, the sandbox's, and the base that the sandbox started
 * from. All come from git's own output, so they are the same for every ref backend, hash and form
 * of index. "" stands for no object.
 */
#pragma once

#include "host/support.h"

#define GIT_SYMBOLIC "ref: "
#define GIT_NO_ENTRY "0"

struct git_entry {
    const char *name;
    const char *value;
    const char *before;
};

struct git_table {
    struct git_entry *items;
    size_t count;
};

struct git_checkout {
    const char *directory; /* its git directory, relative to the workspace's common one */
    const char *work_tree; /* absolute; "" if there is none */
    bool is_inside;        /* the workspace; of other checkouts only HEAD is known */
    const char *head;      /* GIT_SYMBOLIC and a ref's name, or a commit */
    const char *commit;
    /*
     * By path: where the index differs from that commit. The value is "MODE ID STAGE", or several
     * with a comma between, or GIT_NO_ENTRY; before is the commit's, in the same form.
     */
    struct git_table staged;
    struct git_table marks;     /* by path: S skip-worktree, A assume-unchanged, N intent-to-add */
    struct git_table operation; /* the files of an unfinished merge or rebase, and their text */
    struct git_table
        stale; /* of a base: paths whose last commit the overlay hides; see in/hidden.h */
};

struct git_repository {
    const char *directory; /* relative to the workspace's common one: "", or a submodule's */
    const char *format;    /* sha1 or sha256 */
    bool is_partial;
    struct git_table refs;    /* by name: an object, or GIT_SYMBOLIC and a name */
    struct git_table stashes; /* commits and their messages, oldest first */
    struct git_table log;     /* the same, of the other reflogs */
    struct strings shallow;
    struct strings complete; /* of a base: objects that its store has with all that they reach */
    struct git_checkout *checkouts;
    size_t checkout_count;
};

struct git_state {
    struct git_repository *repositories;
    size_t count;
    bool is_guess; /* of a base: the host may have moved since the sandbox started from it */
};

void git_table_add(struct git_table *table, const char *name, const char *value,
                   const char *before);
void git_table_sort(struct git_table *table);
/* These three need a sorted table. */
struct git_entry *git_table_find(const struct git_table *table, const char *name);
/* "" if there is none. */
const char *git_table_value(const struct git_table *table, const char *name);
/* The sorted names whose values differ. */
struct strings git_table_compare(const struct git_table *one, const struct git_table *other);

struct git_repository *git_state_add(struct git_state *state, const char *directory);
struct git_checkout *git_repository_add(struct git_repository *repository, const char *directory);
struct git_repository *git_state_find(const struct git_state *state, const char *directory);
struct git_checkout *git_repository_find(const struct git_repository *repository,
                                         const char *directory);

/* The object that the value of a ref or of HEAD leads to, or "". */
const char *git_resolve(const struct git_repository *repository, const char *value);
bool git_is_id(const char *text);
/* Adds the objects that a staged value names, but for submodules' commits. */
void git_add_staged_ids(struct strings *ids, const char *value);
/* Adds the objects that a checkout needs beside its commit. */
void git_add_checkout_ids(struct strings *ids, const struct git_checkout *checkout);
/* Whether the base's checkouts in the workspace are the same in the other state. */
bool git_state_same_checkouts(const struct git_state *base, const struct git_state *other);

char *git_state_encode(const struct git_state *state, size_t *length);
/* The bytes may be a guest's, and must last. What comes of them is well formed, and sorted. */
MUST_CHECK int git_state_decode(struct git_state *state, const char *bytes, size_t length);
