/*
 * Recording where the lower layer's entries were renamed to, so that the reviewer applies both
 * halves of a rename or neither.
 *
 * A record belongs to the new path and not to a file, and it is not withdrawn when the file goes:
 * editors save by putting another file under the name.
 */
#include "disk.h"

#include <stdlib.h>
#include <string.h>

static char *joined(const char *start, const char *rest)
{
    char *path = malloc(strlen(start) + strlen(rest) + 1);
    if (path)
        stpcpy(stpcpy(path, start), rest);
    return path;
}

static char *copy_path(const struct dentry *name)
{
    const char *path = disk_path(name->parent, name->name);
    return path ? strdup(path) : NULL;
}

/* The lower path that the entry at path began at, from malloc; NULL if the guest made it. */
static char *origin_of(const struct overlay_journal *journal, const char *path)
{
    const char *rest;
    const struct overlay_entry *entry = overlay_journal_find_rename(journal, path, &rest);
    char *origin = entry ? joined(overlay_rename_origin(entry), rest) : NULL;
    if (origin && overlay_journal_find_lower(journal, origin))
        return origin;
    free(origin);
    return overlay_journal_find_lower(journal, path) ? strdup(path) : NULL;
}

/* Adds a record to a journal that only collects them. */
static void collect(struct overlay_journal *records, const char *path, const char *origin)
{
    size_t length = strlen(path) + 1 + strlen(origin);
    struct overlay_record record = {.kind = OVERLAY_RENAME, .tail_length = length};
    char *tail = length <= OVERLAY_TAIL_MAX ? malloc(length + 1) : NULL;
    if (!tail)
        return;
    stpcpy(stpcpy(tail, path) + 1, origin);
    int lacks_memory UNUSED = overlay_journal_put(records, &record, tail);
    free(tail);
}

struct moves {
    struct overlay_journal withdrawn;
    struct overlay_journal added;
};

static void collect_move(struct moves *moves, const struct dentry *moved, const char *from,
                         const char *to)
{
    const struct overlay_journal *journal = &disk_of(moved->node)->journal;
    char *origin = origin_of(journal, from);
    if (origin)
        collect(&moves->added, to, origin);
    free(origin);
    if (!dentry_is_directory(moved))
        return;
    size_t length = strlen(from);
    LIST_FOR_EACH(struct overlay_entry, entry, &journal->renames, link) {
        if (strncmp(entry->tail, from, length) != 0 || entry->tail[length] != '/')
            continue;
        char *path = joined(to, entry->tail + length);
        if (path)
            collect(&moves->added, path, overlay_rename_origin(entry));
        free(path);
        collect(&moves->withdrawn, entry->tail, overlay_rename_origin(entry));
    }
}

static void append_all(struct disk *disk, struct overlay_journal *records, uint16_t flags)
{
    LIST_FOR_EACH(struct overlay_entry, entry, &records->renames, link) {
        entry->record.flags = flags;
        if (journal_append(disk, &entry->record, entry->tail) < 0)
            break;
    }
    overlay_journal_release(records);
}

void disk_record_rename(const struct dentry *from, const struct dentry *to, bool exchanged)
{
    struct disk *disk = disk_of(from->node);
    char *old_path = disk->overlay ? copy_path(from) : NULL;
    char *new_path = old_path ? copy_path(to) : NULL;
    struct moves moves = {0};
    if (new_path)
        collect_move(&moves, from, old_path, new_path);
    if (new_path && exchanged)
        collect_move(&moves, to, new_path, old_path);
    free(old_path);
    free(new_path);
    append_all(disk, &moves.withdrawn, OVERLAY_FORGET);
    append_all(disk, &moves.added, 0);
}
