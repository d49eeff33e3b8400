/*
 * The journal's bytes, and an index of the records in force.
 *
 * A record's fixed part has a checksum of its own, so that a damaged length is told apart from a
 * write that was cut short. The checksums detect accidents; they are no defence against a writer.
 */
#include "wire/overlay_format.h"

#include <errno.h>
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

static struct overlay_entry **bucket_of(const struct overlay_journal *journal,
                                        const struct overlay_record *record, const void *tail)
{
    uint64_t hash = record->kind == OVERLAY_LOWER ? XXH64(tail, record->tail_length, 0)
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
    return entry->record.tail_length == record->tail_length &&
           memcmp(entry->tail, tail, record->tail_length) == 0;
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
        list_append(&journal->entries, &entry->link);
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
    if (record->tail_checksum != XXH32(tail, record->tail_length, 0))
        return false;
    if (record->kind == OVERLAY_LOWER)
        return path_is_plain(tail, record->tail_length);
    return record->kind == OVERLAY_INODE;
}

ssize_t overlay_journal_load(struct overlay_journal *journal, const void *bytes, size_t length)
{
    const char *text = bytes;
    size_t prefix = strlen(OVERLAY_MAGIC_PREFIX);
    if (length < OVERLAY_MAGIC_BYTES || memcmp(text, OVERLAY_MAGIC_PREFIX, prefix) != 0)
        return -EBADMSG;
    if (memcmp(text, OVERLAY_MAGIC, OVERLAY_MAGIC_BYTES) != 0)
        return -EPROTONOSUPPORT;

    size_t position = OVERLAY_MAGIC_BYTES;
    struct overlay_record record;
    while (length - position >= sizeof(record)) {
        memcpy(&record, text + position, sizeof(record));
        if (record.head_checksum != head_checksum(&record) || record.tail_length > OVERLAY_TAIL_MAX)
            return -EBADMSG;
        if (length - position - sizeof(record) < record.tail_length)
            break;
        const char *tail = text + position + sizeof(record);
        if (!tail_is_valid(&record, tail))
            return -EBADMSG;
        if (overlay_journal_put(journal, &record, tail) < 0)
            return -ENOMEM;
        position += sizeof(record) + record.tail_length;
    }
    return position;
}

void *overlay_journal_serialise(const struct overlay_journal *journal, size_t *length)
{
    char *bytes = malloc(OVERLAY_MAGIC_BYTES + journal->record_bytes);
    if (!bytes)
        return NULL;
    memcpy(bytes, OVERLAY_MAGIC, OVERLAY_MAGIC_BYTES);
    *length = OVERLAY_MAGIC_BYTES;
    LIST_FOR_EACH(struct overlay_entry, entry, &journal->entries, link) {
        overlay_record_encode(&entry->record, entry->tail, bytes + *length);
        *length += sizeof(entry->record) + entry->record.tail_length;
    }
    return bytes;
}

void overlay_journal_release(struct overlay_journal *journal)
{
    LIST_FOR_EACH_SAFE(struct overlay_entry, entry, &journal->entries, link)
        free(entry);
    free(journal->buckets);
    *journal = (struct overlay_journal){0};
}
