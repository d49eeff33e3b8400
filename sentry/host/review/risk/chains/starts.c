/* Where chains start: git's hooks and settings, and the files of STARTS. See chains.h. */
#include "walk.h"

#include "sentry/host/git/config.h"

#include <string.h>
#include <unistd.h>

#define INCLUDES_MAX 10

struct repository {
    const struct step *start;
    const char *hooks;
    const char *file; /* of settings, while it is read */
    int includes;
};

static void read_setting(const char *key, const char *value, void *context)
{
    struct repository *repository = context;
    if (!*value)
        return;
    if (text_equal(key, "core.hookspath")) {
        repository->hooks = path_absolute(value, repository->start->directories.items[0]);
    } else if (name_matches_any(key, GIT_COMMAND_KEYS)) {
        /* A credential helper's section can hold a URL with a password. */
        const char *label = text_after(key, "credential") ? "credential.helper" : key;
        follow_shell(chain_step(repository->start, NULL, text_format("git's %s", label)),
                     value + (*value == '!'));
    } else if (name_matches_any(key, "include.path includeif.*.path") &&
               repository->includes < INCLUDES_MAX) {
        struct repository included = *repository;
        included.file = path_absolute(value, path_parent(repository->file));
        included.includes++;
        if (chain_once(repository->start, text_format("include %s %s", included.file,
                                                      repository->start->directories.items[0])))
            git_config_read(included.file, read_setting, &included);
        repository->hooks = included.hooks;
    }
}

static void start_hooks(const struct step *start, const char *directory)
{
    struct strings names = directory_names(directory);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(directory, names.items[i]);
        if (!text_ends_with(path, ".sample") && access(path, X_OK) == 0)
            chain_read(start, path, LANGUAGE_ANY);
    }
}

static void start_git(const struct step *start, const char *common, const struct strings *files)
{
    const char *usual = path_join(common, "hooks");
    struct repository repository = {.start = start, .hooks = usual};
    for (size_t i = 0; i < files->count; i++) {
        repository.file = files->items[i];
        git_config_read(repository.file, read_setting, &repository);
    }
    start_hooks(start, repository.hooks);
    if (repository.hooks == usual)
        return;
    chain_file(chain_step(start, NULL, "git's core.hookspath"), path_join(repository.hooks, "*"),
               LANGUAGE_DATA);
    /* The setting may come from an include whose condition is not met. */
    start_hooks(start, usual);
}

/* A submodule, or a repository of its own within the workspace. */
static void start_nested_git(const struct step *start, const char *path)
{
    const char *text = path_is_directory(path) ? NULL : chain_load(path);
    const char *pointer = text ? text_after(text, "gitdir: ") : NULL;
    const char *directory = pointer ? path_absolute(text_trim(pointer), path_parent(path)) : path;
    const char *config = path_join(directory, "config");
    start_git(start, directory, &(struct strings){&config, 1});
}

/* Whether one of the paths, which spaces separate, starts with the name. */
static bool lists(const char *paths, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = paths; (at = strstr(at, name)); at++)
        if ((at == paths || at[-1] == ' ') && strchr(" /", at[length]))
            return true;
    return false;
}

bool chains_start_at(const char *name)
{
    for (const struct start *start = STARTS; start->names; start++)
        if (lists(start->names, name))
            return true;
    return text_equal(name, ".git");
}

/* With a name, only the files at or below that entry. */
static void start_files(const struct step *step, const char *name)
{
    for (const struct start *start = STARTS; start->names; start++) {
        struct strings paths = strings_split(start->names, ' ');
        for (size_t i = 0; i < paths.count; i++)
            if (!name || path_below(paths.items[i], name))
                chain_read(step, path_join(step->directories.items[0], paths.items[i]),
                           start->language);
    }
}

static void start_home(const struct step *step, enum scan_depth depth)
{
    struct strings paths = strings_split(HOME_STARTS, ' ');
    /* It has the servers of each project, among so much history that only apply can afford it. */
    if (depth == SCAN_THOROUGH)
        strings_add(&paths, ".claude.json");
    for (size_t i = 0; i < paths.count && path_home(); i++)
        chain_read(step, path_join(path_home(), paths.items[i]), LANGUAGE_SETTINGS);
}

const struct chains *chains_find(struct changes *set, const struct strings *starts)
{
    struct chains *chains = chain_begin(set);
    const struct step *top = chain_start(chains, set->place.host);
    if (set->place.git_common)
        start_git(top, set->place.git_common, &set->place.git_files);
    start_files(top, NULL);
    start_home(top, set->depth);
    for (size_t i = 0; i < starts->count; i++) {
        const char *path = path_join(set->place.host, starts->items[i]);
        if (classify_path(path_directory(starts->items[i])).level == RISK_HELD)
            continue;
        const struct step *step = chain_start(chains, path_parent(path));
        if (text_equal(path_name(path), ".git"))
            start_nested_git(step, path);
        else
            start_files(step, path_name(path));
    }
    chain_finish(chains);
    return chains;
}
