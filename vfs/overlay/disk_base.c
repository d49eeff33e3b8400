/*
 * Keeping the lower file's bytes when the guest first changes them, as the base of a later merge.
 *
 * This is best effort: without a base, an edit on both sides is a conflict. Only what could be
 * merged is kept, so a large or binary file costs nothing. Nothing here parks.
 */
#include "disk.h"
#include "kernel/host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_LOOK_BYTES (8 * KIB)

static bool read_text(int file, char *bytes, size_t start, size_t end)
{
    return host_read(file, bytes + start, end - start, start, 0) == (ssize_t)(end - start) &&
           !memchr(bytes + start, '\0', end - start);
}

static bool is_recorded_file(int file, const struct overlay_record *record)
{
    struct statx status;
    return host_stat(file, "", &status) == 0 && overlay_record_matches(record, &status);
}

static bool read_lower(struct dentry *name, const struct overlay_record *record, char *bytes)
{
    int directory = disk_directory(name->parent, LOWER);
    int file = directory < 0 ? directory
                             : handle_open_host(directory, name->name, O_RDONLY | O_NONBLOCK, 0);
    if (file < 0)
        return false;
    size_t size = record->size;
    size_t first = MIN(size, FIRST_LOOK_BYTES);
    /* The host may write meanwhile, so the status is checked afterwards too. */
    bool whole = is_recorded_file(file, record) && read_text(file, bytes, 0, first) &&
                 (first == size || read_text(file, bytes, first, size)) &&
                 is_recorded_file(file, record);
    host_close(file);
    return whole;
}

static int base_directory(struct disk *disk)
{
    if (disk->base_directory < 0)
        disk->base_directory = disk_open_or_make(disk->layer_directory, OVERLAY_BASE);
    return disk->base_directory;
}

/* A copy that is cut short needs no care: the reviewer checks its size. */
static void write_base(int directory, const char *name, const char *bytes, size_t size)
{
    int file = handle_open_host(directory, name, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR);
    if (file < 0)
        return;
    if (host_write(file, bytes, size, 0, 0) != (ssize_t)size)
        host_unlink(directory, name, 0);
    host_close(file);
}

void disk_keep_base(struct dentry *name)
{
    if (name->deleted || !name->parent || (name->node && dentry_is_mount(name)))
        return;
    struct disk *disk = disk_of(name->parent->node);
    if (!disk->overlay || !disk_node_of(name->parent)->in[LOWER])
        return;
    const char *path = disk_path(name->parent, name->name);
    const struct overlay_entry *entry =
        path ? overlay_journal_find_lower(&disk->journal, path) : NULL;
    if (!entry || !overlay_record_can_have_base(&entry->record) ||
        masks_style(name->parent, name->name) != MASK_NONE)
        return;
    char base[OVERLAY_BASE_NAME_BYTES];
    overlay_base_name(&entry->record, base);
    struct statx status;
    int directory = base_directory(disk);
    if (directory < 0 || host_stat(directory, base, &status) != -ENOENT)
        return;
    char *bytes = malloc(entry->record.size + 1);
    if (bytes && read_lower(name, &entry->record, bytes))
        write_base(directory, base, bytes, entry->record.size);
    free(bytes);
}
