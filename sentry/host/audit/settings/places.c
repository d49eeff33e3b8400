/* What a readable or writable path exposes. The file may be meant for another user or machine. */
#include "examine.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* Paths that do not start with a slash are below the home directory. */
static const char MAIN_CREDENTIALS[] = ".ssh .aws .config/gcloud .config/gh .netrc .npmrc";
static const char OTHER_CREDENTIALS[] = ".azure .gnupg .kube .docker/config.json .git-credentials "
                                        ".pypirc .claude/.credentials.json .codex/auth.json";
static const char PROGRAM_DIRECTORIES[] =
    ".local/bin bin .cargo/bin go/bin .bun/bin .nvm/versions .pyenv/shims /usr/local/bin "
    "/usr/local/sbin /usr/bin /usr/sbin /bin /sbin /opt/homebrew/bin";
static const char START_UP_FILES[] =
    ".bashrc .bash_profile .profile .zshrc .zshenv .zprofile .gitconfig .ssh/config "
    ".ssh/authorized_keys .config/git .config/fish .config/systemd .config/autostart "
    "Library/LaunchAgents .claude/settings.json .claude.json .codex/config.toml "
    ".srt-settings.json /etc";
static const char TEMPORARY_DIRECTORIES[] = "/tmp /var/tmp /private/tmp";

static const char *after_home_variable(const char *text)
{
    static const char *const spellings[] = {
        "~",
        "$HOME",
        "${HOME}",
        "${localEnv:HOME}",
        "${env:HOME}",
        "${localEnv:USERPROFILE}",
        "${env:USERPROFILE}",
        "%USERPROFILE%",
    };
    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
        const char *rest = text_after(text, spellings[i]);
        /* Files meant for Windows too put two side by side, of which one is empty. */
        if (rest)
            return *rest == '$' ? after_home_variable(rest) : rest + strcspn(rest, "/");
    }
    return NULL;
}

static const char *with_one_home(const char *path)
{
    if (path_home() && !text_equal(path_home(), "/") && path_is_within(path, path_home()))
        return text_format(PATH_HOME "%s", path + strlen(path_home()));
    if (path_is_within(path, "/root"))
        return text_format(PATH_HOME "%s", path + strlen("/root"));
    if (!path_is_within(path, "/home") && !path_is_within(path, "/Users"))
        return path;
    const char *user = strchr(path + 1, '/');
    return user ? text_format(PATH_HOME "%s", strchrnul(user + 1, '/')) : "/home";
}

const char *path_normal(const char *written)
{
    char *path = text_trim(written);
    for (char *at = path; (at = strchr(at, '\\'));)
        *at = '/';
    for (size_t length = strlen(path); length > 1 && word_is_among(path, "*/ */\\* */\\*\\*");)
        path[--length] = '\0';
    const char *rest = after_home_variable(path);
    if (rest)
        return with_one_home(path_absolute(text_format(PATH_HOME "%s", rest), "/"));
    return *path == '/' ? with_one_home(path_absolute(path, "/")) : path;
}

/* Whether the normal pattern names this normal path or a directory above it. */
static bool path_covers(const char *pattern, const char *path)
{
    if (strncmp(pattern, path, strcspn(pattern, "*?[")) != 0)
        return false;
    int flags = FNM_LEADING_DIR | (strstr(pattern, "**") ? 0 : FNM_PATHNAME);
    return text_equal(pattern, "/") || (*pattern && fnmatch(pattern, path, flags) == 0);
}

static bool any_covers(const struct strings *patterns, const char *path)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (path_covers(patterns->items[i], path))
            return true;
    }
    return false;
}

static struct strings places(const char *names)
{
    struct strings list = strings_split(names, ' ');
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = path_absolute(list.items[i], PATH_HOME);
    return list;
}

static const char *shown(const char *path)
{
    return text_after(path, PATH_HOME) ? path + strlen("/home/") : path;
}

const char *path_credentials(const char *path)
{
    static struct strings stores;
    if (!stores.count)
        stores = places(text_format("%s %s", MAIN_CREDENTIALS, OTHER_CREDENTIALS));
    struct strings found = {0};
    bool is_public = word_is_among(path, "*.pub */known_hosts");
    for (size_t i = 0; i < stores.count && !is_public; i++) {
        if (path_covers(path, stores.items[i]) || path_covers(stores.items[i], path))
            strings_add(&found, shown(stores.items[i]));
    }
    found.count = MIN(found.count, 4);
    return found.count ? strings_join(&found, ", ") : NULL;
}

const char *credentials_not_among(const struct strings *patterns)
{
    struct strings stores = places(MAIN_CREDENTIALS);
    struct strings open = {0};
    for (size_t i = 0; i < stores.count; i++) {
        if (!any_covers(patterns, stores.items[i]))
            strings_add(&open, shown(stores.items[i]));
    }
    return open.count ? strings_join(&open, ", ") : NULL;
}

/* The first of the places that the path lets a sandbox change, or NULL. */
static const char *first_reached(const char *path, const struct strings *targets,
                                 const struct strings *denied)
{
    for (size_t i = 0; i < targets->count; i++) {
        const char *target = targets->items[i];
        if ((path_covers(path, target) && !any_covers(denied, target)) || path_covers(target, path))
            return shown(target);
    }
    return NULL;
}

static struct strings program_directories(void)
{
    struct strings directories = places(PROGRAM_DIRECTORIES);
    const char *variable = getenv("PATH");
    struct strings listed = strings_split(variable ? variable : "", ':');
    for (size_t i = 0; i < listed.count; i++) {
        if (*listed.items[i] == '/' && !text_equal(listed.items[i], "/"))
            strings_add(&directories, path_normal(listed.items[i]));
    }
    return directories;
}

/* A relative path starts wherever the tool does, which for a project's file is the project. */
static void examine_own_file(struct examination *file, struct cursor cursor, const char *written,
                             const struct strings *denied)
{
    const char *path = path_normal(written);
    const char *own = path_normal(file->path);
    const char *reach = path_absolute(path, path_parent(own));
    bool protected_by_tool = *path != '/' && word_is_among(own, "*/.claude/* */.codex/*");
    if (!path_covers(reach, own) || protected_by_tool || any_covers(denied, own) ||
        any_covers(denied, path_name(own)) || any_covers(denied, path_join(".", path_name(own))))
        return;
    bool certain =
        text_equal(reach, own) || (*path == '/' && !word_is_among(path, TEMPORARY_DIRECTORIES));
    struct check check = CHECK(CHANGES, SERIOUS, "settings-writable",
                               "keep this file outside what is writable, or deny writing to it");
    check.severity = certain ? SEVERITY_SERIOUS : SEVERITY_WARNING;
    note(file, check, cursor,
         "%s covers this very file%s, so a command can loosen the next sandbox", written,
         certain ? "" : " if it is used from where it lies now");
}

void examine_writable(struct examination *file, struct cursor cursor, const char *written,
                      const struct strings *denied)
{
    static struct strings programs;
    static struct strings start_up;
    if (!programs.count) {
        programs = program_directories();
        start_up = places(START_UP_FILES);
    }
    const char *path = path_normal(written);
    if (!*path || any_covers(denied, path))
        return;
    const char *remedy = "allow writing only to the project and to caches";
    const char *reached;
    if (path_covers(path, PATH_HOME))
        note(file, CHECK(INSIDE, SERIOUS, "home-writable", remedy), cursor,
             "%s covers the home directory, whose start-up files run outside the sandbox", written);
    else if ((reached = first_reached(path, &programs, denied)))
        note(file, CHECK(INSIDE, SERIOUS, "path-writable", remedy), cursor,
             "%s lets a command plant programs in %s, which PATH finds outside the sandbox",
             written, reached);
    else if ((reached = first_reached(path, &start_up, denied)))
        note(file, CHECK(INSIDE, SERIOUS, "start-up-writable", remedy), cursor,
             "%s lets a command change %s, which is obeyed outside the sandbox", written, reached);
    else if (*path == '/' && !word_is_among(path, TEMPORARY_DIRECTORIES))
        note(file, CHECK(INSIDE, WARNING, "writable-path", "check that nothing there is ever run"),
             cursor, "%s is writable, and is shared with programs outside the sandbox", written);
    examine_own_file(file, cursor, written, denied);
}
