/*
 * See follow.h. A base is put together beside the old one, and takes its place entry by entry,
 * since the sentry may hold the directory itself. Its plain files always follow the host's.
 */
#include "follow.h"

#include "copy.h"
#include "hidden.h"
#include "sentry/host/git/config.h"
#include "sentry/host/git/describe.h"
#include "sentry/host/git/out/export.h"
#include "sentry/host/git/overlay/durable.h"
#include "sentry/host/review/files/tree.h"
#include "settings.h"
#include "wire/overlay_format.h"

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
    /* The guest's commits will rest on it. Objects, refs and the index were synced as made. */
    durable_add_directories(place->lower);
    durable_add_path(place->base, "config");
    return tree_remove(AT_FDCWD, next) < 0 ? -1 : durable_sync(place->store->path);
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
        take_indexes(place, unit) < 0 || tree_remove(AT_FDCWD, place->state) < 0)
        return -1;
    return install(place);
}

/* Returns 1 if the base has taken the host's refs and index. It then has the stamp. */
static int follow_refs(const struct git_place *place, const struct git_unit *unit,
                       const struct mirror *mirror, const struct masks *masks, const char *stamp)
{
    bool has_own = git_unit_exists(unit);
    bool has_base = has_own || access(place->state, F_OK) == 0;
    struct git_state base = {0};
    if (has_base && base_load(place, &base) < 0)
        return -1;
    if (has_own && !is_only_refreshed(place, unit, &base))
        return 0;
    struct git_state next;
    if (!mirror_update(mirror, place, masks) ||
        git_state_load(path_join(mirror->path, "state"), &next) < 0)
        return -1;
    if (has_base && hidden_commit_between(place, &base, &next))
        return 0;
    bool has_stale = hidden_mark_stale(place, has_base ? &base : NULL, &next);
    if (take_mirror(place, unit, mirror) < 0 || git_state_store(place->state, &next) < 0)
        return -1;
    /* A discard can end that while the host stands still, so it is looked at again. */
    return file_replace(path_join(place->home, "stamp"), has_stale ? "" : stamp) < 0 ? -1 : 1;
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
    if (has_base && stamp_is_stored(path_join(place->home, "stamp"), stamp))
        return FOLLOWING_UNCHANGED;
    int followed = follow_refs(place, &unit, &mirror, masks, stamp);
    if (followed > 0)
        return FOLLOWING_CHANGED;
    const char *failure = error_message();
    if (assemble(place, place->base, path_join(mirror.path, "interpose")) < 0 || install(place) < 0)
        return -1;
    return followed < 0 ? error_set("%s", failure) : FOLLOWING_CHANGED;
}
