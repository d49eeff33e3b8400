/* See worktrees.h. */
#include "worktrees.h"

#include <limits.h>
#include <string.h>

/* apply makes that git directory itself, and never from the guest's files. */
static bool has_new_pointer(struct changes *set, const struct change *directory)
{
    const struct change *pointer = changes_find(set, path_child(directory->path, ".git"));
    BUFFER(text);
    if (!pointer || pointer->kind != CHANGE_ADDED || !S_ISREG(pointer->mode) ||
        changes_read(set, SIDE_GUEST, pointer->path, PATH_MAX, &text) < 0 || !set->place.git_common)
        return false;
    const char *name = text_after(buffer_string(&text),
                                  text_format("gitdir: %s/worktrees/", set->place.git_common));
    size_t length = name ? strcspn(name, "\n") : 0;
    return name && name_is_plain(name, length) && name + length + 1 == text.bytes + text.length;
}

bool worktree_vouches_for(struct changes *set, const struct change *change)
{
    const struct change *top = change->parent;
    while (top && top->parent && !has_new_pointer(set, top))
        top = top->parent;
    if (!top || !top->parent || top->names.inherited.level == RISK_HELD ||
        change->kind != CHANGE_ADDED)
        return false;
    const char *path = path_below(change->path, top->path);
    if (text_equal(path, ".git") || S_ISDIR(change->mode))
        return true;
    CLOSED int copy = S_ISREG(change->mode) ? tree_open_file(&set->upper, change->path) : -1;
    CLOSED int original = copy < 0 ? -1 : tree_open_file(&set->host, path);
    return original >= 0 && file_equal(copy, original) == 1;
}
