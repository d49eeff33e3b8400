/*
 * The toolchains that PATH names. Of an installation only the folders that hold programs and
 * libraries are shown. Tools keep their credentials beside those (~/.cargo/credentials.toml,
 * PREFIX/etc/npmrc), so these stay out without our having to know their names.
 */
#include "view.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Beside bin/ in an installation. */
#define COMMON_PARTS "bin sbin lib lib64 libexec include share"

/* Installations that need more, each known by a file that it has. */
static const struct {
    const char *sign;
    const char *parts;
} layouts[] = {
    {"pyvenv.cfg", "pyvenv.cfg"},
    {"pkg/tool", "pkg src api go.env VERSION"}, /* Go */
    {"lib/jvm.cfg", "conf jmods release"},      /* Java */
    {"bin/m2.conf", "boot conf/logging"},       /* Maven */
    {"conda-meta", "conda-meta condabin ssl x86_64-conda-linux-gnu"},
    {"shims", "shims versions version plugins installs pyenv.d rbenv.d"}, /* pyenv and its kin */
    {"tools/image", "tools"},                                             /* Volta */
    {"install/global", "install/global"},                                 /* Bun */
    {"Cellar", "Cellar opt"},                                             /* Homebrew */
};

static void show_parts(struct view *view, const char *prefix, const struct strings *present,
                       const char *parts, const char *reason)
{
    struct strings names = strings_split(parts, ' ');
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (strings_contain(present, text_copy(name, strcspn(name, "/"))))
            view_show(view, path_join(prefix, name), reason);
    }
}

static void show_rustup(struct view *view, const char *reason)
{
    const char *root = path_base_directory("RUSTUP_HOME", ".rustup");
    if (!root)
        return;
    view_show(view, path_join(root, "toolchains"), reason);
    view_show(view, path_join(root, "settings.toml"), reason);
    view_show(view, path_join(root, "update-hashes"), reason); /* or rustup has to create it */
}

/* ~/.local/share holds keyrings and every application's data, so it is never shown whole. */
static void show_local(struct view *view, const char *prefix, const char *reason)
{
    view_show(view, path_join(prefix, "lib"), reason);
    view_show(view, path_join(prefix, "share/uv/python"), reason);
}

static void show_installation(struct view *view, const char *prefix, const char *reason)
{
    if (path_is_within(view->home, prefix))
        return;
    if (text_equal(path_name(prefix), ".local")) {
        show_local(view, prefix, reason);
        return;
    }
    struct strings present = directory_names(prefix);
    show_parts(view, prefix, &present, COMMON_PARTS, reason);
    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
        const char *sign = layouts[i].sign;
        if (strings_contain(&present, text_copy(sign, strcspn(sign, "/"))) &&
            access(path_join(prefix, sign), F_OK) == 0)
            show_parts(view, prefix, &present, layouts[i].parts, reason);
    }
    if (access(path_join(prefix, "bin/rustup"), X_OK) == 0)
        show_rustup(view, reason);
}

static bool is_program_folder(const char *directory)
{
    const char *name = path_name(directory);
    return text_equal(name, "bin") || text_equal(name, "sbin") || text_equal(name, "shims") ||
           text_equal(name, "condabin");
}

/* Shows a program, and the installation that it belongs to. */
static void show_program(struct view *view, const char *path, const char *reason)
{
    const char *real = path_real(path);
    if (!real || path_is_directory(real) || access(real, X_OK) < 0)
        return;
    if (!view_shows(view, real)) {
        const char *directory = path_parent(real);
        const char *modules = strstr(real, "/node_modules/");
        if (modules)
            view_show(view, text_copy(real, modules - real + strlen("/node_modules")), reason);
        else if (is_program_folder(directory))
            show_installation(view, path_parent(directory), reason);
        else if (path_is_within(path_parent(directory), "/opt"))
            view_show(view, directory, reason);
    }
    view_show(view, path, reason);
}

/* pipx, uv and many installers put only a symlink on PATH. */
static void show_linked_programs(struct view *view, const char *directory, const char *reason)
{
    DIR *stream = opendir(directory);
    if (!stream)
        return;
    for (const struct dirent *entry; (entry = readdir(stream));) {
        char text[PATH_MAX] = "";
        if ((entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN) ||
            readlinkat(dirfd(stream), entry->d_name, text, sizeof(text) - 1) < 0 ||
            !strchr(text, '/'))
            continue;
        const char *target = path_absolute(text, directory);
        if (!view_shows(view, target) && !path_is_within(target, "/etc"))
            show_program(view, path_join(directory, entry->d_name), reason);
    }
    closedir(stream);
}

static void add_path_entry(struct view *view, const char *entry)
{
    /* WSL puts Windows on PATH: slow to look at, and nothing there runs. */
    if (entry[0] != '/' || fnmatch("/mnt/[a-z]/*", entry, 0) == 0)
        return;
    const char *directory = path_absolute(entry, "/");
    const char *reason = text_format("%s is on PATH", directory);
    if (text_equal(directory, "/usr/local/bin"))
        show_linked_programs(view, directory, reason);
    const struct mount *mount = view_find(view, directory);
    if (mount && (mount->kind == MOUNT_OVERLAY || mount->kind == MOUNT_SYMLINK ||
                  path_is_within(mount->target, "/usr")))
        return;
    struct stat status;
    const char *real = path_real(directory);
    if (!real || stat(real, &status) < 0 || !S_ISDIR(status.st_mode) ||
        (status.st_mode & S_ISVTX) || path_is_within(view->workspace->path, real))
        return;
    view_show(view, directory, reason);
    if (!view_shows(view, real))
        return;
    if (is_program_folder(real))
        show_installation(view, path_parent(real), reason);
    if (text_ends_with(real, "/node_modules/.bin"))
        view_show(view, path_parent(real), reason);
    show_linked_programs(view, real, reason);
}

void view_add_toolchains(struct view *view, const struct settings *settings)
{
    const char *search = getenv("PATH");
    struct strings entries = strings_split(search ? search : "", ':');
    struct strings seen = {0};
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        /* Where --ro is locked, PATH must not be a way to show just any directory. */
        const char *real = settings->locks[OPTION_RO] ? path_real(entry) : NULL;
        if (!strings_contain(&seen, entry) && (!real || is_program_folder(real)))
            add_path_entry(view, entry);
        strings_add(&seen, entry);
    }
    /* An agent's own link in /usr/bin, which is too large to search, may lead anywhere. */
    const char *agent = settings_text(settings, OPTION_PROFILE, NULL);
    for (size_t i = 0; agent && i < entries.count; i++) {
        if (entries.items[i][0] == '/' && !path_is_within(entries.items[i], view->workspace->path))
            show_program(view, path_join(entries.items[i], agent), "the profile's program");
    }
}
