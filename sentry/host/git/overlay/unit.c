/* See unit.h. The layer is hostile, and a sandbox may be writing it. */
#include "unit.h"

#include "sentry/host/review/changes/records.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define DEPTH_MAX 64
#define REMOTE_REFS_NAMED_MAX 1000

struct search {
    const struct git_place *place;
    struct git_unit *unit;
    struct tree upper;
};

enum git_part git_part_in_layer(const struct git_place *place, const char *path)
{
    const char *within = path_below(path, place->within);
    return within ? git_part_of(place->common, within) : GIT_PART_PLAIN;
}

static void note(struct git_unit *unit, enum git_part part, const char *path)
{
    unit->is_locked |= part == GIT_PART_LOCK;
    unit->has_refs |= part == GIT_PART_REFS;
    const char *remote = part == GIT_PART_REFS ? strstr(path, "refs/remotes/") : NULL;
    if (remote && !strings_contain(&unit->remote_refs, text_after(remote, "refs/remotes/")) &&
        unit->remote_refs.count < REMOTE_REFS_NAMED_MAX)
        strings_add(&unit->remote_refs, text_format("%s", text_after(remote, "refs/remotes/")));
}

/* Nothing that is looked for lies in these, and they may be large. */
static bool is_worth_entering(const char *path, enum git_part part)
{
    return part == GIT_PART_REFS ||
           (part == GIT_PART_PLAIN && !name_matches_any(path, "lfs/objects */lfs/objects"));
}

static int visit(struct search *search, const char *directory, bool is_plain, int depth)
{
    struct git_unit *unit = search->unit;
    struct tree_listing listing = {0};
    if (depth > DEPTH_MAX)
        return error_set("the sandbox's %.200s is over %d directories deep", directory, DEPTH_MAX);
    if (tree_list(&search->upper, directory, &listing) < 0)
        return error_set_errno("list the sandbox's", directory);
    for (size_t i = 0; i < listing.count; i++) {
        const char *path = path_child(directory, listing.items[i].name);
        enum git_part part = git_part_in_layer(search->place, path);
        bool is_directory = S_ISDIR(listing.items[i].type);
        if (is_plain && part != GIT_PART_PLAIN)
            strings_add(&unit->entries, path);
        if (is_plain && part == GIT_PART_INDEX)
            strings_add(&unit->indexes, path);
        if (is_plain && is_directory && part == GIT_PART_REFS &&
            text_equal(path_name(directory), "worktrees"))
            strings_add(&unit->worktrees, path_below(path, search->place->within));
        if (is_directory && is_worth_entering(path, part) &&
            visit(search, path, part == GIT_PART_PLAIN, depth + 1) < 0)
            return -1;
        struct statx status;
        if (is_directory || part == GIT_PART_SCRATCH ||
            tree_stat(&search->upper, path, &status) < 0)
            continue;
        note(unit, part, path);
        stamp_add_status(&unit->stamp, path, &status);
    }
    return 0;
}

static int find_deletions(const struct git_place *place, int layer, struct git_unit *unit)
{
    CLEANUP(overlay_journal_release) struct overlay_journal journal = {0};
    if (layer >= 0 && records_load(layer, &journal) < 0)
        return error_set("cannot read the journal in %s", place->layer);
    LIST_FOR_EACH(struct overlay_entry, entry, &journal.entries, link) {
        if (entry->record.kind != OVERLAY_LOWER || !(entry->record.flags & OVERLAY_HIDDEN) ||
            !path_below(entry->tail, place->within))
            continue;
        enum git_part part = git_part_in_layer(place, entry->tail);
        unit->is_replaced |= text_equal(entry->tail, place->within);
        note(unit, part == GIT_PART_INDEX ? GIT_PART_REFS : part, entry->tail);
        stamp_add_text(&unit->stamp, entry->tail);
    }
    return 0;
}

int git_unit_list(const struct git_place *place, struct git_unit *unit)
{
    *unit = (struct git_unit){0};
    struct search search = {place, unit, .upper = {0}};
    CLOSED int layer = open(place->layer, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    tree_start(&search.upper,
               openat(layer, OVERLAY_UPPER, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    bool exists = search.upper.root >= 0 && S_ISDIR(tree_type(&search.upper, place->within));
    int result = exists ? visit(&search, place->within, true, 0) : 0;
    tree_close(&search.upper);
    return result < 0 ? -1 : find_deletions(place, layer, unit);
}

int git_unit_find(const struct git_place *place, struct git_unit *unit)
{
    *unit = (struct git_unit){0};
    return access(path_join(place->home, GIT_DROPPING), F_OK) == 0 ? 0 : git_unit_list(place, unit);
}

bool git_unit_exists(const struct git_unit *unit)
{
    return unit->has_refs || unit->indexes.count || unit->is_replaced;
}
