/*
 * The risk of each change: classify.c's rules for names, and those that need the tree.
 *
 * Git directories that the user already has are taken file by file, so that commits come out and
 * hooks do not. Any other directory that git would take for a repository is held whole.
 */
#include "links.h"
#include "sentry/host/review/changes/changes.h"

#include <string.h>

/* A new or deleted directory with more entries than this is one line of a summary. */
#define GROUP_ENTRIES_MIN 200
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
    if (!change->parent)
        return set->place.is_git || is_repository(set, change, SIDE_HOST);
    if (change->git_directory)
        return name_matches_any(change_git_path(change), "modules/* worktrees/*") &&
               is_repository(set, change, SIDE_HOST);
    return text_equal(change->path, ".git") && (!change->host.mode || S_ISDIR(change->host.mode));
}

static void enter_git_directory(struct changes *set, struct change *change)
{
    const char *within = change_git_path(change);
    if (!within || !text_after(within, "worktrees/"))
        change->git_common = change;
    change->git_directory = change;
    if (!within)
        change->names = (struct name_context){0};
    const struct change *head = changes_find(set, path_child(change->path, "HEAD"));
    if (head && head->kind == CHANGE_DELETED) {
        change->names.inherited = held("it deletes a repository or a worktree");
        change->group = change;
    }
}

static void assess_directory(struct changes *set, struct change *change)
{
    if (is_users_git_directory(set, change)) {
        enter_git_directory(set, change);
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
    bool retyped = change_replaces_type(change) && !name_matches_any(path, "refs/* logs/*");
    if (S_ISLNK(change->mode) || S_ISLNK(change->host.mode) || retyped)
        change->risk = held("a symlink or a change of type can redirect git");
    else if (change->kind == CHANGE_MODIFIED && name_matches_any(path, "hooks"))
        change->risk = held("git runs its hooks");
    else if (name_matches_any(path, "config config.worktree"))
        change_compare_keys(set, change);
    else if (name_matches_any(path, "FETCH_HEAD ORIG_HEAD *_EDITMSG gc.log info/refs"))
        change->conflict = NULL; /* scratch files, which any git command may overwrite */
    else if (change->kind != CHANGE_MODIFIED || !change_is_git_object(change) || is_directory ||
             name_matches_any(path, "objects/pack/multi-pack-index"))
        return;
    else if (change->base)
        change->risk = held("it rewrites an object that git already has");
    else {
        change->kind = CHANGE_NONE; /* both sides made this object; the host's will do */
        change->conflict = NULL;
    }
}

static bool gains_execute_bit(const struct change *change)
{
    const mode_t bits = S_IXUSR | S_IXGRP | S_IXOTH;
    return S_ISREG(change->mode) && (change->mode & bits) &&
           !(S_ISREG(change->host.mode) && (change->host.mode & bits));
}

static void assess_file(struct changes *set, struct change *change)
{
    const char *danger = NULL;
    if (S_ISLNK(change->mode))
        danger = change->names.in_github ? "a symlink that stands for CI's directory"
                                         : link_danger(set, change);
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
        change->git_common = parent->git_common;
        const char *name = path_name(change->path);
        if (!change->git_directory)
            classify_name(&change->names, name, strlen(name));
        if (root_becomes_repository && !parent->parent && name_is_among(change, REPOSITORY_NAMES))
            change->names.inherited = NEW_REPOSITORY;
    }
    if (S_ISDIR(change->mode) || S_ISDIR(change->host.mode))
        assess_directory(set, change);
    change->risk = change->names.inherited;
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
    CHANGES_FOR_EACH(change, set) {
        if (change->kind != CHANGE_NONE && change->risk.level != RISK_HELD &&
            aliases_cover(&aliases, change))
            change->risk = held("git's settings or a held symlink point at it, so it runs outside");
    }
}
