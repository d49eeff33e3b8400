/*
 * One layer of an overlay on disk, as docs/overlay-format.md describes it.
 *
 * This is the only code that knows the journal's bytes. It makes no host calls, so the sentry and
 * the reviewer share it (target vfs_rules). Whatever it has loaded is well formed: lengths agree
 * and paths are relative, with no empty, "." or ".." component. The rest is the writer's word.
 */
#pragma once

#include "list.h"

#include <sys/stat.h>
#include <sys/types.h>

/* The names inside a layer's directory. */
#define OVERLAY_UPPER "upper"
#define OVERLAY_WORK "work"
#define OVERLAY_BASE "base"
#define OVERLAY_JOURNAL "journal"

#define OVERLAY_MAGIC_PREFIX "interpose overlay "
#define OVERLAY_MAGIC OVERLAY_MAGIC_PREFIX "1\n"
#define OVERLAY_MAGIC_BYTES (sizeof(OVERLAY_MAGIC) - 1)

#define OVERLAY_TAIL_MAX (128 * KIB)
#define OVERLAY_JOURNAL_MAX (256 * MIB)
#define OVERLAY_BASE_BYTES_MAX (4 * MIB)
#define OVERLAY_BASE_NAME_BYTES 64

enum overlay_record_kind {
    OVERLAY_LOWER = 1,  /* what the lower layer held at a path when the guest first changed it */
    OVERLAY_INODE = 2,  /* what an upper file cannot say about itself */
    OVERLAY_RENAME = 3, /* the lower path that the entry at a path came from */
};

enum overlay_flag {
    OVERLAY_FORGET = 1, /* withdraws the record with this key */
    OVERLAY_HIDDEN = 2, /* lower: the entry, and all below it, is out of the guest's view */
    OVERLAY_MASKED =
        4,            /* the guest was shown a stand-in; or, for an inode, this is a copy of one */
    OVERLAY_MODE = 8, /* inode: mode, which includes the file's type, and device count */
    OVERLAY_OWNER = 16,  /* inode: uid and gid count */
    OVERLAY_TIMES = 32,  /* inode: modified and other_time (of last access) count */
    OVERLAY_NUMBER = 64, /* inode: number counts */
    OVERLAY_FILLED =
        128, /* inode: a copy of a file with content, which the guest has not emptied */
    OVERLAY_FORMER_NUMBER = 256, /* inode: number only tells which file this is a copy of */
};

struct overlay_time {
    int64_t seconds;
    int64_t nanoseconds;
};

/* Stored as it is, little-endian, and followed by tail_length bytes with no padding. */
struct overlay_record {
    uint32_t head_checksum; /* of the fields after this one */
    uint32_t tail_checksum;
    uint32_t tail_length;
    uint16_t kind;
    uint16_t flags;
    uint64_t inode;           /* the host's number for the lower entry, or for the upper file */
    struct overlay_time born; /* inode: the upper file's birth time, or 0 if the host has none */
    uint32_t mode;
    uint32_t uid;
    uint32_t gid;
    uint32_t device;
    uint64_t number; /* inode: the number that the guest sees */
    int64_t size;    /* lower */
    struct overlay_time modified;
    struct overlay_time other_time; /* lower: ctime */
};

struct overlay_entry {
    struct list_link link;
    struct overlay_entry *next_in_bucket;
    struct overlay_record record;
    /*
     * Lower: the path, "" for the root. Inode: extended attributes. Rename: the path, a NUL and the
     * origin. A NUL follows in memory.
     */
    char tail[];
};

/* The records in force, one a key. A zeroed journal is empty. */
struct overlay_journal {
    struct list entries; /* of struct overlay_entry, oldest first */
    struct list renames; /* the same, for the rename records, which are not among those */
    struct overlay_entry **buckets;
    size_t bucket_count;
    size_t count;
    size_t record_bytes; /* of the entries, as stored */
};

/*
 * Adds the records in a journal file's bytes. Returns how many bytes were whole records, which is
 * short of length if the last write was cut off or reads as zeros. Fails with -EPROTONOSUPPORT for
 * another version, -EBADMSG for damage, -EINVAL for an intact record that no sentry would write, or
 * -ENOMEM. Release the journal either way.
 */
MUST_CHECK ssize_t overlay_journal_load(struct overlay_journal *journal, const void *bytes,
                                        size_t length);
/* Adds every record that is intact, wherever it lies in a damaged file. 0, -EINVAL or -ENOMEM. */
MUST_CHECK int overlay_journal_salvage(struct overlay_journal *journal, const void *bytes,
                                       size_t length);
/* A whole journal file that holds the entries, from malloc; NULL if memory is short. */
void *overlay_journal_serialise(const struct overlay_journal *journal, size_t *length);
void overlay_journal_release(struct overlay_journal *journal);

/* Both return NULL if there is no record. upper needs STATX_INO and STATX_BTIME asked for. */
struct overlay_entry *overlay_journal_find_lower(const struct overlay_journal *journal,
                                                 const char *path);
struct overlay_entry *overlay_journal_find_inode(const struct overlay_journal *journal,
                                                 const struct statx *upper);
/* The record for path, or else for the nearest directory above it. rest is what follows that. */
struct overlay_entry *overlay_journal_find_rename(const struct overlay_journal *journal,
                                                  const char *path, const char **rest);
const char *overlay_rename_origin(const struct overlay_entry *rename);
/* False if find_inode would find nothing for any file with this number. */
bool overlay_journal_mentions_inode(const struct overlay_journal *journal, uint64_t inode);
/* Replaces the entry with the same key, or with OVERLAY_FORGET removes it. 0 or -ENOMEM. */
MUST_CHECK int overlay_journal_put(struct overlay_journal *journal,
                                   const struct overlay_record *record, const void *tail);
/* Frees the entry. */
void overlay_journal_remove(struct overlay_journal *journal, struct overlay_entry *entry);

/* A lower record, with no flags, for a file of this status at a path of this length. */
struct overlay_record overlay_record_for_lower(const struct statx *lower, size_t path_length);
/* An inode record that says nothing yet about this upper file. */
struct overlay_record overlay_record_for_inode(const struct statx *upper);
/* Whether a lower file still has the number, mode, size and times that the record gives. */
bool overlay_record_matches(const struct overlay_record *record, const struct statx *lower);
/* Whether the file of a lower record is one whose bytes may be kept for merging. */
bool overlay_record_can_have_base(const struct overlay_record *lower);
/* The name in OVERLAY_BASE of those bytes. */
void overlay_base_name(const struct overlay_record *lower, char name[OVERLAY_BASE_NAME_BYTES]);
/* Writes the stored form, of sizeof(*record) + record->tail_length bytes. */
void overlay_record_encode(const struct overlay_record *record, const void *tail, void *bytes);
