/*
 * The risk of each change: classify.c's rules for names, and those that need the tree.
 *
 * In the workspace's own git directory, and its submodules', each plain file is judged by itself.
 * Any other directory that git would take for a repository is held whole.
 */
#include "chains/chains.h"
#include "content.h"
#include "links.h"
#include "sentry/host/review/changes/changes.h"
#include "sentry/host/support/document.h"
#include "worktrees.h"

#include <string.h>

/* A new or deleted directory with more entries than this is one line of a summary. */
#define GROUP_ENTRIES_MIN 200
#define LFS_POINTER_BYTES_MAX 1024
#define REPOSITORY_NAMES "head objects refs commondir config hooks"

static const struct risk NEW_REPOSITORY = {
    RISK_HELD, "nested or bare repository: git obeys its hooks and settings"};

static struct risk held(const char *reason)
{
    return (struct risk){RISK_HELD, reason};
}

static bool name_is_among(const struct change *change, const char *names)
{
    const char *name = path_name(change->path);
    char folded[FOLDED_NAME_MAX];
    classify_fold(name, strlen(name), folded);
    return name_matches_any(folded, names);
}

/* With SIDE_GUEST, whether either side has it: apply can leave any mixture of the two. */
static bool has_child(struct changes *set, const struct change *directory, enum side side,
                      const char *name, const char *folded)
{
    for (size_t i = directory->index + 1; side == SIDE_GUEST && i < directory->end;
         i = set->items[i]->end) {
        if (set->items[i]->mode && name_is_among(set->items[i], folded))
            return true;
    }
    return S_ISDIR(directory->host.mode) &&
           tree_type(&set->host, path_child(directory->path, name));
}

static bool is_repository(struct changes *set, const struct change *directory, enum side side)
{
    return has_child(set, directory, side, "HEAD", "head") &&
           (has_child(set, directory, side, "commondir", "commondir") ||
            (has_child(set, directory, side, "objects", "objects") &&
             has_child(set, directory, side, "refs", "refs")));
}

static bool is_users_git_directory(struct changes *set, const struct change *change)
{
    if (change->git_directory)
        return name_matches_any(change_git_path(change), "modules/* worktrees/*") &&
               is_repository(set, change, SIDE_HOST);
    return set->place.git && text_equal(change->path, set->place.git);
}

static void assess_directory(struct changes *set, struct change *change)
{
    if (is_users_git_directory(set, change)) {
        change->git_directory = change;
        change->names = (struct name_context){0};
    } else if (change->parent && is_repository(set, change, SIDE_GUEST)) {
        if (change->names.inherited.level != RISK_HELD)
            change->names.inherited = NEW_REPOSITORY;
        change->group = change;
    } else if (change->parent && change->names.in_dependencies &&
               change->names.inherited.level > change->parent->names.inherited.level &&
               change->names.inherited.level == RISK_HELD) {
        change->group = change; /* many a package is published with its author's .idea */
    } else if (!change->group && !change->git_directory) {
        bool whole = change->kind == CHANGE_ADDED || change->kind == CHANGE_DELETED;
        if (classify_is_dependency_tree(path_name(change->path)) ||
            (whole && change->end - change->index > GROUP_ENTRIES_MIN))
            change->group = change;
    }
}

static void assess_git_file(struct changes *set, struct change *change)
{
    const char *path = change_git_path(change);
    bool is_directory = S_ISDIR(change->mode ? change->mode : change->host.mode);
    change->risk = classify_git_path(path, is_directory);
    bool retyped = change_replaces_type(change);
    if (S_ISLNK(change->mode) || S_ISLNK(change->host.mode) || retyped)
        change->risk = held("a symlink or a change of type can redirect git");
    else if (change->kind == CHANGE_MODIFIED && name_matches_any(path, "hooks"))
        change->risk = held("git runs its hooks");
    else if (name_matches_any(path, "config config.worktree"))
        change_compare_keys(set, change);
    else if (change->kind != CHANGE_ADDED && text_after(path, "lfs/objects/"))
        change_withdraw(change); /* apply only adds objects */
}

static bool gains_execute_bit(const struct change *change)
{
    const mode_t bits = S_IXUSR | S_IXGRP | S_IXOTH;
    return S_ISREG(change->mode) && (change->mode & bits) &&
           !(S_ISREG(change->host.mode) && (change->host.mode & bits));
}

static bool starts_as_pointer(struct changes *set, enum side side, const char *path)
{
    BUFFER(content);
    return changes_read(set, side, path, LFS_POINTER_BYTES_MAX, &content) == 0 &&
           text_after(buffer_string(&content), "version https://git-lfs.");
}

/* A checkout leaves one where Git LFS does not have the content, or was told not to write it. */
static bool becomes_lfs_pointer(struct changes *set, const struct change *change)
{
    return S_ISREG(change->mode) && S_ISREG(change->host.mode) && !change->masked &&
           change->upper.size <= LFS_POINTER_BYTES_MAX &&
           starts_as_pointer(set, SIDE_GUEST, change->path) &&
           !starts_as_pointer(set, SIDE_HOST, change->path);
}

static void assess_file(struct changes *set, struct change *change)
{
    const char *danger =
        becomes_lfs_pointer(set, change) ? "a Git LFS pointer would replace the file itself" : NULL;
    if (S_ISLNK(change->mode))
        danger = change->names.parent ? PARENT_LINK_REASON : link_danger(set, change);
    if (danger)
        change->risk = held(danger);
    else if (change->risk.level == RISK_NONE && gains_execute_bit(change))
        change->risk = (struct risk){RISK_FLAGGED, "it is newly executable"};
}

static void assess(struct changes *set, struct change *change, bool root_becomes_repository)
{
    const struct change *parent = change->parent;
    if (parent) {
        change->names = parent->names;
        change->group = parent->group;
        change->git_directory = parent->git_directory;
        const char *name = path_name(change->path);
        if (!change->git_directory)
            classify_name(&change->names, name, strlen(name));
        if (root_becomes_repository && !parent->parent && name_is_among(change, REPOSITORY_NAMES))
            change->names.inherited = NEW_REPOSITORY;
    }
    if (S_ISDIR(change->mode) || S_ISDIR(change->host.mode))
        assess_directory(set, change);
    change->risk = change->names.inherited;
    if (change->kind != CHANGE_NONE && change->risk.level == RISK_HELD &&
        worktree_vouches_for(set, change))
        change->risk = (struct risk){RISK_NONE, NULL};
    if (change->kind == CHANGE_NONE || change->risk.level == RISK_HELD)
        return;
    if (change->git_directory)
        assess_git_file(set, change);
    else
        assess_file(set, change);
    if (change->mode && !S_ISREG(change->mode) && !S_ISDIR(change->mode) && !S_ISLNK(change->mode))
        change->risk = held(S_ISFIFO(change->mode) ? "a FIFO blocks any program that opens it"
                                                   : "a device, which apply never creates");
}

static const char *indirect_danger(struct changes *set, const struct change *change,
                                   const struct aliases *aliases, const struct chains *chains)
{
    if (aliases_include(aliases, change->path, S_ISLNK(change->mode)))
        return ALIAS_REASON;
    if (change->git_directory || (S_ISDIR(change->mode) && !change_replaces_type(change)) ||
        (!change->mode && S_ISDIR(change->host.mode)))
        return NULL;
    const char *danger = change->names.in_dependencies
                             ? NULL
                             : chains_reason(chains, change->path, S_ISLNK(change->mode));
    if (!danger)
        danger = content_danger_of_change(set, change, chains);
    return danger && !worktree_vouches_for(set, change) ? danger : NULL;
}

static bool has_conflict(const struct changes *set)
{
    CHANGES_FOR_EACH(change, set) {
        if (change->conflict)
            return true;
    }
    return false;
}

void changes_assess(struct changes *set)
{
    const struct change *root = set->items[0];
    if (set->count == 1 || (set->depth == SCAN_HIDDEN_EDITS && !has_conflict(set)))
        return;
    bool root_becomes_repository =
        !is_users_git_directory(set, root) && is_repository(set, root, SIDE_GUEST);
    CHANGES_FOR_EACH(change, set)
        assess(set, change, root_becomes_repository);
    if (set->depth == SCAN_HIDDEN_EDITS || set->place.is_git || !root->changed_below)
        return;

    struct aliases aliases;
    aliases_find(set, &aliases);
    documents_begin();
    const struct chains *chains = chains_find(set, &aliases.starts);
    CHANGES_FOR_EACH(change, set) {
        const char *danger = change->kind != CHANGE_NONE && change->risk.level != RISK_HELD
                                 ? indirect_danger(set, change, &aliases, chains)
                                 : NULL;
        if (danger)
            change->risk = held(danger);
    }
    documents_end();
}
