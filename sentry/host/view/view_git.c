/*
 * The user's git identity and habits, as the sandbox's /etc/gitconfig. Only listed keys are
 * carried: none of them names a program, a credential or a place to send anything.
 */
#include "git_config.h"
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

static const char *quote(const char *value)
{
    char *quoted = allocate(strlen(value) + 1, 2);
    for (char *end = quoted; *value; value++) {
        if (strchr("\"\\\n", *value))
            *end++ = '\\';
        *end++ = *value == '\n' ? 'n' : *value;
    }
    return quoted;
}

static void carry(struct reader *reader, const char *key, const char *value)
{
    const char *dot = strchr(key, '.');
    strings_add(&reader->lines, text_format("[%.*s]\n\t%s = \"%s\"\n", (int)(dot - key), key,
                                            dot + 1, quote(value)));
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
    for (size_t i = 0; i < ARRAY_SIZE(carried); i++) {
        if (text_equal(key, carried[i]))
            carry(reader, key, value);
    }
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
    carry(reader, "core.excludesfile", reader->ignore_file);
}

void view_add_git_identity(struct view *view, const struct settings *settings)
{
    struct reader reader = {.workspace = view->workspace};
    const char *base = path_base_directory("XDG_CONFIG_HOME", ".config");
    const char *global = getenv("GIT_CONFIG_GLOBAL");
    reader.ignore_file = base ? path_join(base, "git/ignore") : NULL;
    read_file(&reader, "/etc/gitconfig");
    if (global) {
        read_file(&reader, global);
    } else {
        read_file(&reader, base ? path_join(base, "git/config") : NULL);
        read_file(&reader, path_home() ? path_join(path_home(), ".gitconfig") : NULL);
    }
    show_ignore_file(view, &reader, settings);
    view_add(view, "/etc/gitconfig", MOUNT_FILE, strings_join(&reader.lines, ""), REASON);
}
