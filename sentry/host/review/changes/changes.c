/* Opening a layer, and questions about its changes. See changes.h. */
#include "changes.h"

#include "sentry/host/git/layout.h"

#include "records.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int damaged(const struct changes *set, const char *problem)
{
    return error_set("the overlay is damaged (%s); the sandbox's files are still in %s/%s: copy "
                     "out what you need, then run interpose discard",
                     problem, set->place.directory, OVERLAY_UPPER);
}

static int load_records(struct changes *set)
{
    int result = set->layer < 0 ? 0 : records_load(set->layer, &set->records);
    set->damaged =
        result > 0 && (set->upper.root >= 0 || set->records.count ||
                       faccessat(set->layer, OVERLAY_JOURNAL, F_OK, AT_SYMLINK_NOFOLLOW) == 0);
    if (result == -EPROTONOSUPPORT)
        return error_set("the overlay %s was made by a newer interpose; upgrade to use it",
                         set->place.directory);
    if (result == -ENOMEM)
        return error_set("out of memory while reading %s", set->place.directory);
    return result < 0 ? damaged(set, "its journal has a record that no sandbox would write") : 0;
}

int changes_open(struct changes *set, const struct layer_place *place, enum scan_depth depth)
{
    const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    *set = (struct changes){.place = *place, .depth = depth, .layer = -1};
    tree_start(&set->upper, -1);
    tree_start(&set->host, open(place->host, flags));
    if (set->host.root < 0)
        return error_set_errno("open", place->host);
    set->layer = open(place->directory, flags);
    if (set->layer >= 0)
        set->upper.root = openat(set->layer, OVERLAY_UPPER, flags);
    if (set->upper.root < 0 && errno != ENOENT)
        return damaged(set, text_format("a directory cannot be opened: %m"));
    if (load_records(set) < 0 || changes_scan(set) < 0)
        return -1;
    if (depth >= SCAN_WHOLE)
        changes_find_units(set);
    changes_assess(set);
    if (depth >= SCAN_WHOLE)
        changes_find_renames(set);
    return 0;
}

void changes_close(struct changes *set)
{
    tree_close(&set->host);
    tree_close(&set->upper);
    close_if_open(&set->layer);
    set->layer = -1;
    overlay_journal_release(&set->records);
}

static int compare_with_change(const void *path, const void *item)
{
    return path_compare(path, (*(struct change *const *)item)->path);
}

struct change *changes_find(const struct changes *set, const char *path)
{
    struct change **found =
        bsearch(path, set->items, set->count, sizeof *set->items, compare_with_change);
    return found ? *found : NULL;
}

mode_t changes_type(struct changes *set, enum side side, const char *path)
{
    const struct change *change = changes_find(set, path);
    if (!change)
        return tree_type(&set->host, path);
    return (side == SIDE_HOST ? change->host.mode : change->mode) & S_IFMT;
}

int changes_read(struct changes *set, enum side side, const char *path, size_t limit,
                 struct buffer *content)
{
    const struct change *found = changes_find(set, path);
    const struct change *change = side == SIDE_GUEST ? found : NULL;
    if (change && !change->mode) {
        errno = ENOENT;
        return -1;
    }
    const struct buffer *made = change ? change->content : NULL;
    if (found && found->shown)
        made = change ? NULL : found->shown;
    if (made) {
        errno = EFBIG;
        if (made->length > limit)
            return -1;
        buffer_append(content, made->bytes, made->length);
        return 0;
    }
    return tree_read(change && change->upper.mode ? &set->upper : &set->host, path, limit, content);
}

bool change_is_listed(const struct change *change)
{
    bool container = change->kind != CHANGE_MODIFIED && change->changed_below;
    return change->kind != CHANGE_NONE && !container;
}

const char *change_kind_name(enum change_kind kind)
{
    static const char *const names[] = {"unchanged", "added", "modified", "deleted"};
    return names[kind];
}

bool change_replaces_type(const struct change *change)
{
    return change->kind == CHANGE_MODIFIED && ((change->mode ^ change->host.mode) & S_IFMT);
}

const char *change_label(const struct changes *set, const struct change *change)
{
    const char *path = set->place.is_git ? path_child(set->place.host, change->path) : change->path;
    if (!S_ISDIR(change->mode ? change->mode : change->host.mode))
        return path;
    return text_format("%s/", *path ? path : ".");
}

const char *change_git_path(const struct change *change)
{
    return change->git_directory ? path_below(change->path, change->git_directory->path) : NULL;
}

bool changes_leave_to_git(const struct changes *set, const char *path)
{
    const char *within = set->place.git ? path_below(path, set->place.git) : NULL;
    if (!within || !*within)
        return false;
    /* What the guest has put in the place of the git directory is not the user's repository. */
    const struct overlay_entry *top = overlay_journal_find_lower(&set->records, set->place.git);
    return (top && (top->record.flags & OVERLAY_HIDDEN)) ||
           git_part_of(git_path(set->place.host, set->place.git), within) != GIT_PART_PLAIN;
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_APPROVED] = "ready",    [VERDICT_DONE] = "applied",  [VERDICT_HELD] = "held",
        [VERDICT_CONFLICT] = "conflict", [VERDICT_MASKED] = "masked", [VERDICT_WAITING] = "waiting",
        [VERDICT_FAILED] = "failed",
    };
    return names[verdict];
}

bool mode_shuts_owner_out(mode_t mode)
{
    return S_ISDIR(mode) && (mode & S_IRWXU) != S_IRWXU;
}

mode_t mode_permissions(mode_t mode)
{
    if (S_ISLNK(mode))
        return ACCESSPERMS;
    return mode & (S_ISDIR(mode) ? ACCESSPERMS | S_ISVTX : ACCESSPERMS);
}

static bool same_time(struct overlay_time one, struct overlay_time other)
{
    return one.seconds == other.seconds && one.nanoseconds == other.nanoseconds;
}

bool same_host_file(const struct overlay_record *one, const struct overlay_record *other,
                    bool ignore_ctime)
{
    if (!one->mode || !other->mode)
        return one->mode == other->mode;
    /* A directory's times move with its entries, and those are judged one by one. */
    if (S_ISDIR(one->mode) && S_ISDIR(other->mode))
        return true;
    return one->inode == other->inode && one->mode == other->mode && one->size == other->size &&
           same_time(one->modified, other->modified) &&
           (ignore_ctime || same_time(one->other_time, other->other_time));
}

bool host_still_has(struct tree *host, const char *path, const struct overlay_record *record,
                    bool ignore_ctime)
{
    struct statx status;
    if (tree_stat(host, path, &status) < 0)
        return false;
    struct overlay_record now = overlay_record_for_lower(&status, 0);
    return same_host_file(record, &now, ignore_ctime);
}
