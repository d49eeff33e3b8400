/*
 * Finding the workspace and its git directory. A ".git" file comes with the workspace, so where it
 * points is believed only if that place, which the workspace cannot have written, points back.
 */
#include "workspace.h"

#include "sentry/host/git/config.h"
#include "sentry/host/git/process.h"
#include "sentry/host/store/store.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *resolve_from(const char *directory, const char *path)
{
    return path_real(path[0] == '/' ? path : path_join(directory, path));
}

/* The path that a one-line file holds after the prefix, or NULL. */
static const char *read_pointer(const char *directory, const char *name, const char *prefix)
{
    const char *text = file_load(AT_FDCWD, path_join(directory, name), O_NOFOLLOW, PATH_MAX, NULL);
    const char *path = text ? text_after(text, prefix) : NULL;
    return path ? resolve_from(directory, text_trim(path)) : NULL;
}

const char *workspace_git_directory(const char *work_tree)
{
    const char *own = path_join(work_tree, ".git");
    struct stat status;
    if (lstat(own, &status) < 0)
        return NULL;
    return S_ISDIR(status.st_mode) ? own : read_pointer(work_tree, ".git", "gitdir:");
}

static bool is_same(const char *path, const char *expected)
{
    return path && text_equal(path, expected);
}

const char *workspace_git_common(const char *git_directory)
{
    return read_pointer(git_directory, "commondir", "");
}

const char *workspace_of_git(const char *git_directory)
{
    if (workspace_git_common(git_directory)) {
        const char *back = read_pointer(git_directory, "gitdir", "");
        return back && text_equal(path_name(back), ".git") ? path_parent(back) : NULL;
    }
    if (text_equal(path_name(git_directory), ".git"))
        return path_parent(git_directory);
    const char *back =
        git_config_value(path_join(git_directory, "config.worktree"), "core.worktree");
    back = back ? back : git_config_value(path_join(git_directory, "config"), "core.worktree");
    return back ? resolve_from(git_directory, back) : NULL;
}

/* git notes each file's inode number in the index, and no archive or clone can choose those. */
static bool index_describes(const char *git_directory, const char *work_tree)
{
    const struct git git = {.directory = git_directory, .work_tree = "/"};
    struct git_output *output = GIT(&git, "ls-files", "-z", "--debug");
    if (output && !output->length)
        return (output = GIT(&git, "for-each-ref", "--count=1")) && !output->length;
    /* Each name is followed by a NUL and five lines of its status. */
    for (const char *name = output ? output->bytes : ""; *name;) {
        const char *inode = strstr(name + strlen(name) + 1, "\tino: ");
        const char *last = inode ? strstr(inode, "\tflags: ") : NULL;
        struct stat status;
        if (!last)
            break;
        if (lstat(path_join(work_tree, name), &status) == 0 &&
            (uint32_t)status.st_ino == strtoul(text_after(inode, "\tino: "), NULL, 10))
            return true;
        name = strchr(last, '\n') + 1;
    }
    return false;
}

/*
 * git init --separate-git-dir leaves nothing that points back. What has once been shown to belong
 * together is remembered, since the index need not stay fresh.
 */
static bool is_separate_directory_of(const char *git_directory, const char *work_tree)
{
    if (path_is_within(git_directory, work_tree))
        return true;
    const char *record = path_join(store_directory_of(work_tree), ".git-directory");
    if (is_same(file_load(AT_FDCWD, record, O_NOFOLLOW, PATH_MAX, NULL), git_directory))
        return true;
    if (!is_same(git_config_value(path_join(git_directory, "config"), "core.bare"), "false") ||
        !index_describes(git_directory, work_tree))
        return false;
    if (directory_create(path_parent(record)) < 0 || file_replace(record, git_directory) < 0)
        fail("%s", error_message());
    return true;
}

/* The common directory, if the git directory belongs to this work tree; otherwise NULL. */
static const char *checked_common_directory(const char *git_directory, const char *work_tree)
{
    const char *common = workspace_git_common(git_directory);
    const char *back = workspace_of_git(git_directory);
    if (common) {
        bool listed = text_equal(path_parent(git_directory), path_join(common, "worktrees"));
        return listed && is_same(back, work_tree) ? common : NULL;
    }
    bool belongs =
        back ? is_same(back, work_tree) : is_separate_directory_of(git_directory, work_tree);
    return belongs ? git_directory : NULL;
}

static void find_git(struct workspace *workspace)
{
    const char *directory = workspace_git_directory(workspace->path);
    if (is_same(directory, path_join(workspace->path, ".git"))) {
        workspace->git_directory = workspace->git_common = directory;
        return;
    }
    const char *common = directory ? checked_common_directory(directory, workspace->path) : NULL;
    if (!common)
        return;
    bool outside = !path_is_within(common, workspace->path);
    /* A worktree can lie inside a bare repository, but then it would be in two layers at once. */
    if (outside &&
        (path_is_within(workspace->path, common) || access(path_join(common, "HEAD"), F_OK) < 0))
        return;
    workspace->git_directory = directory;
    workspace->git_common = common;
    workspace->git_is_outside = outside;
}

const char *workspace_git_mount(const struct workspace *workspace)
{
    const char *common = workspace->git_common;
    if (common)
        return workspace->git_is_outside || text_equal(path_parent(common), workspace->path)
                   ? common
                   : NULL;
    const char *own = path_join(workspace->path, ".git");
    struct stat status;
    return lstat(own, &status) < 0 ? own : NULL;
}

static bool holds_home(const char *path, const char *home)
{
    return text_equal(path, "/") || (home && path_is_within(home, path));
}

/* A repository of dotfiles at the home directory does not claim everything below it. */
static const char *enclosing_work_tree(const char *directory, const char *home)
{
    for (const char *path = directory; !holds_home(path, home); path = path_parent(path)) {
        struct stat status;
        if (lstat(path_join(path, ".git"), &status) < 0)
            continue;
        /* Anyone can make /tmp/.git; that must not widen the workspace of others. */
        bool foreign =
            status.st_uid != geteuid() && stat(path, &status) == 0 && (status.st_mode & S_IWOTH);
        return foreign ? directory : path;
    }
    return directory;
}

struct workspace workspace_find(const struct settings *settings)
{
    const char *home = path_home();
    const char *here = path_real(".");
    const char *given = settings_text(settings, OPTION_WORKSPACE, NULL);
    if (!given && !here)
        fail("cannot find the current directory: %m; use --workspace DIR");
    const char *path = given ? path_real(given) : enclosing_work_tree(here, home);
    if (!path)
        fail("cannot use the workspace %s: %m", given);
    if (!path_is_directory(path))
        fail("the workspace %s is not a directory", path);
    if (holds_home(path, home))
        fail("refusing %s as the workspace: it would show the whole home directory, with its keys "
             "and tokens; change to a project, or use --workspace DIR",
             path);

    struct workspace workspace = {.path = path};
    workspace.start = here && path_is_within(here, path) ? here : path;
    git_distrust(path);
    find_git(&workspace);
    return workspace;
}
