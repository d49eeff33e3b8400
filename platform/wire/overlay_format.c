/*
 * The journal's bytes, and an index of the records in force.
 *
 * A record's fixed part has a checksum of its own, so that a damaged length is told apart from a
 * write that was cut short. The checksums detect accidents; they are no defence against a writer.
 */
#include "wire/overlay_format.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define FIRST_BUCKET_COUNT 64

_Static_assert(sizeof(struct overlay_record) == 104, "the stored layout must not change");

static struct overlay_time time_from_status(struct statx_timestamp time)
{
    return (struct overlay_time){time.tv_sec, time.tv_nsec};
}

static bool times_equal(struct overlay_time first, struct overlay_time second)
{
    return first.seconds == second.seconds && first.nanoseconds == second.nanoseconds;
}

struct overlay_record overlay_record_for_lower(const struct statx *lower, size_t path_length)
{
    return (struct overlay_record){
        .kind = OVERLAY_LOWER,
        .tail_length = path_length,
        .inode = lower->stx_ino,
        .mode = lower->stx_mode,
        .size = lower->stx_size,
        .modified = time_from_status(lower->stx_mtime),
        .other_time = time_from_status(lower->stx_ctime),
    };
}

struct overlay_record overlay_record_for_inode(const struct statx *upper)
{
    struct overlay_record record = {.kind = OVERLAY_INODE, .inode = upper->stx_ino};
    if (upper->stx_mask & STATX_BTIME)
        record.born = time_from_status(upper->stx_btime);
    return record;
}

bool overlay_record_matches(const struct overlay_record *record, const struct statx *lower)
{
    struct overlay_record now = overlay_record_for_lower(lower, 0);
    return now.inode == record->inode && now.mode == record->mode && now.size == record->size &&
           times_equal(now.modified, record->modified) &&
           times_equal(now.other_time, record->other_time);
}

bool overlay_record_can_have_base(const struct overlay_record *lower)
{
    return S_ISREG(lower->mode) && !(lower->flags & OVERLAY_MASKED) &&
           (uint64_t)lower->size <= OVERLAY_BASE_BYTES_MAX;
}

void overlay_base_name(const struct overlay_record *lower, char name[OVERLAY_BASE_NAME_BYTES])
{
    snprintf(name, OVERLAY_BASE_NAME_BYTES, "%lx-%lx-%lx", lower->inode, lower->other_time.seconds,
             lower->other_time.nanoseconds);
}

static uint32_t head_checksum(const struct overlay_record *record)
{
    size_t skipped = sizeof(record->head_checksum);
    return XXH32((const char *)record + skipped, sizeof(*record) - skipped, 0);
}

void overlay_record_encode(const struct overlay_record *record, const void *tail, void *bytes)
{
    struct overlay_record sealed = *record;
    sealed.tail_checksum = XXH32(tail, record->tail_length, 0);
    sealed.head_checksum = head_checksum(&sealed);
    memcpy(bytes, &sealed, sizeof(sealed));
    if (record->tail_length)
        memcpy((char *)bytes + sizeof(sealed), tail, record->tail_length);
}

/* Of a record whose key is a path. */
static size_t key_length(const struct overlay_record *record, const void *tail)
{
    return record->kind == OVERLAY_RENAME ? strnlen(tail, record->tail_length)
                                          : record->tail_length;
}

static struct overlay_entry **bucket_of(const struct overlay_journal *journal,
                                        const struct overlay_record *record, const void *tail)
{
    uint64_t hash = record->kind != OVERLAY_INODE ? XXH64(tail, key_length(record, tail), 0)
                                                  : XXH64(&record->inode, sizeof(uint64_t), 0);
    return &journal->buckets[hash & (journal->bucket_count - 1)];
}

static bool has_key(const struct overlay_entry *entry, const struct overlay_record *record,
                    const void *tail)
{
    if (entry->record.kind != record->kind)
        return false;
    if (record->kind == OVERLAY_INODE)
        return entry->record.inode == record->inode;
    size_t length = key_length(record, tail);
    return key_length(&entry->record, entry->tail) == length &&
           memcmp(entry->tail, tail, length) == 0;
}

static struct overlay_entry *find(const struct overlay_journal *journal,
                                  const struct overlay_record *record, const void *tail)
{
    if (!journal->count)
        return NULL;
    struct overlay_entry *entry = *bucket_of(journal, record, tail);
    while (entry && !has_key(entry, record, tail))
        entry = entry->next_in_bucket;
    return entry;
}

struct overlay_entry *overlay_journal_find_lower(const struct overlay_journal *journal,
                                                 const char *path)
{
    struct overlay_record key = {.kind = OVERLAY_LOWER, .tail_length = strlen(path)};
    return find(journal, &key, path);
}

struct overlay_entry *overlay_journal_find_inode(const struct overlay_journal *journal,
                                                 const struct statx *upper)
{
    struct overlay_record key = overlay_record_for_inode(upper);
    struct overlay_entry *entry = find(journal, &key, "");
    /* The host gives a deleted file's number to a later one. */
    return entry && times_equal(entry->record.born, key.born) ? entry : NULL;
}

struct overlay_entry *overlay_journal_find_rename(const struct overlay_journal *journal,
                                                  const char *path, const char **rest)
{
    if (!journal->renames.first)
        return NULL;
    for (*rest = path + strlen(path); *rest; *rest = memrchr(path, '/', *rest - path)) {
        struct overlay_record key = {.kind = OVERLAY_RENAME, .tail_length = *rest - path};
        struct overlay_entry *entry = find(journal, &key, path);
        if (entry)
            return entry;
    }
    return NULL;
}

const char *overlay_rename_origin(const struct overlay_entry *rename)
{
    return rename->tail + strlen(rename->tail) + 1;
}

bool overlay_journal_mentions_inode(const struct overlay_journal *journal, uint64_t inode)
{
    struct overlay_record key = {.kind = OVERLAY_INODE, .inode = inode};
    return find(journal, &key, "") != NULL;
}

static void add_to_bucket(struct overlay_journal *journal, struct overlay_entry *entry)
{
    struct overlay_entry **bucket = bucket_of(journal, &entry->record, entry->tail);
    entry->next_in_bucket = *bucket;
    *bucket = entry;
}

static int make_room(struct overlay_journal *journal)
{
    if (journal->count < journal->bucket_count)
        return 0;
    size_t count = journal->bucket_count ? 4 * journal->bucket_count : FIRST_BUCKET_COUNT;
    struct overlay_entry **buckets = calloc(count, sizeof(*buckets));
    if (!buckets)
        return -ENOMEM;
    free(journal->buckets);
    journal->buckets = buckets;
    journal->bucket_count = count;
    LIST_FOR_EACH(struct overlay_entry, entry, &journal->entries, link)
        add_to_bucket(journal, entry);
    LIST_FOR_EACH(struct overlay_entry, entry, &journal->renames, link)
        add_to_bucket(journal, entry);
    return 0;
}

void overlay_journal_remove(struct overlay_journal *journal, struct overlay_entry *entry)
{
    struct overlay_entry **slot = bucket_of(journal, &entry->record, entry->tail);
    while (*slot != entry)
        slot = &(*slot)->next_in_bucket;
    *slot = entry->next_in_bucket;
    list_remove(&entry->link);
    journal->count--;
    journal->record_bytes -= sizeof(entry->record) + entry->record.tail_length;
    free(entry);
}

int overlay_journal_put(struct overlay_journal *journal, const struct overlay_record *record,
                        const void *tail)
{
    struct overlay_entry *old = find(journal, record, tail);
    if (!(record->flags & OVERLAY_FORGET)) {
        if (make_room(journal) < 0)
            return -ENOMEM;
        struct overlay_entry *entry = calloc(1, sizeof(*entry) + record->tail_length + 1);
        if (!entry)
            return -ENOMEM;
        entry->record = *record;
        if (record->tail_length)
            memcpy(entry->tail, tail, record->tail_length);
        list_append(record->kind == OVERLAY_RENAME ? &journal->renames : &journal->entries,
                    &entry->link);
        add_to_bucket(journal, entry);
        journal->count++;
        journal->record_bytes += sizeof(*record) + record->tail_length;
    }
    if (old)
        overlay_journal_remove(journal, old);
    return 0;
}

static bool path_is_plain(const char *path, size_t length)
{
    if (memchr(path, '\0', length))
        return false;
    for (size_t start = 0; length && start <= length;) {
        const char *slash = memchr(path + start, '/', length - start);
        size_t size = slash ? (size_t)(slash - path) - start : length - start;
        if (size <= 2 && memcmp(path + start, "..", size) == 0)
            return false;
        start += size + 1;
    }
    return true;
}

static bool tail_is_valid(const struct overlay_record *record, const char *tail)
{
    size_t key = key_length(record, tail);
    if (record->kind == OVERLAY_RENAME)
        return key > 0 && key + 1 < record->tail_length && path_is_plain(tail, key) &&
               path_is_plain(tail + key + 1, record->tail_length - key - 1);
    if (record->kind == OVERLAY_LOWER)
        return path_is_plain(tail, key);
    return record->kind == OVERLAY_INODE;
}

/* Adds the record at bytes. Gives the length that it claims, as far as that can be believed. */
static int load_record(struct overlay_journal *journal, const char *bytes, size_t room,
                       size_t *length)
{
    struct overlay_record record;
    *length = sizeof(record);
    if (room < *length)
        return -EBADMSG;
    memcpy(&record, bytes, sizeof(record));
    if (record.tail_length > OVERLAY_TAIL_MAX || record.head_checksum != head_checksum(&record))
        return -EBADMSG;
    *length += record.tail_length;
    const char *tail = bytes + sizeof(record);
    if (room < *length || record.tail_checksum != XXH32(tail, record.tail_length, 0))
        return -EBADMSG;
    return tail_is_valid(&record, tail) ? overlay_journal_put(journal, &record, tail) : -EINVAL;
}

ssize_t overlay_journal_load(struct overlay_journal *journal, const void *bytes, size_t length)
{
    const char *text = bytes;
    /* After a loss of power a file can have its new length, and zeros for its new bytes. */
    size_t written = length;
    while (written && !text[written - 1])
        written--;
    if (!written)
        return 0;
    size_t prefix = strlen(OVERLAY_MAGIC_PREFIX);
    if (length < OVERLAY_MAGIC_BYTES || memcmp(text, OVERLAY_MAGIC_PREFIX, prefix) != 0)
        return -EBADMSG;
    if (memcmp(text, OVERLAY_MAGIC, OVERLAY_MAGIC_BYTES) != 0)
        return -EPROTONOSUPPORT;

    size_t position = OVERLAY_MAGIC_BYTES;
    for (size_t taken; position < length; position += taken) {
        int error = load_record(journal, text + position, length - position, &taken);
        if (error == -EBADMSG && position + taken > written)
            break;
        if (error)
            return error;
    }
    return position;
}

int overlay_journal_salvage(struct overlay_journal *journal, const void *bytes, size_t length)
{
    for (size_t position = 0, taken; position < length;) {
        int error = load_record(journal, (const char *)bytes + position, length - position, &taken);
        if (error && error != -EBADMSG)
            return error;
        position += error && taken == sizeof(struct overlay_record) ? 1 : taken;
    }
    return 0;
}

static char *encode_all(const struct list *entries, char *bytes)
{
    LIST_FOR_EACH(struct overlay_entry, entry, entries, link) {
        overlay_record_encode(&entry->record, entry->tail, bytes);
        bytes += sizeof(entry->record) + entry->record.tail_length;
    }
    return bytes;
}

void *overlay_journal_serialise(const struct overlay_journal *journal, size_t *length)
{
    *length = OVERLAY_MAGIC_BYTES + journal->record_bytes;
    char *bytes = malloc(*length);
    if (!bytes)
        return NULL;
    char *records = mempcpy(bytes, OVERLAY_MAGIC, OVERLAY_MAGIC_BYTES);
    encode_all(&journal->renames, encode_all(&journal->entries, records));
    return bytes;
}

void overlay_journal_release(struct overlay_journal *journal)
{
    LIST_FOR_EACH_SAFE(struct overlay_entry, entry, &journal->entries, link)
        free(entry);
    LIST_FOR_EACH_SAFE(struct overlay_entry, entry, &journal->renames, link)
        free(entry);
    free(journal->buckets);
    *journal = (struct overlay_journal){0};
}
