/*
 * See drop.h. Half a unit would read as changes that the guest never made, so the base's state is
 * renamed to GIT_DROPPING first, and that name goes last. What is kept is:
 *
 *   upper/, journal    the unit's entries and records, as a layer of their own
 *   base/, state       its base; the state alone if the unit stayed
 */
#include "drop.h"

#include "durable.h"
#include "sentry/host/git/in/copy.h"
#include "sentry/host/review/changes/records.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define LEFT "left"
#define ENTRIES "entries"
#define ENTRIES_HEADER "interpose git entries 1"

static int load_journal(const char *layer, struct overlay_journal *journal)
{
    CLOSED int directory = open(layer, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return directory >= 0 && records_load(directory, journal) < 0
               ? error_set("cannot read the journal in %s", layer)
               : 0;
}

static int store_journal(const char *layer, const struct overlay_journal *journal)
{
    CLOSED int directory = open(layer, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return directory < 0 || records_store(directory, journal) < 0
               ? error_set_errno("update the overlay in", layer)
               : 0;
}

static bool belongs(const struct git_place *place, const struct git_unit *unit,
                    const struct overlay_entry *entry)
{
    return entry->record.kind == OVERLAY_LOWER && path_below(entry->tail, place->within) &&
           (unit->is_replaced || git_part_in_layer(place, entry->tail) != GIT_PART_PLAIN);
}

static int move_records(const struct git_place *place, const struct git_unit *unit,
                        const char *keep)
{
    CLEANUP(overlay_journal_release) struct overlay_journal journal = {0};
    CLEANUP(overlay_journal_release) struct overlay_journal taken = {0};
    if (load_journal(place->layer, &journal) < 0)
        return -1;
    LIST_FOR_EACH_SAFE(struct overlay_entry, entry, &journal.entries, link) {
        if (!belongs(place, unit, entry))
            continue;
        if (overlay_journal_put(&taken, &entry->record, entry->tail) < 0)
            fail("out of memory");
        overlay_journal_remove(&journal, entry);
    }
    if (!taken.count)
        return 0;
    return keep && store_journal(keep, &taken) < 0 ? -1 : store_journal(place->layer, &journal);
}

static void open_upper(const char *layer, struct tree *upper)
{
    CLOSED int directory = open(layer, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    tree_start(upper,
               openat(directory, OVERLAY_UPPER, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

static struct strings entries_of(const struct git_place *place, const struct git_unit *unit)
{
    struct strings whole = {0};
    strings_add(&whole, place->within);
    return unit->is_replaced ? whole : unit->entries;
}

static int list_entries(const struct git_place *place, const struct git_unit *unit,
                        const char *keep)
{
    struct strings entries = entries_of(place, unit);
    if (directory_create(keep) < 0 ||
        list_file_write(path_join(keep, ENTRIES), ENTRIES_HEADER, &entries) < 0)
        return -1;
    durable_add_path(keep, ENTRIES);
    return durable_sync(path_parent(keep));
}

/* Where the unit's entries are, or were. */
static int sync_entries(const struct git_place *place, const char *layer)
{
    durable_add_path(layer, git_path(OVERLAY_UPPER, place->within));
    return durable_sync(place->home);
}

static int move_entries(const struct git_place *place, const struct git_unit *unit,
                        const char *keep)
{
    CLEANUP(tree_close) struct tree upper;
    open_upper(place->layer, &upper);
    struct strings entries = entries_of(place, unit);
    for (size_t i = 0; i < entries.count; i++) {
        const char *path = entries.items[i];
        const char *kept = keep ? text_format("%s/" OVERLAY_UPPER "/%s", keep, path) : NULL;
        if (kept && make_directories(path_parent(kept)) < 0)
            return -1;
        int parent = tree_parent(&upper, path);
        if ((kept ? renameat(parent, path_name(path), AT_FDCWD, kept)
                  : tree_remove(parent, path_name(path))) < 0 &&
            errno != ENOENT)
            return error_set_errno("remove the sandbox's", path);
    }
    /* The directories that held nothing else. */
    for (size_t i = 0; i < entries.count; i++) {
        const char *path = path_directory(entries.items[i]);
        while (*path && unlinkat(tree_parent(&upper, path), path_name(path), AT_REMOVEDIR) == 0)
            path = path_directory(path);
    }
    return keep && sync_entries(place, keep) < 0 ? -1 : sync_entries(place, place->layer);
}

static int move_or_remove(const char *path, const char *keep, const char *name)
{
    if (!keep)
        return tree_remove(AT_FDCWD, path);
    return rename(path, path_join(keep, name)) < 0 && errno != ENOENT
               ? error_set_errno("move", path)
               : 0;
}

static int remove_traces(const struct git_place *place)
{
    static const char *const names[] = {"stamp", "exports"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (tree_remove(AT_FDCWD, path_join(place->home, names[i])) < 0)
            return -1;
    }
    return 0;
}

static int finish_drop(const struct git_place *place, const struct git_unit *unit, const char *keep)
{
    if (remove_traces(place) < 0 || move_entries(place, unit, keep) < 0 ||
        move_records(place, unit, keep) < 0 || move_or_remove(place->lower, keep, "base") < 0 ||
        move_or_remove(path_join(place->home, LEFT), keep, LEFT) < 0 ||
        move_or_remove(path_join(place->home, GIT_DROPPING), keep, "state") < 0)
        return -1;
    return durable_sync(place->home);
}

int git_unit_drop(const struct git_place *place, const char *keep)
{
    const char *marker = path_join(place->home, GIT_DROPPING);
    struct git_unit unit;
    if (git_unit_list(place, &unit) < 0)
        return -1;
    if (!unit.entries.count && !git_unit_exists(&unit) && access(marker, F_OK) < 0)
        return 0;
    CLOSED int lock = git_lock_directory(place->home);
    keep = git_unit_exists(&unit) ? keep : NULL;
    if (lock < 0 || (keep && list_entries(place, &unit, keep) < 0))
        return -1;
    if (rename(place->state, marker) < 0 && access(marker, F_OK) < 0 &&
        file_replace(marker, "") < 0)
        return -1;
    return durable_sync(place->home) < 0 ? -1 : finish_drop(place, &unit, keep);
}

int git_unit_finish_drop(const struct git_place *place, const char *keep)
{
    if (access(path_join(place->home, GIT_DROPPING), F_OK) < 0)
        return 0;
    CLOSED int lock = git_lock_directory(place->home);
    struct git_unit unit;
    if (lock < 0 || git_unit_list(place, &unit) < 0)
        return -1;
    return finish_drop(place, &unit, access(path_join(keep, ENTRIES), F_OK) == 0 ? keep : NULL);
}

int git_unit_keep_state(const struct git_place *place, const char *keep)
{
    if (keep && link_tree(place->state, path_join(keep, "state")) < 0)
        return -1;
    return file_replace(path_join(place->home, LEFT), "");
}

bool git_unit_was_left(const struct git_place *place)
{
    return access(path_join(place->home, LEFT), F_OK) == 0;
}

static bool holds_unit(const char *keep)
{
    return access(path_join(keep, ENTRIES), F_OK) == 0 &&
           access(path_join(keep, "state"), F_OK) == 0;
}

/* What the sandbox has done since an apply rests on it, so only the base's state has to go back. */
static bool was_applied(const char *keep)
{
    return access(path_join(keep, GIT_KEPT_STEPS), F_OK) == 0;
}

int git_unit_check_restore(const struct git_place *place, const char *keep)
{
    struct git_unit unit;
    if (!holds_unit(keep) && access(path_join(keep, "state"), F_OK) == 0 &&
        !git_unit_was_left(place))
        return error_set("its commits have been merged since, and the sandbox no longer has them");
    if (!holds_unit(keep) || access(path_join(keep, "restoring"), F_OK) == 0)
        return 0;
    if (git_unit_find(place, &unit) < 0)
        return -1;
    return (unit.has_refs && !was_applied(keep)) || unit.is_replaced
               ? error_set("the sandbox has made git changes since; apply or discard .git first")
               : 0;
}

static int restore_entries(const struct git_place *place, const char *keep)
{
    struct strings entries;
    if (list_file_load(path_join(keep, ENTRIES), ENTRIES_HEADER, &entries) < 0 ||
        make_directories(path_join(place->layer, OVERLAY_UPPER)) < 0)
        return -1;
    CLEANUP(tree_close) struct tree upper;
    open_upper(place->layer, &upper);
    for (size_t i = 0; i < entries.count; i++) {
        const char *path = entries.items[i];
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
            const char *directory = text_copy(path, slash - path);
            mkdirat(tree_parent(&upper, directory), path_name(directory),
                    ACCESSPERMS); /* if it is missing */
        }
        const char *kept = text_format("%s/" OVERLAY_UPPER "/%s", keep, path);
        struct stat status;
        if (lstat(kept, &status) == 0 &&
            renameat(AT_FDCWD, kept, tree_parent(&upper, path), path_name(path)) < 0)
            return error_set_errno("restore the sandbox's", path);
    }
    return 0;
}

static int restore_records(const struct git_place *place, const char *keep)
{
    CLEANUP(overlay_journal_release) struct overlay_journal journal = {0};
    return load_journal(place->layer, &journal) < 0 || load_journal(keep, &journal) < 0 ||
                   directory_create(place->layer) < 0
               ? -1
               : store_journal(place->layer, &journal);
}

/* Each step can be taken again, so a second undo finishes one that was killed. */
int git_unit_restore(const struct git_place *place, const char *keep)
{
    const char *state = path_join(keep, "state");
    const char *restoring = path_join(keep, "restoring");
    struct stat status;
    if (stat(state, &status) < 0)
        return 0;
    struct git_unit unit;
    if (git_unit_find(place, &unit) < 0)
        return -1;
    if (holds_unit(keep) && (access(restoring, F_OK) == 0 || !unit.has_refs)) {
        const char *base = path_join(keep, "base");
        if (access(restoring, F_OK) < 0 &&
            (git_unit_drop(place, NULL) < 0 || file_replace(restoring, "") < 0))
            return -1;
        if (restore_records(place, keep) < 0 || restore_entries(place, keep) < 0 ||
            directory_create(place->home) < 0 ||
            move_or_remove(path_join(keep, LEFT), place->home, LEFT) < 0 ||
            (path_is_directory(base) && (tree_remove(AT_FDCWD, place->lower) < 0 ||
                                         move_or_remove(base, place->home, "base") < 0)))
            return -1;
    }
    if (remove_traces(place) < 0)
        return -1;
    /* It is empty if the overlay had no base yet. */
    if ((status.st_size ? move_or_remove(state, place->home, "state")
                        : tree_remove(AT_FDCWD, place->state)) < 0)
        return -1;
    return sync_entries(place, place->layer);
}
