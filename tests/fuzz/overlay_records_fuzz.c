/*
 * Loads an overlay's journal. Whatever is accepted must be well formed, and must come back the same
 * once it has been written out and loaded again.
 *
 * An input is tried as a whole file. Then, since a fuzzer cannot guess checksums, it is cut into
 * records that are given the right ones.
 *
 * Links: vfs_rules
 */
#include "wire/overlay_format.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_path(const char *path, size_t length)
{
    require(strlen(path) == length);
    for (const char *name = path; length && name <= path + length;) {
        size_t name_length = strcspn(name, "/");
        require(name_length > 2 || strspn(name, ".") < name_length);
        name += name_length + 1;
    }
}

static void check_entries(const struct overlay_journal *journal)
{
    size_t count = 0;
    LIST_FOR_EACH(struct overlay_entry, entry, &journal->entries, link) {
        count++;
        require(!(entry->record.flags & OVERLAY_FORGET));
        if (entry->record.kind == OVERLAY_LOWER) {
            check_path(entry->tail, entry->record.tail_length);
            require(overlay_journal_find_lower(journal, entry->tail) == entry);
        } else {
            require(overlay_journal_mentions_inode(journal, entry->record.inode));
        }
    }
    LIST_FOR_EACH(struct overlay_entry, entry, &journal->renames, link) {
        count++;
        const char *origin = overlay_rename_origin(entry);
        const char *rest;
        check_path(entry->tail, strlen(entry->tail));
        check_path(origin, entry->tail + entry->record.tail_length - origin);
        require(overlay_journal_find_rename(journal, entry->tail, &rest) == entry && !*rest);
    }
    require(count == journal->count);
}

static void check_round_trip(const struct overlay_journal *journal)
{
    size_t length, second_length;
    struct overlay_journal again = {0};
    void *bytes = overlay_journal_serialise(journal, &length);
    require(overlay_journal_load(&again, bytes, length) == (ssize_t)length);
    void *second = overlay_journal_serialise(&again, &second_length);
    require(length == second_length && memcmp(bytes, second, length) == 0);
    overlay_journal_release(&again);
    free(bytes);
    free(second);
}

static void try_file(const void *bytes, size_t length)
{
    struct overlay_journal journal = {0};
    ssize_t whole = overlay_journal_load(&journal, bytes, length);
    if (whole >= 0) {
        require((size_t)whole <= length);
        check_entries(&journal);
        check_round_trip(&journal);
    } else if (overlay_journal_salvage(&journal, bytes, length) == 0) {
        check_entries(&journal);
    }
    overlay_journal_release(&journal);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_file(data, size);
    char *file = malloc(OVERLAY_MAGIC_BYTES + size);
    char *records = mempcpy(file, OVERLAY_MAGIC, OVERLAY_MAGIC_BYTES);
    memcpy(records, data, size);
    struct overlay_record record;
    for (size_t at = 0; size - at >= sizeof(record); at += sizeof(record) + record.tail_length) {
        memcpy(&record, data + at, sizeof(record));
        if (record.tail_length > size - at - sizeof(record))
            break;
        overlay_record_encode(&record, data + at + sizeof(record), records + at);
    }
    try_file(file, OVERLAY_MAGIC_BYTES + size);
    free(file);
    return 0;
}
