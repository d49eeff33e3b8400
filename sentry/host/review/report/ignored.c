/* See ignored.h. Git never sees the overlay, so the guest's own rules count for nothing. */
#include "ignored.h"

#include "sentry/host/git/process.h"

#include <limits.h>
#include <string.h>

/* git stops at a path through a symlink, and another repository has rules of its own. */
static bool shuts_out_rules(struct changes *set, const struct change *change)
{
    if (change->end == change->index + 1 || !change->parent)
        return false;
    return S_ISLNK(change->host.mode) ||
           (S_ISDIR(change->host.mode) && tree_type(&set->host, path_child(change->path, ".git")));
}

static bool can_be_hidden(const struct change *change)
{
    return change->parent && !change->git_directory && strlen(change->path) < PATH_MAX / 2 &&
           change->risk.level != RISK_HELD &&
           (change->kind != CHANGE_NONE || change->changed_below);
}

/* Returns whether the host has a file that this marked. */
static bool mark(struct changes *set, struct git_output *output, bool ignored)
{
    bool on_host = false;
    struct strings paths = git_output_split(output, '\0');
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = text_after(paths.items[i], "./") ? paths.items[i] + 2 : paths.items[i];
        struct change *change =
            changes_find(set, text_copy(path, strlen(path) - text_ends_with(path, "/")));
        if (!change)
            continue;
        change->ignored = ignored;
        on_host |= change->host.mode && !S_ISDIR(change->host.mode);
    }
    return on_host;
}

/* With the index, check-ignore takes time in proportion to it for each path. */
static int ask_git(struct changes *set, const struct git *git, const struct strings *paths)
{
    struct git_call call = {.words = GIT_WORDS("check-ignore", "--no-index", "--stdin", "-z"),
                            .one_is_an_answer = true};
    struct git_output *ignored = git_feed(git, paths, '\0', call);
    if (!ignored || !mark(set, ignored, true))
        return ignored ? 0 : -1;
    struct git_output *tracked =
        GIT(git, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard");
    if (tracked)
        mark(set, tracked, false);
    return tracked ? 0 : -1;
}

int changes_find_ignored(struct changes *set, const char *git_directory)
{
    struct strings paths = {0};
    for (size_t i = 0; i < set->count; i++) {
        const struct change *change = set->items[i];
        bool is_directory =
            S_ISDIR(change->mode ? change->mode : change->host.mode) && !S_ISLNK(change->host.mode);
        if (shuts_out_rules(set, change))
            i = change->end - 1;
        else if (can_be_hidden(change)) /* the dot keeps a name from being a pathspec's magic */
            strings_add(&paths, text_format("./%s%s", change->path, is_directory ? "/" : ""));
    }
    git_distrust(set->place.host);
    const struct git git = {.directory = git_directory, .work_tree = set->place.host};
    int result = paths.count ? ask_git(set, &git, &paths) : 0;
    CHANGES_FOR_EACH(change, set) {
        change->ignored &= result == 0;
        if (change->ignored && change->parent->ignored)
            change->group = change->parent->group;
        else if (change->ignored)
            change->group = change->changed_below ? change : change->parent;
    }
    return result;
}
