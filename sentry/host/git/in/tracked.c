/* See tracked.h. git finds the repository, which may be a submodule or lie above the workspace. */
#include "tracked.h"

#include "sentry/host/git/process.h"

#include <string.h>
#include <sys/stat.h>

bool git_names_example(const char *path)
{
    return text_ends_with(path, ".example") || text_ends_with(path, ".sample") ||
           text_ends_with(path, ".template") || text_ends_with(path, ".dist");
}

static bool is_in_repository(const char *path)
{
    struct stat status;
    for (; !text_equal(path, "/"); path = path_parent(path)) {
        if (lstat(path_join(path_parent(path), ".git"), &status) == 0)
            return true;
    }
    return false;
}

bool git_shows(const char *path)
{
    struct stat status;
    if (strstr(path, "/.git/") || lstat(path, &status) < 0 || !is_in_repository(path))
        return false;
    struct git git = {.work_tree = path_parent(path)};
    git = git_with_setting(&git, "safe.directory", "*");
    const char *name = text_format("./%s", path_name(path));
    const struct git_output *entry =
        GIT(&git, "--literal-pathspecs", "ls-tree", "HEAD", "--", name);
    struct strings words = strings_split(entry ? entry->bytes : "", ' ');
    if (words.count < 3)
        return false;
    if (S_ISLNK(status.st_mode) || git_names_example(path))
        return S_ISLNK(status.st_mode) == text_equal(words.items[0], "120000");
    const struct git_output *id = S_ISREG(status.st_mode) && git_disable_drivers(&git) == 0
                                      ? GIT(&git, "hash-object", "--", name)
                                      : NULL;
    return id && text_after(words.items[2], text_trim(id->bytes));
}
