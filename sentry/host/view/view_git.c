/*
 * The user's git identity and habits, as the sandbox's /etc/gitconfig. Only listed keys are
 * carried: none of them names a credential, a place to send anything, or a program but Git LFS.
 *
 * This is read without starting git. What only git can work out comes later, from the file that the
 * last lines include: see sentry/host/git/in/settings.h.
 */
#include "sentry/host/git/config.h"
#include "sentry/host/git/process.h"
#include "view.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define REASON "your git name, email and ignore list"
#define INCLUDES_MAX 32

static const char *const carried[] = {
    "user.name",      "user.email",           "author.name",         "author.email",
    "committer.name", "committer.email",      "init.defaultbranch",  "core.autocrlf",
    "core.eol",       "core.quotepath",       "pull.rebase",         "pull.ff",
    "push.default",   "push.autosetupremote", "merge.conflictstyle", "safe.directory",
};

struct reader {
    const struct workspace *workspace;
    const char *file;
    int includes;
    struct strings lines;
    const char *ignore_file;
};

static git_config_visitor visit;

static void read_file(struct reader *reader, const char *path)
{
    if (!path || reader->includes++ > INCLUDES_MAX)
        return;
    const char *outer = reader->file;
    reader->file = path;
    git_config_read(path, visit, reader);
    reader->file = outer;
}

/* NULL for a path that starts at a home directory which there is none of. */
static const char *locate(const struct reader *reader, const char *path)
{
    return path[0] == '~' && !path_home() ? NULL : path_absolute(path, path_parent(reader->file));
}

/* The "gitdir:" conditions of includeIf, by which people keep a work and a private identity. */
static bool condition_holds(const struct reader *reader, const char *condition)
{
    const char *directory = reader->workspace->git_directory;
    const char *folded = text_after(condition, "gitdir/i:");
    const char *pattern = folded ? folded : text_after(condition, "gitdir:");
    if (!pattern || !directory)
        return false;
    const char *tail = text_ends_with(pattern, "/") ? "/*" : "";
    if (pattern[0] == '/' || pattern[0] == '~' || text_after(pattern, "./"))
        pattern = locate(reader, pattern);
    else
        pattern = path_absolute(pattern, "/*");
    int flags = folded ? FNM_CASEFOLD : 0;
    return pattern && fnmatch(text_format("%s%s", pattern, tail), directory, flags) == 0;
}

const char *view_git_setting(const char *key, const char *value)
{
    const char *first = strchr(key, '.');
    const char *last = strrchr(key, '.');
    const char *subsection =
        first == last ? "" : text_format(" %s", git_quote(text_copy(first + 1, last - first - 1)));
    return text_format("[%.*s%s]\n\t%s = %s\n", (int)(first - key), key, subsection, last + 1,
                       git_quote(value));
}

/* Without its filter git would commit large files whole, and check pointers out in their place. */
static bool is_lfs_filter(const char *key, const char *value)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyz -%";
    return text_after(key, "filter.lfs.") && !value[strspn(value, plain)] &&
           (text_after(value, "git-lfs ") || text_equal(key, "filter.lfs.required"));
}

const char *view_git_carry(const char *key, const char *value)
{
    bool is_carried = is_lfs_filter(key, value);
    for (size_t i = 0; i < ARRAY_SIZE(carried); i++)
        is_carried |= text_equal(key, carried[i]);
    return is_carried ? view_git_setting(key, value) : "";
}

static void visit(const char *key, const char *value, void *context)
{
    struct reader *reader = context;
    const char *condition = text_after(key, "includeif.");
    if (text_equal(key, "include.path") ||
        (condition && text_ends_with(condition, ".path") &&
         condition_holds(reader, text_copy(condition, strlen(condition) - strlen(".path")))))
        read_file(reader, locate(reader, value));
    if (text_equal(key, "core.excludesfile"))
        reader->ignore_file = locate(reader, value);
    strings_add(&reader->lines, view_git_carry(key, value));
}

/* Shown, not copied, so that masks apply. Where --ro is locked it must not be just any file. */
static void show_ignore_file(struct view *view, struct reader *reader,
                             const struct settings *settings)
{
    const char *real = reader->ignore_file ? path_real(reader->ignore_file) : NULL;
    if (!real || path_is_directory(real) ||
        (settings->locks[OPTION_RO] && !strstr(path_name(real), "ignore")))
        return;
    view_show(view, reader->ignore_file, REASON);
    view->git_ignore_file = reader->ignore_file;
    strings_add(&reader->lines, view_git_setting("core.excludesfile", reader->ignore_file));
}

struct strings view_git_files(void)
{
    const char *base = path_base_directory("XDG_CONFIG_HOME", ".config");
    const char *system = getenv("GIT_CONFIG_SYSTEM");
    const char *global = getenv("GIT_CONFIG_GLOBAL");
    struct strings files = {0};
    strings_add(&files, system ? system : VIEW_GIT_CONFIG);
    if (global)
        strings_add(&files, global);
    if (!global && base)
        strings_add(&files, path_join(base, "git/config"));
    if (!global && path_home())
        strings_add(&files, path_join(path_home(), ".gitconfig"));
    return files;
}

void view_add_git_identity(struct view *view, const struct settings *settings)
{
    struct reader reader = {.workspace = view->workspace};
    const char *base = path_base_directory("XDG_CONFIG_HOME", ".config");
    reader.ignore_file = base ? path_join(base, "git/ignore") : NULL;
    struct strings files = view_git_files();
    for (size_t i = 0; i < files.count; i++)
        read_file(&reader, files.items[i]);
    show_ignore_file(view, &reader, settings);
    const char *common = workspace_git_mount(view->workspace);
    if (common)
        strings_add(&reader.lines,
                    view_git_setting("include.path", path_join(common, "interpose/config")));
    view_add(view, VIEW_GIT_CONFIG, MOUNT_FILE, strings_join(&reader.lines, ""), REASON);
}
