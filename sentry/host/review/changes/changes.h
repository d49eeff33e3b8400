/*
 * What one layer of an overlay changes in its host directory.
 *
 * The set is a tree, listed with each directory before its contents and in path_compare's order. It
 * has a node for each entry of upper/, each hidden path, each host entry below a hidden path, and
 * the directories on the way; so its size follows the changes and not the host's tree. Many nodes
 * turn out to be no change. Nothing in the layer is trusted.
 *
 * Functions that return int give -1 and leave a message for error_message.
 */
#pragma once

#include "sentry/host/review/files/tree.h"
#include "sentry/host/review/git_settings.h"
#include "sentry/host/review/risk/classify.h"
#include "wire/mask.h"
#include "wire/overlay_format.h"

#define CHANGES_DEPTH_MAX 4096

enum change_kind {
    CHANGE_NONE,
    CHANGE_ADDED,
    CHANGE_MODIFIED, /* in content, permissions or type */
    CHANGE_DELETED,
};

/* What apply or discard does with a change. */
enum verdict {
    VERDICT_UNSELECTED,
    VERDICT_APPROVED,
    VERDICT_DONE, /* it leaves the overlay */
    VERDICT_HELD,
    VERDICT_CONFLICT,
    VERDICT_MASKED,
    VERDICT_WAITING, /* on another change that did not go in */
    VERDICT_FAILED,
};

enum side {
    SIDE_HOST,
    SIDE_GUEST,
};

/* A git config file's differing keys, each list sorted. */
struct key_changes {
    struct git_settings host;
    struct git_settings guest;
    struct strings harmless;
    struct strings held;
    struct strings conflicting;
    bool host_changed;
    /* apply's choice, beyond the harmless ones. */
    bool take_held;
    bool take_conflicting;
};

/* An entry of upper/, as it is stored. */
struct upper_file {
    mode_t mode; /* 0 if there is none */
    uint32_t links;
    uid_t uid;
    gid_t gid;
    uint64_t inode;
    int64_t size;
    struct timespec modified;
    struct timespec changed;
    const struct overlay_entry *entry; /* its inode record, or NULL */
};

struct change {
    const char *path;
    struct change *parent; /* NULL for the root */
    size_t index;
    size_t end; /* the index after the last node below this one */

    struct overlay_record host; /* the host's entry as the scan found it; mode 0 if none */
    uint32_t host_links;
    struct upper_file upper;
    const struct overlay_record *base; /* the host's entry when the guest changed it, or NULL */
    mode_t mode;                       /* as the guest sees it; 0 if it sees nothing */

    enum change_kind kind;
    bool changed_below;
    bool holds_git_state; /* a directory with entries that are no nodes; see changes_leave_to_git */
    bool is_withdrawn;    /* it was a change, which arrives in git instead */
    bool unread;          /* a quick scan did not look inside */
    const char *unreadable; /* why its upper directory cannot be listed, or NULL */
    bool same_as_host;      /* no change, and the host's file has these very bytes */
    bool masked;            /* never applied, and the host's side is never shown */
    const char *conflict;   /* how the host got in the way, or NULL */
    bool locked;            /* the conflict is not one of content, so no merge can end it */
    bool in_use;            /* a program on the host would go on writing to the displaced file */
    bool ignored;           /* the host's ignore rules cover it; only diff finds that out */
    const struct buffer *content; /* what apply writes, if that is not the upper file */
    const struct buffer *shown;   /* if that has secrets put back: the host's file without them */
    bool merged;                  /* that content has the host's edits too */
    bool host_only_touched;       /* and there were none */

    struct change *unit;       /* leads to change_unit; NULL if it goes in by itself */
    struct change *origin;     /* the lower entry that the guest renamed to here */
    struct change *renamed_to; /* the other way round */
    struct change *database;   /* the main file, for it and for its logs */

    struct risk risk;
    struct name_context names;
    struct change *group;         /* the directory that stands for this node in a summary */
    struct change *git_directory; /* the innermost one that holds this node and is the user's */
    struct key_changes *keys;

    enum verdict verdict;
    const char *reason; /* for VERDICT_WAITING and VERDICT_FAILED */
    bool stays;         /* it, or something below it, stays in the layer */
    bool has_work;      /* it, or something below it, is approved */
    bool base_is_stale; /* apply itself altered the host's entry */
    bool partial;       /* content has only some of the guest's edits, and the others stay */
    bool host_is_base;  /* for that: the host had no edits of its own */
    size_t step;        /* one more than the number of its step in the intent log, or 0 */
};

enum scan_depth {
    SCAN_HIDDEN_EDITS, /* only where the host has files too; no risks */
    SCAN_QUICK,        /* not inside installed packages; new files get only a type */
    SCAN_WHOLE,
    SCAN_THOROUGH, /* also looks all through the host's tree for symlinks to the changed files */
};

struct layer_place {
    const char *host;         /* absolute */
    const char *directory;    /* the layer's own, which need not exist */
    const char *intent_log;   /* apply's, out of the sentry's reach */
    const char *kept;         /* where apply and discard put what undo needs */
    bool is_git;              /* the host directory is a git directory, outside the workspace */
    const char *git;          /* the path in the layer of the workspace's git directory, or NULL */
    const char *git_common;   /* the workspace's git directory, in whichever layer; or NULL */
    struct strings git_files; /* the host's git config files that govern this work tree */
    /* How every run masked the host's file at an absolute path. The layer's word is not enough. */
    enum mask_style (*judge_mask)(void *context, const char *path);
    bool (*plan_search)(void *context, const char *path, struct secret_search *search);
    void *mask_context;
};

struct changes {
    struct layer_place place;
    enum scan_depth depth;
    int layer;
    struct tree host;
    struct tree upper;
    struct overlay_journal records;
    bool damaged; /* records are missing; pruning writes a sound journal */
    struct change **items;
    size_t count;
    const struct aliases *aliases; /* once aliases_find has searched the workspace */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare variables. */
#define CHANGES_FOR_RANGE(node, set, first, last) \
    for (struct change **node##_at = (set)->items + (first), *node; \
         node##_at < (set)->items + (last) && (node = *node##_at); node##_at++)
#define CHANGES_FOR_EACH(node, set) CHANGES_FOR_RANGE(node, set, 0, (set)->count)
#define CHANGES_FOR_EACH_REVERSED(node, set) \
    for (struct change **node##_at = (set)->items + (set)->count, *node; \
         node##_at > (set)->items && (node = *--node##_at);)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Reads the layer and compares it with the host. Close the set either way. */
MUST_CHECK int changes_open(struct changes *set, const struct layer_place *place,
                            enum scan_depth depth);
void changes_close(struct changes *set);

struct change *changes_find(const struct changes *set, const char *path);
/* The type of what one side has at any path, or 0. */
mode_t changes_type(struct changes *set, enum side side, const char *path);
/* What one side has at any path, as tree_read gives it; if merged, the result. Sets errno.
 * A change that keeps hidden values has placeholders on both sides. */
int changes_read(struct changes *set, enum side side, const char *path, size_t limit,
                 struct buffer *content);

/* Whether the path is of git's refs, index or objects. Those come back through git, and are no
 * nodes. */
bool changes_leave_to_git(const struct changes *set, const char *path);
/* Whether the host's file at this absolute path is one that no guest has seen whole. */
bool changes_masks_host_file(struct changes *set, const char *path);

/* Whether the host has changed it too, whether or not that could be merged. */
bool change_host_differs(const struct change *change);
/* It counts as no change from now on. */
void change_withdraw(struct change *change);
/* Whether to tell the user of it. A directory that comes or goes with its files is not listed. */
bool change_is_listed(const struct change *change);
const char *change_kind_name(enum change_kind kind);
bool change_replaces_type(const struct change *change);
/* The path as the user knows it, not yet escaped. A directory's ends in a slash. */
const char *change_label(const struct changes *set, const struct change *change);
/* The path within its git directory, or NULL if it is in none. */
const char *change_git_path(const struct change *change);
/* The node that stands for all that go in with this one, or NULL. */
struct change *change_unit(const struct change *change);
/* The deleted node that this one is the new name of, or NULL. */
struct change *change_renamed_from(const struct change *change);
bool mode_shuts_owner_out(mode_t mode);
const char *verdict_name(enum verdict verdict);
/* The permission bits that apply would set. */
mode_t mode_permissions(mode_t mode);
/* Whether the two describe the same, unaltered file. Linking to a file moves its ctime. */
bool same_host_file(const struct overlay_record *one, const struct overlay_record *other,
                    bool ignore_ctime);
/* The same, for the entry that is at a path now. */
bool host_still_has(struct tree *host, const char *path, const struct overlay_record *record,
                    bool ignore_ctime);

/* Before a run: takes from copies the inode numbers that another file may have. */
MUST_CHECK int changes_retire_numbers(struct changes *set);

/* The stages of changes_open. */
MUST_CHECK int changes_scan(struct changes *set);
void changes_assess(struct changes *set);
void changes_find_units(struct changes *set);
void changes_find_renames(struct changes *set);
void change_join(struct change *one, struct change *other);
/* The name without the suffix of one of SQLite's logs, or NULL if it has none. */
const char *database_of(const char *name);
/* Adds the host's files that are of one database with a listed name. */
void database_list_host_files(struct changes *set, const char *directory,
                              struct tree_listing *listing);
void change_compare(struct changes *set, struct change *change);
/* Makes a masked change an ordinary one, if it keeps the secrets that were hidden in the file. */
void change_restore_values(struct changes *set, struct change *change);
void change_compare_keys(struct changes *set, struct change *change);

/*
 * Takes out of the layer what is VERDICT_DONE, so that the guest sees the host's files there. At
 * every moment the layer is well formed, and it keeps all else. The result is durable. Returns as
 * records_store.
 */
MUST_CHECK int changes_prune(struct changes *set);
