/*
 * See follow.h. A base is put together beside the old one, and takes its place entry by entry,
 * since the sentry may hold the directory itself. Its plain files always follow the host's.
 */
#include "follow.h"

#include "copy.h"
#include "sentry/host/git/config.h"
#include "sentry/host/git/describe.h"
#include "sentry/host/git/out/export.h"
#include "sentry/host/store/review.h"
#include "settings.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const char *next_of(const struct git_place *place)
{
    return path_join(place->home, "next");
}

static int add_database(const struct git_place *place, const char *from, const char *directory)
{
    struct strings names = directory_names(git_path(from, directory));
    bool is_hosts = text_equal(from, place->common);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = git_path(directory, names.items[i]);
        const char *source = path_join(from, path);
        const char *target = path_join(next_of(place), path);
        enum git_part part = git_part_of(place->common, path);
        struct stat status;
        int result = 0;
        if (part == GIT_PART_SCRATCH || part == GIT_PART_LOCK || lstat(source, &status) < 0)
            continue;
        if (part != GIT_PART_PLAIN)
            result = is_hosts && part != GIT_PART_OBJECTS ? git_copy_tree(source, target)
                                                          : link_tree(source, target);
        else if (S_ISDIR(status.st_mode) && !name_matches_any(path, "hooks lfs */lfs/objects"))
            result = make_directories(target) < 0 ? -1 : add_database(place, from, path);
        if (result < 0)
            return -1;
    }
    return 0;
}

/* The copy keeps the time of the host's file, by which the review knows whether that has changed.
 */
static int declare_files_backend(const char *config)
{
    struct stat status;
    const struct git git = {0};
    if (stat(config, &status) < 0 ||
        !GIT(&git, "config", "--file", config, "--unset-all", "extensions.refStorage"))
        return -1;
    return utimensat(AT_FDCWD, config, (struct timespec[]){status.st_atim, status.st_mtim}, 0) < 0
               ? error_set_errno("write", config)
               : 0;
}

static int add_plain_files_of(const struct git_place *place, const char *directory)
{
    const char *from = git_path(place->common, directory);
    const char *to = git_path(next_of(place), directory);
    struct strings names = strings_split(GIT_PLAIN_NAMES, ' ');
    for (size_t i = 0; i < names.count; i++) {
        if (git_copy_tree(path_join(from, names.items[i]), path_join(to, names.items[i])) < 0)
            return -1;
    }
    /* LFS's objects are too many to copy: the view shows the host's own there. */
    if (path_is_directory(path_join(from, "lfs/objects")) &&
        make_directories(path_join(to, "lfs/objects")) < 0)
        return -1;
    const char *config = path_join(to, "config");
    bool is_converted = !path_is_directory(path_join(to, "reftable")) &&
                        path_is_directory(path_join(from, "reftable")) &&
                        git_config_value(config, "extensions.refstorage");
    return is_converted ? declare_files_backend(config) : 0;
}

static int add_plain_files(const struct git_place *place)
{
    struct git_state host = git_survey(place);
    for (size_t i = 0; i < host.count; i++) {
        for (size_t j = 0; j < host.repositories[i].checkout_count; j++) {
            if (add_plain_files_of(place, host.repositories[i].checkouts[j].directory) < 0)
                return -1;
        }
    }
    return host.count ? 0 : add_plain_files_of(place, "");
}

static int assemble(const struct git_place *place, const char *database, const char *settings)
{
    const char *next = next_of(place);
    if (tree_remove(AT_FDCWD, next) < 0 || make_directories(next) < 0 ||
        add_database(place, database, "") < 0 || add_plain_files(place) < 0)
        return -1;
    return settings ? link_tree(settings, path_join(next, "interpose")) : 0;
}

static int install(const struct git_place *place)
{
    const char *next = next_of(place);
    struct strings names = directory_names(next);
    struct strings old = directory_names(place->base);
    if (!names.count && !path_is_directory(place->common) && *place->within)
        return tree_remove(AT_FDCWD, place->base);
    if (make_directories(place->base) < 0)
        return -1;
    for (size_t i = 0; i < old.count; i++) {
        if (!strings_contain(&names, old.items[i]) &&
            tree_remove(AT_FDCWD, path_join(place->base, old.items[i])) < 0)
            return -1;
    }
    for (size_t i = 0; i < names.count; i++) {
        const char *from = path_join(next, names.items[i]);
        const char *to = path_join(place->base, names.items[i]);
        if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_EXCHANGE) < 0 &&
            (tree_remove(AT_FDCWD, to) < 0 || rename(from, to) < 0))
            return error_set_errno("replace", to);
    }
    return tree_remove(AT_FDCWD, next);
}

static bool changed_since(const char *path, const struct statx_timestamp *time)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return false;
    struct strings names = S_ISDIR(status.st_mode) ? directory_names(path) : (struct strings){0};
    bool changed = status.st_ctim.tv_sec != time->tv_sec ? status.st_ctim.tv_sec > time->tv_sec
                                                         : status.st_ctim.tv_nsec > time->tv_nsec;
    for (size_t i = 0; !changed && i < names.count; i++)
        changed = changed_since(path_join(path, names.items[i]), time);
    return changed;
}

static bool host_moved_since_first_run(const struct git_place *place, const struct git_state *host)
{
    struct statx layer = {0};
    statx(AT_FDCWD, place->layer, 0, STATX_BTIME, &layer);
    struct strings names = strings_split("HEAD refs packed-refs reftable", ' ');
    for (size_t i = 0; i < host->count; i++) {
        for (size_t j = 0; j < host->repositories[i].checkout_count * names.count; j++) {
            const char *directory = host->repositories[i].checkouts[j / names.count].directory;
            if (changed_since(
                    path_join(git_path(place->common, directory), names.items[j % names.count]),
                    &layer.stx_btime))
                return true;
        }
    }
    return false;
}

int base_load(const struct git_place *place, struct git_state *state)
{
    if (git_state_load(place->state, state) == 0)
        return 0;
    if (errno != ENOENT)
        return -1;
    *state = git_survey(place);
    if (git_describe_host(place, state) < 0 || assemble(place, place->common, NULL) < 0 ||
        install(place) < 0)
        return -1;
    for (size_t i = 0; i < state->count; i++)
        git_add_tips(&state->repositories[i].complete, &state->repositories[i]);
    state->is_guess = host_moved_since_first_run(place, state);
    return git_state_store(place->state, state);
}

/*
 * Whether the host's new commits change a file of which the overlay has an older version. A commit
 * on top of them would then undo theirs, so the guest is better left where it is, and merged later.
 */
static bool would_be_undone(const struct git_place *place, const struct git_repository *repository,
                            const struct git_checkout *old, const struct git_checkout *new)
{
    if (!old || !new->is_inside || text_equal(old->commit, new->commit))
        return false;
    struct strings hidden = review_hidden_edits(place->store, place->workspace);
    struct git git = git_in(place->common, repository, NULL);
    git = git_with_objects(&git, path_join(git.directory, "objects"),
                           git_path(place->base, git_path(repository->directory, "objects")));
    struct git_differences found;
    if (!hidden.count ||
        git_compare_commits(&git, repository->format, old->commit, new->commit, &found) < 0)
        return false;
    paths_sort(&hidden);
    const char *prefix = path_below(new->work_tree, place->workspace->path);
    for (size_t i = 0; i < found.count; i++) {
        if (paths_contain(&hidden, git_path(prefix, found.items[i].path)))
            return true;
    }
    return false;
}

static bool can_follow(const struct git_place *place, const struct git_state *base,
                       const char *mirror_state)
{
    struct git_state next;
    if (git_state_load(mirror_state, &next) < 0)
        return false;
    for (size_t i = 0; i < next.count; i++) {
        const struct git_repository *repository = &next.repositories[i];
        const struct git_repository *old = git_state_find(base, repository->directory);
        for (size_t j = 0; old && j < repository->checkout_count; j++) {
            const struct git_checkout *new = &repository->checkouts[j];
            if (would_be_undone(place, repository, git_repository_find(old, new->directory), new))
                return false;
        }
    }
    return true;
}

static bool is_only_refreshed(const struct git_place *place, const struct git_unit *unit,
                              const struct git_state *base)
{
    struct git_export export;
    return !unit->has_refs && !unit->is_replaced && git_export(place, unit, base, &export) == 0 &&
           git_state_same_checkouts(base, &export.state);
}

static int take_indexes(const struct git_place *place, const struct git_unit *unit)
{
    CLOSED int layer = open(place->layer, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP(tree_close) struct tree upper;
    tree_start(&upper, openat(layer, OVERLAY_UPPER, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    for (size_t i = 0; i < unit->indexes.count; i++) {
        const char *path = unit->indexes.items[i];
        if (unlinkat(tree_parent(&upper, path), path_name(path), 0) < 0)
            return error_set_errno("remove the sandbox's", path);
    }
    return 0;
}

static int take_mirror(const struct git_place *place, const struct git_unit *unit,
                       const struct mirror *mirror)
{
    if (assemble(place, path_join(mirror->path, "git"), path_join(mirror->path, "interpose")) < 0 ||
        take_indexes(place, unit) < 0 || tree_remove(AT_FDCWD, place->state) < 0 ||
        install(place) < 0)
        return -1;
    return link_tree(path_join(mirror->path, "state"), place->state);
}

/* Returns 1 if the base has taken the host's refs and index. */
static int follow_refs(const struct git_place *place, const struct git_unit *unit,
                       const struct mirror *mirror, const struct masks *masks)
{
    bool has_own = git_unit_exists(unit);
    bool has_base = has_own || access(place->state, F_OK) == 0;
    struct git_state base = {0};
    if (has_base && base_load(place, &base) < 0)
        return -1;
    if (has_own && !is_only_refreshed(place, unit, &base))
        return 0;
    if (!mirror_update(mirror, place, masks))
        return -1;
    if (has_base && !can_follow(place, &base, path_join(mirror->path, "state")))
        return 0;
    return take_mirror(place, unit, mirror) < 0 ? -1 : 1;
}

int base_follow(const struct git_place *place, const struct masks *masks, const char *ignore_file)
{
    CLOSED int lock = git_lock_directory(place->home);
    CLEANUP(mirror_close) struct mirror mirror = {.lock = -1};
    struct git_unit unit;
    if (lock < 0 || git_unit_find(place, &unit) < 0)
        return -1;
    bool has_base = access(place->state, F_OK) == 0;
    if (unit.is_locked && has_base)
        return FOLLOWING_POSTPONED;
    if (mirror_open(&mirror, place, masks) < 0)
        return -1;
    struct stamp host = mirror_stamp_host(place);
    const char *settings = mirror_update_settings(&mirror, place, masks, ignore_file);
    const char *stamp = text_format("%s %s %s", path_name(mirror.path), stamp_text(&host),
                                    settings ? settings : "");
    const char *stored = path_join(place->home, "stamp");
    if (has_base && stamp_is_stored(stored, stamp))
        return FOLLOWING_UNCHANGED;
    int followed = follow_refs(place, &unit, &mirror, masks);
    if (followed > 0)
        return file_replace(stored, stamp) < 0 ? -1 : FOLLOWING_CHANGED;
    const char *failure = error_message();
    if (assemble(place, place->base, path_join(mirror.path, "interpose")) < 0 || install(place) < 0)
        return -1;
    return followed < 0 ? error_set("%s", failure) : FOLLOWING_CHANGED;
}
