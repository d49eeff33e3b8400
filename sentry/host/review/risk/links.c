/* See links.h. */
#include "links.h"

#include "chains/chains.h"
#include "sentry/host/git/config.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define LINK_HOPS_MAX 40
#define ALIASES_MAX 4096
/* Beyond this a directory is listed only by apply, so that diff stays quick. */
#define QUICK_DIRECTORY_BYTES_MAX (128 * KIB)

struct resolution {
    struct changes *set;
    enum side side;
    struct strings passed; /* the symlinks on the way */
    bool backtracks;       /* a ".." came after a name, which could become a symlink one day */
};

static const char *read_link(struct changes *set, enum side side, const char *path)
{
    BUFFER(target);
    if (!S_ISLNK(changes_type(set, side, path)) ||
        changes_read(set, side, path, PATH_MAX, &target) < 0)
        return NULL;
    return text_copy(buffer_string(&target), target.length);
}

/* The path that target names from directory, or NULL if that is outside the tree or a loop. */
static const char *resolve(struct resolution *resolution, const char *directory, const char *target)
{
    if (*target == '/') {
        directory = "";
        target = path_below(target, resolution->set->place.host);
        if (!target)
            return NULL;
    }
    struct strings names = strings_split(target, '/');
    bool named = false;
    for (size_t i = 0; i < names.count && directory; i++) {
        if (text_equal(names.items[i], "..")) {
            resolution->backtracks |= named;
            directory = *directory ? path_directory(directory) : NULL;
        } else if (!text_equal(names.items[i], ".")) {
            named = true;
            const char *path = path_child(directory, names.items[i]);
            const char *link = read_link(resolution->set, resolution->side, path);
            if (link)
                strings_add(&resolution->passed, path);
            if (resolution->passed.count > LINK_HOPS_MAX)
                return NULL;
            directory = link ? resolve(resolution, directory, link) : path;
        }
    }
    return directory;
}

/* The directory that a virtual environment says its Python is in, or NULL. */
static const char *python_home(struct changes *set, const char *environment)
{
    BUFFER(settings);
    buffer_add(&settings, "\n");
    if (changes_read(set, SIDE_GUEST, path_child(environment, "pyvenv.cfg"), PAGE_BYTES,
                     &settings) < 0)
        return NULL;
    const char *line = strstr(settings.bytes, "\nhome = ");
    const char *home = line ? text_after(line, "\nhome = ") : NULL;
    return home ? path_real(text_trim(text_copy(home, strcspn(home, "\n")))) : NULL;
}

static bool is_named_python(const char *path)
{
    return path && name_matches_any(path_name(path), "python python[0-9]* pypy pypy[0-9]*");
}

/* bin/python and its aliases, if they lead to an interpreter that the host has. */
static bool is_own_python(struct changes *set, const struct change *link, const char *target)
{
    const struct change *folder = link->parent;
    if (!folder->parent || !text_equal(path_name(folder->path), "bin") ||
        !is_named_python(link->path))
        return false;
    for (int hops = 0; hops < LINK_HOPS_MAX && is_named_python(target) && !strchr(target, '/');
         hops++)
        target = read_link(set, SIDE_GUEST, path_child(folder->path, target));
    const char *real = is_named_python(target) && *target == '/' ? path_real(target) : NULL;
    const char *home = is_named_python(real) ? python_home(set, folder->parent->path) : NULL;
    if (!home || path_is_directory(real) || access(real, X_OK) < 0 ||
        path_is_within(real, set->place.host))
        return false;
    const char *beside = path_real(path_parent(target));
    return text_equal(path_parent(real), home) || (beside && text_equal(beside, home));
}

const char *link_danger(struct changes *set, const struct change *link)
{
    const char *target = read_link(set, SIDE_GUEST, link->path);
    return target && is_own_python(set, link, target) ? NULL
                                                      : link_text_danger(set, link->path, target);
}

const char *link_text_danger(struct changes *set, const char *link, const char *target)
{
    if (!target)
        return "a symlink that cannot be read";
    for (enum side side = SIDE_HOST; side <= SIDE_GUEST; side++) {
        struct resolution resolution = {.set = set, .side = side};
        const char *path = resolve(&resolution, path_directory(link), target);
        if (resolution.passed.count > LINK_HOPS_MAX)
            return "a symlink that loops";
        if (!path)
            return "a symlink that leaves the workspace";
        if (resolution.backtracks)
            return "a symlink with .. after a name, which can come to leave the workspace";
        if (classify_path(path).level == RISK_HELD)
            return "a symlink to a place that is held";
    }
    return NULL;
}

struct search {
    struct changes *set;
    struct strings found;
    struct strings starts;
    const char *file; /* of git's settings, while it is read */
};

static void add_alias(struct search *search, const char *directory, const char *target)
{
    for (enum side side = SIDE_HOST; side <= SIDE_GUEST; side++) {
        struct resolution resolution = {.set = search->set, .side = side};
        const char *path = resolve(&resolution, directory, target);
        if (path)
            strings_add(&resolution.passed, path);
        for (size_t i = 0; i < resolution.passed.count; i++) {
            if (search->found.count == ALIASES_MAX)
                search->found.items[0] = ""; /* too many to follow: hold everything */
            else if (!strings_contain(&search->found, resolution.passed.items[i]))
                strings_add(&search->found, resolution.passed.items[i]);
        }
    }
}

static bool leads_to_held(const char *path)
{
    struct name_context names = classify_names(path);
    return names.inherited.level == RISK_HELD || names.parent;
}

static bool is_bulk(const char *path)
{
    return name_matches_any(path, "*.git/objects *.git/refs *.git/logs *.git/lfs") ||
           classify_is_dependency_tree(path_name(path));
}

/* With inside, the directory runs outside whatever its name, and so does all that it holds. */
static void search_host(struct search *search, const char *directory, bool inside, size_t depth)
{
    struct tree_listing listing = {0};
    if (depth > CHANGES_DEPTH_MAX || tree_list(&search->set->host, directory, &listing) < 0)
        return;
    bool everywhere = inside || search->set->depth == SCAN_THOROUGH;
    for (size_t i = 0; i < listing.count; i++) {
        const struct listed *entry = &listing.items[i];
        if (*directory && !inside && chains_start_at(entry->name))
            strings_add(&search->starts, path_child(directory, entry->name));
        if (!S_ISLNK(entry->type) && !S_ISDIR(entry->type))
            continue;
        const char *path = path_child(directory, entry->name);
        if (S_ISLNK(entry->type) && (inside || leads_to_held(path)))
            add_alias(search, directory, entry->name);
        else if (S_ISDIR(entry->type) && !is_bulk(path) && (everywhere || leads_to_held(path)))
            search_host(search, path, inside, depth + 1);
    }
}

static void search_setting(const char *key, const char *value, void *context)
{
    struct search *search = context;
    if (*value && name_matches_any(key, "core.hookspath core.fsmonitor"))
        add_alias(search, "", path_absolute(value, search->set->place.host));
    else if (*value && name_matches_any(key, "include.path includeif.*.path"))
        add_alias(search, "", path_absolute(value, path_parent(search->file)));
}

void aliases_find(struct changes *set, struct aliases *aliases)
{
    if (set->aliases) {
        *aliases = *set->aliases;
        return;
    }
    struct search search = {.set = set};
    for (size_t i = 0; i < set->place.git_files.count; i++) {
        search.file = set->place.git_files.items[i];
        git_config_read(search.file, search_setting, &search);
    }
    CHANGES_FOR_EACH(change, set) {
        if (S_ISLNK(change->mode) && leads_to_held(change->path))
            add_alias(&search, change->parent->path, path_name(change->path));
        bool near = change->changed_below &&
                    change->host.size <= (int64_t)QUICK_DIRECTORY_BYTES_MAX &&
                    !change->names.in_dependencies && change->names.inherited.level != RISK_HELD;
        if (S_ISDIR(change->host.mode) && (set->depth == SCAN_THOROUGH ? !change->parent : near))
            search_host(&search, change->path, false, 0);
    }
    /* The list grows as it is walked: a hooks directory can hold symlinks of its own. */
    for (size_t i = 0; i < search.found.count; i++) {
        if (*search.found.items[i])
            search_host(&search, search.found.items[i], true, 0);
    }
    paths_sort(&search.found);
    aliases->paths = search.found;
    aliases->starts = search.starts;
    set->aliases = memcpy(allocate(1, sizeof(*aliases)), aliases, sizeof(*aliases));
}

bool aliases_include(const struct aliases *aliases, const char *path, bool is_link)
{
    for (size_t i = 0; i < aliases->paths.count; i++) {
        const char *alias = aliases->paths.items[i];
        if (path_below(path, alias) || (is_link && path_below(alias, path)))
            return true;
    }
    return false;
}
