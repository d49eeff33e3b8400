/* See layout.h. */
#include "layout.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

/* The first row that matches decides. A pattern that ends in a slash also covers what is below. */
static const struct {
    enum git_part part;
    const char *patterns;
} parts[] = {
    {GIT_PART_PLAIN, "objects objects/info objects/info/*alternates config*"},
    {GIT_PART_OBJECTS, "objects/"},
    {GIT_PART_LOCK, "index.lock HEAD.lock packed-refs.lock shallow.lock refs/*.lock"},
    {GIT_PART_INDEX, "index sharedindex.*"},
    {GIT_PART_SCRATCH,
     "FETCH_HEAD ORIG_HEAD AUTO_MERGE MERGE_RR *_EDITMSG EDIT_DESCRIPTION BISECT_* gc.* info/refs "
     "packed-refs.new next-index-* index.stash.* rr-cache/ lfs/tmp/ lfs/cache/ lfs/logs/ "
     "lfs/incomplete/ interpose/"},
    {GIT_PART_REFS, "HEAD *_HEAD MERGE_* SQUASH_MSG packed-refs shallow refs/ logs/ reftable/ "
                    "rebase-merge/ rebase-apply/ sequencer/"},
};

const char *git_path(const char *directory, const char *path)
{
    return !*path ? directory : !*directory ? path : path_join(directory, path);
}

bool git_names_operation(const char *path)
{
    struct strings names = strings_split(GIT_OPERATION_NAMES, ' ');
    const char *slash = strchr(path, '/');
    bool is_directory = path[0] >= 'a';
    return strings_contain(&names, text_copy(path, strcspn(path, "/"))) &&
           (slash ? is_directory && !strchr(slash + 1, '/') : !is_directory);
}

static bool matches(const char *pattern, const char *path)
{
    size_t length = strlen(pattern) - 1;
    if (pattern[length] == '/')
        return strncmp(path, pattern, length) == 0 && (!path[length] || path[length] == '/');
    return fnmatch(pattern, path, text_after(pattern, "refs/") ? 0 : FNM_PATHNAME) == 0;
}

static enum git_part part_by_name(const char *path)
{
    static struct strings patterns[ARRAY_SIZE(parts)];
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (!patterns[i].count)
            patterns[i] = strings_split(parts[i].patterns, ' ');
        for (size_t j = 0; j < patterns[i].count; j++) {
            if (matches(patterns[i].items[j], path))
                return parts[i].part;
        }
    }
    return GIT_PART_PLAIN;
}

static bool is_git_directory(const char *path)
{
    return access(path_join(path, "HEAD"), F_OK) == 0;
}

/* A submodule's name may have slashes. */
static enum git_part part_in_modules(const char *modules, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        const char *directory = path_join(modules, text_copy(path, slash - path));
        if (is_git_directory(directory))
            return git_part_of(directory, slash + 1);
        if (!path_is_directory(directory))
            break;
    }
    return GIT_PART_PLAIN;
}

/* apply writes a new worktree's files itself, and removes none. */
static enum git_part part_in_worktrees(const char *worktrees, const char *path)
{
    const char *slash = strchr(path, '/');
    const char *directory = path_join(worktrees, text_copy(path, strcspn(path, "/")));
    bool is_new = !is_git_directory(directory);
    if (!slash)
        return is_new ? GIT_PART_REFS : GIT_PART_PLAIN;
    enum git_part part = git_part_of(directory, slash + 1);
    bool is_own = is_new || text_equal(slash, "/gitdir") || text_equal(slash, "/commondir") ||
                  text_equal(slash, "/locked");
    return part == GIT_PART_PLAIN && is_own ? GIT_PART_REFS : part;
}

enum git_part git_part_of(const char *common, const char *path)
{
    const char *rest = text_after(path, "modules/");
    if (rest)
        return part_in_modules(path_join(common, "modules"), rest);
    rest = text_after(path, "worktrees/");
    return rest ? part_in_worktrees(path_join(common, "worktrees"), rest) : part_by_name(path);
}
