/*
 * The review of git's state: what would arrive on the host, and what becomes of each part.
 *
 * It is a three-way merge of the base, the host's state and the sandbox's. Nothing of the host's is
 * replaced unless the host still has what the base had; otherwise the sandbox's arrives beside it.
 */
#pragma once

#include "export.h"
#include "sentry/host/git/describe.h"
#include "sentry/host/review/changes/changes.h"

/* Commits that no ref has any longer stay in this one's reflog. */
#define GIT_KEEPING_REF "SANDBOX_HEAD"

enum item_kind {
    ITEM_REF,
    ITEM_STASH,
    ITEM_HEAD,     /* another branch, or a bare commit, is checked out */
    ITEM_INDEX,    /* what is staged, and an unfinished operation */
    ITEM_WORKTREE, /* one that the sandbox added outside the workspace, where it stays */
};

/* One version of a file that an item brings. */
struct arrival {
    struct git_difference difference;
    const char *danger; /* why it is held, or NULL */
    bool is_staged;
    bool is_in_patch; /* the working tree's patch shows the same */
};

struct item {
    enum item_kind kind;
    struct incoming_repository *repository;
    struct incoming_checkout *checkout; /* NULL for a ref or a stash */
    const char *name;
    const char *target; /* the host's ref that it goes to: name, or one beside it */
    const char *before; /* that ref's value, or "" */
    const char *after;
    const char *message; /* of a stash */
    enum verdict verdict;
    const char *reason;
    struct strings commits; /* "ID SUBJECT" of those that the host lacks, newest first */
    bool rewinds;
    struct arrival *arrivals;
    size_t arrival_count;
};

enum relation {
    RELATION_TOGETHER, /* the host's checkout is, or will be, where the sandbox's is */
    RELATION_BEHIND,   /* the host's has moved on, and has all of the sandbox's commits */
    RELATION_APART,    /* the sandbox's files belong to a commit that the host's does not have */
};

struct incoming_checkout {
    struct git_checkout *base;
    const struct git_checkout *host, *guest;
    const char *work_tree;
    const char *prefix; /* that, from the workspace */
    bool is_new;
    enum relation relation;
    struct item *head, *index; /* or NULL */
};

struct incoming_repository {
    struct incoming *incoming;
    struct git_repository *base;
    const struct git_repository *host, *guest;
    bool is_new;
    struct git objects; /* the quarantine */
    struct incoming_checkout *checkouts;
    size_t checkout_count;
    struct strings overruled; /* branches that the sandbox rewound or deleted, and the host moved */
};

/* What the user asked of apply. */
struct git_choices {
    bool is_selected;
    bool allows_risk;     /* all of it */
    bool overwrites;      /* the host's branches */
    struct strings risky; /* paths in the workspace, as are the next */
    struct strings overwritten;
    /* merge_from_base; or NULL, where its library is not loaded. */
    void (*rebase)(struct changes *set, struct change *change, const struct buffer *base);
};

struct incoming {
    const struct git_place *place;
    struct git_unit unit;
    struct git_state base, host;
    struct git_export export;
    struct git_choices choices;
    struct changes *files; /* the workspace's */
    const char *failure;   /* why nothing can arrive, or NULL */
    struct incoming_repository *repositories;
    size_t repository_count;
    struct item **items;
    size_t count;
    struct change **committed; /* in a checkout that is apart: files that arrive in git alone */
    size_t committed_count;
    bool has_rebased; /* a file of which the host has merged a part */
    bool keeps_files; /* some must stay, and the sandbox's state with them */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): this declares variables. */
#define ITEMS_FOR_EACH(item, incoming) \
    for (struct item **item##_at = (incoming)->items, *item; \
         item##_at != (incoming)->items + (incoming)->count && (item = *item##_at); item##_at++)
/* NOLINTEND(bugprone-macro-parentheses) */

/*
 * Gives each item its verdict. Call it between plan_decide and plan_settle of the workspace's
 * files, since it also decides about those that belong to commits. place may be NULL.
 */
struct incoming *incoming_review(const struct git_place *place, struct changes *files,
                                 const struct git_choices *choices);
/* Withdraws the approvals that depend on something unapproved. Call it after changing one. */
void incoming_settle(struct incoming *incoming);
/* Whether the sandbox keeps its own HEAD, refs and index after an apply. */
bool incoming_stays(const struct incoming *incoming);
bool item_is_aside(const struct item *item);
/* "main" for refs/heads/main, with or without GIT_SYMBOLIC; an id is cut short. */
const char *git_short_name(const char *value);

/* refs.c */
struct item *item_add(struct incoming_repository *repository, enum item_kind kind,
                      const char *name);
/* The item for that ref of the sandbox's, or NULL. */
struct item *item_of_ref(const struct incoming_repository *repository, const char *name);
MUST_CHECK int refs_plan(struct incoming_repository *repository);
void ref_set_aside(struct item *item);
bool git_contains(const struct incoming_repository *repository, const char *commit,
                  const char *ancestor);
/* What HEAD's value leads to once the approved refs have moved. */
const char *refs_resolve_after(const struct incoming_repository *repository, const char *head);

/* checkouts.c */
void checkouts_plan(struct incoming_repository *repository);
/* The host's HEAD after the apply. */
const char *checkout_head_after(const struct incoming_checkout *checkout);

/* arrivals.c */
void arrivals_examine(struct incoming_repository *repository);

/* work_tree.c */
MUST_CHECK int work_tree_decide(struct incoming_repository *repository,
                                struct incoming_checkout *checkout);
/* Finds which of the arrivals the working tree's patch shows too. */
void work_tree_match_arrivals(const struct incoming_repository *repository);
