/* The overlay's journal, as docs/overlay-format.md describes it. */
#include "tests/unit/unit.h"
#include "wire/overlay_format.h"

#include <sys/stat.h>

#define RECORD_BYTES 104

static struct overlay_journal journal;
static char file[2 * OVERLAY_TAIL_MAX] = OVERLAY_MAGIC;
static size_t file_length = OVERLAY_MAGIC_BYTES;

static void append(struct overlay_record record, const char *tail, size_t length)
{
    record.tail_length = length;
    overlay_record_encode(&record, tail, file + file_length);
    file_length += RECORD_BYTES + length;
}

static void append_lower(const char *path, unsigned flags, int64_t size)
{
    append((struct overlay_record){.kind = OVERLAY_LOWER, .flags = flags, .size = size}, path,
           strlen(path));
}

static ssize_t load(size_t length)
{
    overlay_journal_release(&journal);
    return overlay_journal_load(&journal, file, length);
}

static bool takes_path(const char *path, size_t length)
{
    file_length = OVERLAY_MAGIC_BYTES;
    append((struct overlay_record){.kind = OVERLAY_LOWER}, path, length);
    return load(file_length) == (ssize_t)file_length;
}

TEST(the_last_record_for_a_path_is_in_force)
{
    append_lower("a", 0, 1);
    append_lower("a/b", 0, 2);
    append_lower("a", OVERLAY_HIDDEN, 3);
    ck_assert_int_eq(load(file_length), file_length);
    ck_assert_int_eq(journal.count, 2);
    ck_assert_int_eq(overlay_journal_find_lower(&journal, "a")->record.size, 3);
    ck_assert_int_eq(overlay_journal_find_lower(&journal, "a/b")->record.size, 2);
}

TEST(forget_withdraws_only_what_came_before)
{
    append_lower("a", 0, 1);
    append_lower("a", OVERLAY_FORGET, 0);
    append_lower("b", OVERLAY_FORGET, 0);
    append_lower("b", 0, 2);
    ck_assert_int_eq(load(file_length), file_length);
    ck_assert_ptr_null(overlay_journal_find_lower(&journal, "a"));
    ck_assert_ptr_nonnull(overlay_journal_find_lower(&journal, "b"));
}

TEST(a_write_cut_off_anywhere_costs_only_its_own_record)
{
    append_lower("kept", 0, 1);
    size_t whole = file_length;
    append_lower("lost", 0, 2);
    for (size_t length = whole; length < file_length; length++) {
        ck_assert_int_eq(load(length), whole);
        ck_assert_int_eq(journal.count, 1);
    }
}

TEST(a_changed_byte_anywhere_is_damage_and_not_a_short_write)
{
    append_lower("path", 0, 1);
    for (size_t at = OVERLAY_MAGIC_BYTES; at < file_length; at++) {
        file[at] ^= 0x10;
        ck_assert_msg(load(file_length) == -EBADMSG, "byte %zu", at);
        file[at] ^= 0x10;
    }
}

TEST(another_version_is_told_from_another_file)
{
    ck_assert_int_eq(overlay_journal_load(&journal, BYTES("interpose overlay 1\n")), 20);
    ck_assert_int_eq(overlay_journal_load(&journal, BYTES("interpose overlay 99\n")),
                     -EPROTONOSUPPORT);
    ck_assert_int_eq(overlay_journal_load(&journal, BYTES("interpose overlay 10\n")),
                     -EPROTONOSUPPORT);
    ck_assert_int_eq(overlay_journal_load(&journal, BYTES("some other program's\n")), -EBADMSG);
    ck_assert_int_eq(overlay_journal_load(&journal, BYTES("interpose")), -EBADMSG);
}

TEST(a_path_cannot_leave_the_layer_or_have_two_spellings)
{
    static const char *const paths[] = {"/a", "a/", "a//b", ".", "..", "../a", "a/..", "a/./b"};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        ck_assert_msg(!takes_path(paths[i], strlen(paths[i])), "%s", paths[i]);
    ck_assert(!takes_path(BYTES("a\0b")));
    ck_assert(takes_path(BYTES("")));
    ck_assert(takes_path(BYTES(".../..a/.b/c.")));
}

TEST(a_tail_has_a_limit)
{
    static char path[OVERLAY_TAIL_MAX + 1];
    memset(path, 'a', sizeof(path));
    ck_assert(takes_path(path, OVERLAY_TAIL_MAX));
    ck_assert(!takes_path(path, OVERLAY_TAIL_MAX + 1));
}

TEST(a_record_of_an_unknown_kind_is_damage)
{
    append((struct overlay_record){.kind = 999}, BYTES(""));
    ck_assert_int_eq(load(file_length), -EINVAL);
}

TEST(an_inode_record_lapses_when_the_number_is_used_again)
{
    struct statx upper = {.stx_mask = STATX_BTIME, .stx_ino = 7, .stx_btime = {100, 5}};
    append(overlay_record_for_inode(&upper), BYTES("user.a\0\1\0\0\0x"));
    ck_assert_int_eq(load(file_length), file_length);
    ck_assert_ptr_nonnull(overlay_journal_find_inode(&journal, &upper));
    upper.stx_btime.tv_nsec++;
    ck_assert_ptr_null(overlay_journal_find_inode(&journal, &upper));
    ck_assert(overlay_journal_mentions_inode(&journal, 7));
    ck_assert(!overlay_journal_mentions_inode(&journal, 8));
}

TEST(a_rewritten_journal_holds_just_the_records_in_force)
{
    char path[16];
    for (int i = 0; i < 600; i++) {
        snprintf(path, sizeof(path), "%03d", i % 300);
        append_lower(path, i >= 300 && i % 2 ? OVERLAY_FORGET : 0, i);
    }
    ck_assert_int_eq(load(file_length), file_length);
    char *rewritten = overlay_journal_serialise(&journal, &file_length);
    memcpy(file, rewritten, file_length);
    free(rewritten);
    ck_assert_int_eq(journal.record_bytes, 150 * (RECORD_BYTES + 3));
    ck_assert_int_eq(load(file_length), OVERLAY_MAGIC_BYTES + 150 * (RECORD_BYTES + 3));
    for (int i = 0; i < 300; i++) {
        snprintf(path, sizeof(path), "%03d", i);
        const struct overlay_entry *entry = overlay_journal_find_lower(&journal, path);
        ck_assert_int_eq(entry ? entry->record.size : -1, i % 2 ? -1 : 300 + i);
    }
}

TEST(a_birth_time_that_the_host_did_not_give_is_zero)
{
    struct statx upper = {.stx_mask = STATX_INO, .stx_ino = 7, .stx_btime = {100, 5}};
    ck_assert_int_eq(overlay_record_for_inode(&upper).born.seconds, 0);
}

TEST(zeros_from_anywhere_to_the_end_cost_only_the_records_in_them)
{
    append_lower("kept", 0, 1);
    size_t whole = file_length;
    append_lower("lost", 0, 2);
    for (size_t start = file_length; start-- > whole;) {
        file[start] = '\0';
        ck_assert_int_eq(load(file_length + 500), whole);
        ck_assert_int_eq(journal.count, 1);
    }
}

TEST(salvage_finds_the_records_on_both_sides_of_damage)
{
    append_lower("before", 0, 1);
    size_t start = file_length;
    append_lower("damaged", 0, 2);
    size_t end = file_length;
    append_lower("after", 0, 3);
    for (size_t at = start; at < end; at++) {
        file[at] ^= 0x10;
        overlay_journal_release(&journal);
        ck_assert_int_eq(overlay_journal_salvage(&journal, file, file_length), 0);
        ck_assert_int_eq(journal.count, 2);
        ck_assert_ptr_nonnull(overlay_journal_find_lower(&journal, "after"));
        file[at] ^= 0x10;
    }
}

TEST(a_rename_covers_what_lies_below_its_path)
{
    append((struct overlay_record){.kind = OVERLAY_RENAME}, BYTES("new\0first"));
    append((struct overlay_record){.kind = OVERLAY_RENAME}, BYTES("new\0old"));
    ck_assert_int_eq(load(file_length), file_length);
    const char *rest;
    const struct overlay_entry *entry = overlay_journal_find_rename(&journal, "new/a/b", &rest);
    ck_assert_str_eq(overlay_rename_origin(entry), "old");
    ck_assert_str_eq(rest, "/a/b");
    ck_assert_ptr_null(overlay_journal_find_rename(&journal, "newer", &rest));
    append((struct overlay_record){.kind = OVERLAY_RENAME}, BYTES("new\0../old"));
    ck_assert_int_eq(load(file_length), -EINVAL);
}
