/* See undo_store.h. */
#include "undo_store.h"

#include "sentry/host/review/apply/intent_log.h"
#include "sentry/host/review/files/flush.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define PREFIX ".undo-"
#define ACTION "action"
#define SIZE "size"
#define REFUSED "refused"
#define MARK "undoing"
#define NUMBER_FORMAT "%010lu"
#define SECONDS_A_DAY 86400L
/* With less than this part of the disk free, and less than this much, room matters more than undo.
 */
#define LOW_SPACE_PART 10
#define LOW_SPACE_BYTES (256 * MIB)

static const char *directory_of(const struct store *store)
{
    return text_format("%s/" PREFIX "%s", path_parent(store->path), store->name);
}

static const char *read_link(const char *directory, const char *name)
{
    char text[32];
    ssize_t length = readlink(path_join(directory, name), text, sizeof text);
    return length > 0 ? text_copy(text, length) : NULL;
}

static bool write_link(const char *directory, const char *name, const char *text)
{
    unlink(path_join(directory, name));
    return symlink(text, path_join(directory, name)) == 0;
}

static int flush_directory(const char *path)
{
    flush_later(AT_FDCWD, path);
    return flush_now() < 0 ? error_set_errno("write out", path) : 0;
}

static bool has_content(const char *path)
{
    struct strings names = directory_names(path);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (name_matches_any(name, STORE_LAYER_WORKSPACE " " STORE_LAYER_GIT)
                ? access(text_format("%s/%s/" KEPT_STEPS, path, name), F_OK) == 0
                : !name_matches_any(name, ACTION " " SIZE))
            return true;
    }
    return false;
}

/* One with no action is what a kill left of a record that was being removed. */
static struct undo_record describe(const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    const char *size = read_link(path, SIZE);
    return (struct undo_record){path, has_content(path) ? read_link(path, ACTION) : NULL,
                                status.st_mtim,
                                size ? strtoull(size, NULL, 10) : tree_disk_use(path)};
}

struct records {
    struct undo_record *items; /* oldest first */
    size_t count;
    uint64_t size;
};

static struct records list_records(const struct store *store)
{
    struct strings names = directory_names(directory_of(store));
    struct records records = {allocate(names.count, sizeof *records.items), names.count, 0};
    for (size_t i = 0; i < names.count; i++) {
        records.items[i] = describe(path_join(directory_of(store), names.items[i]));
        records.size += records.items[i].size;
    }
    return records;
}

static void drop(const char *path)
{
    unlink(path_join(path, ACTION));
    if (tree_remove(AT_FDCWD, path) < 0)
        notice("%s", error_message());
    rmdir(path_parent(path)); /* if that was its last */
}

static bool is_expired(const struct undo_record *record)
{
    return time(NULL) - record->time.tv_sec > UNDO_DAYS * SECONDS_A_DAY;
}

static bool disk_is_low(const struct store *store)
{
    struct statvfs disk;
    return statvfs(path_parent(store->path), &disk) == 0 &&
           disk.f_bavail < disk.f_blocks / LOW_SPACE_PART &&
           disk.f_bavail * disk.f_frsize < LOW_SPACE_BYTES;
}

/* Oldest first, so that what remains can be undone in order. Returns whether the newest does. */
static bool trim(const struct store *store)
{
    struct records records = list_records(store);
    bool kept = false;
    for (size_t i = 0; i < records.count; i++) {
        const struct undo_record *record = &records.items[i];
        bool too_large = records.size > UNDO_BYTES_MAX && i + 1 < records.count;
        kept = record->action && !too_large && !is_expired(record) && !disk_is_low(store);
        if (kept)
            continue;
        drop(record->path);
        records.size -= record->size;
    }
    return kept;
}

static const char *next_path(const struct store *store)
{
    const char *directory = directory_of(store);
    struct strings names = directory_names(directory);
    mkdir(directory, S_IRWXU);
    unsigned long last = names.count ? strtoul(names.items[names.count - 1], NULL, 10) : 0;
    return text_format("%s/" NUMBER_FORMAT, directory, last + 1);
}

/* The kernel's own stamp can lag behind the ctimes that undo compares it with. */
static void stamp(const char *path)
{
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[1]);
    utimensat(AT_FDCWD, path, times, 0);
}

static void measure(const char *path)
{
    write_link(path, SIZE, text_format("%lu", tree_disk_use(path)));
}

static bool seal(const struct store *store, const char *path)
{
    flush_later(AT_FDCWD, store->path);
    flush_later(AT_FDCWD, path_parent(store->path));
    flush_later(AT_FDCWD, path_parent(path));
    if (flush_directory(path) < 0)
        notice("%s", error_message());
    return trim(store);
}

const char *undo_store_pending(const struct store *store)
{
    return path_join(store->path, "pending");
}

void undo_store_begin(const struct store *store, const char *action)
{
    const char *pending = undo_store_pending(store);
    /* This makes room, and no older record is then undone in the place of one that is not kept. */
    if (disk_is_low(store))
        undo_store_forget(store);
    mkdir(pending, S_IRWXU);
    write_link(pending, ACTION, action);
}

bool undo_store_commit(const struct store *store)
{
    const char *pending = undo_store_pending(store);
    const char *path = has_content(pending) ? next_path(store) : NULL;
    if (path) {
        measure(pending);
        stamp(pending);
        if (rename(pending, path) == 0)
            return seal(store, path);
    }
    if (tree_remove(AT_FDCWD, pending) < 0)
        notice("%s", error_message());
    if (path)
        undo_store_forget(store);
    return false;
}

bool undo_store_take_overlay(struct store *store)
{
    const char *path = next_path(store);
    if (mkdir(path, S_IRWXU) == 0 && write_link(path, ACTION, ACTION_DISCARD) &&
        rename(store->path, path_join(path, UNDO_OVERLAY)) == 0) {
        measure(path);
        return seal(store, path);
    }
    undo_store_forget(store);
    store_drop(store);
    return false;
}

struct undo_record undo_store_before(const struct store *store, const char *path)
{
    struct records records = list_records(store);
    for (size_t i = records.count; i-- > 0;) {
        const struct undo_record *record = &records.items[i];
        if (record->action && !text_equal(record->action, ACTION_NONE) && !is_expired(record) &&
            (!path || strcmp(record->path, path) < 0))
            return *record;
    }
    return (struct undo_record){0};
}

struct undo_record undo_store_last(const struct store *store)
{
    return undo_store_before(store, NULL);
}

/* The record's time says what counts as a later edit of the host's, so it must not move. */
void undo_store_note_refusal(const struct undo_record *record)
{
    struct stat status;
    if (stat(record->path, &status) == 0 && write_link(record->path, REFUSED, REFUSED))
        utimensat(AT_FDCWD, record->path, (struct timespec[]){status.st_atim, status.st_mtim}, 0);
}

bool undo_store_was_refused(const struct undo_record *record)
{
    return read_link(record->path, REFUSED) != NULL;
}

int undo_store_mark(const struct store *store, const struct undo_record *record)
{
    if (!write_link(store->path, MARK, path_name(record->path)))
        return error_set_errno("write in", store->path);
    return flush_directory(store->path);
}

struct undo_record undo_store_marked(const struct store *store)
{
    const char *number = read_link(store->path, MARK);
    return number ? describe(path_join(directory_of(store), number)) : (struct undo_record){0};
}

int undo_store_unmark(const struct store *store, const struct undo_record *record, bool is_spent)
{
    if (is_spent)
        drop(record->path);
    /* What this undo put back has a new ctime, which is no edit to the records before it. */
    struct store_list stores = undo_store_list_all();
    for (const struct store *other = stores.items; other < stores.items + stores.count; other++) {
        const char *previous =
            text_equal(other->workspace, store->workspace) ? undo_store_last(other).path : NULL;
        if (previous && !text_equal(previous, record->path))
            stamp(previous);
    }
    unlink(path_join(store->path, MARK));
    return flush_directory(store->path);
}

void undo_store_set_aside(const struct undo_record *record)
{
    write_link(record->path, ACTION, ACTION_NONE);
    measure(record->path);
}

uint64_t undo_store_size(const struct store *store)
{
    return list_records(store).size;
}

uint64_t undo_store_forget(const struct store *store)
{
    struct records records = list_records(store);
    for (size_t i = 0; i < records.count; i++)
        drop(records.items[i].path);
    return records.size;
}

struct store_list undo_store_list_all(void)
{
    return store_list_named(PREFIX);
}

void undo_store_expire(void)
{
    struct store_list stores = undo_store_list_all();
    for (const struct store *store = stores.items; store < stores.items + stores.count; store++) {
        struct strings names = directory_names(directory_of(store));
        for (size_t i = 0; i < names.count && !read_link(store->path, MARK); i++) {
            struct undo_record record = {.path = path_join(directory_of(store), names.items[i])};
            struct stat status;
            if (stat(record.path, &status) < 0)
                continue;
            record.time = status.st_mtim;
            if (is_expired(&record))
                drop(record.path);
        }
    }
}
