/*
 * File systems that the host's directories back.
 *
 * A read-only host mount is a lower layer alone, one that is written through is an upper layer
 * alone, and an overlay has both. Nothing ever moves in a lower layer and the upper one mirrors the
 * guest's names, so a dentry's path is its path in both. An entry is in a layer only if its parent
 * is.
 */
#pragma once

#include "handle.h"
#include "vfs/core/dentry.h"
#include "wire/mask.h"
#include "wire/overlay_format.h"

enum layer {
    LOWER,
    UPPER,
    LAYER_COUNT,
};

#define DISK_ENTRY_BYTES 4096 /* what each upper entry counts for, beside its size */

struct disk {
    struct filesystem filesystem;
    bool overlay;
    int source;                    /* the launch source that holds it, or its upper layer */
    enum layer outer;              /* the layer that the host's programs may change too */
    size_t outer_source;           /* the number of the launch source that is that layer */
    int64_t synced_second;         /* what changed before it has been flushed */
    uint64_t devices[LAYER_COUNT]; /* of the roots */
    /* An upper layer that is written through has a journal too, but only in memory. */
    struct overlay_journal journal;

    /* Of an overlay: host descriptors, or -1. */
    int layer_directory;
    int work_directory;
    int base_directory; /* negative until it is needed */
    int journal_file;
    int64_t journal_length;
    bool journal_unsynced;
    uid_t uid; /* that the host gives to new files */
    gid_t gid;
    uint64_t last_scratch;
};

struct host_identity {
    uint64_t device;
    uint64_t inode;
    struct overlay_time born;
    mode_t type;
};

struct disk_node {
    struct node node;
    bool in[LAYER_COUNT]; /* only a directory is in both; one that is imagined is in neither */
    struct host_identity identity[LAYER_COUNT];
    struct handle readers[LAYER_COUNT];
    struct handle writer; /* of the upper file; it reads too */
    unsigned opens;

    uint64_t epoch;        /* in which the attributes were read, or 0 if they are out of date */
    uint64_t looked_up_in; /* vfs_operations then */
    uint64_t end_seen_in;  /* the epoch in which a read met the end at attributes.size */
    uint16_t recorded;     /* OVERLAY_* bits: the attributes that are not the host file's */
    bool removed;          /* the guest took its last name */
    bool held_for_good;    /* a handle stays open, since a name that was in use has gone */
    bool is_being_listed;  /* without the kernel lock */
    bool mapped;           /* the guest can change it without a call */
    uint64_t scratch;      /* its name in the work directory, or 0 */

    bool stand_in;            /* the content is text, not the host's */
    bool masked;              /* and the two differ */
    bool is_tracked;          /* it is shown only because git holds its content */
    struct timespec searched; /* its ctime when it was found to hold no secret */
    char *text;               /* or a symlink's, once it has been read */
    size_t text_length;

    struct mark *mark; /* while the guest watches it, and the host can change it */

    struct disk_node *next_shared;
    bool shared; /* other names of the same upper file find this node */
};

/* Where an entry is on the host. The descriptor is as handle_use gives it. */
struct place {
    int directory;
    const char *name;
    char scratch_name[sizeof("18446744073709551615")];
};

static inline struct disk_node *disk_node_of(const struct dentry *dentry)
{
    return CONTAINER_OF(dentry->node, struct disk_node, node);
}

static inline struct disk *disk_of(const struct node *node)
{
    return CONTAINER_OF(node->filesystem, struct disk, filesystem);
}

extern const struct node_operations disk_operations;

/* disk_mount.c */
MUST_CHECK int disk_mount_host(struct dentry *point, const struct launch_record *record);
MUST_CHECK int disk_mount_overlay(struct dentry *point, const struct launch_record *record);
/* A descriptor of a directory in the layer's own, which is created if need be. */
int disk_open_or_make(int directory, const char *name);
/* Counts bytes, which may be negative, against --disk. 0 or -ENOSPC. */
int disk_charge(const struct disk *disk, int64_t bytes);

/* disk_node.c */
/* A node in no layer. Returns NULL if memory is short. */
struct disk_node *disk_node_create(struct disk *disk, mode_t mode);
/* A node for this host file, or the one that another of its names has. Gives a reference. */
struct disk_node *disk_node_for(struct disk *disk, enum layer layer, const struct statx *status);
/* The node is this host file in this layer. Takes its attributes, but for those recorded. */
void disk_node_absorb(struct disk_node *node, enum layer layer, const struct statx *status);
struct host_identity disk_identity_of(const struct statx *status);
bool disk_node_is(const struct disk_node *node, enum layer layer, const struct statx *status);
void disk_node_share(struct disk_node *node);
void disk_node_unshare(struct disk_node *node);
void disk_node_release(struct node *base);
uint64_t disk_guest_number(const struct disk *disk, enum layer layer, uint64_t device,
                           uint64_t inode);

/* disk_place.c. Descriptors are as handle_use gives them. */
int disk_directory(struct dentry *directory, enum layer layer);
MUST_CHECK int disk_locate(struct dentry *dentry, enum layer layer, struct place *place);
void disk_scratch_place(const struct disk *disk, uint64_t scratch, struct place *place);
/* Of whatever has the dentry's name in the layer now. */
MUST_CHECK int disk_stat_name(struct dentry *dentry, enum layer layer, struct statx *status);
/* A descriptor that reads the regular file's content. It may be able to write. */
int disk_reader(struct dentry *dentry);
int disk_read_only_reader(struct dentry *dentry);
/* The path within the layer of dentry, or of a name in it; valid until the next call. Or NULL. */
const char *disk_path(const struct dentry *dentry, const char *name);
/* The same from the real root, with its leading slash. The buffer has room for any other name. */
char *disk_guest_path(const struct dentry *directory, const char *name);

/* disk_early_lookup.c */
/*
 * Makes the host calls for those of the names that are in no cache and have no mask, without the
 * kernel lock. Returns false if the tree may have changed meanwhile. Each needs early_lookup_end,
 * whatever happens.
 */
bool early_lookup_run(struct dentry *parent, struct early_lookup *lookups, size_t count,
                      bool opens);
/* Lets the lookup and the open that follow find its results. */
void early_lookup_offer(struct early_lookup *early);
/* What is known of this name already, or NULL. */
struct early_lookup *disk_find_early_lookup(const struct dentry *dentry, enum layer layer);

/* disk_redirect.c */
void disk_redirects_load(void);
/* The host directory that has this lower entry, or a negative errno; 0 if it is the usual one. */
int disk_redirect(const struct dentry *directory, const char *name);
bool disk_is_followed(const struct dentry *dentry);
/* In a followed tree, has interpose bring it up to date, once in an epoch. It does not park. */
void disk_follow(const struct dentry *dentry);
/* Whether interpose, doing so, has taken this file out of the upper layer. */
bool disk_upper_was_taken(struct dentry *dentry);

/* disk_lookup.c */
MUST_CHECK int disk_lookup(struct dentry *dentry);
bool disk_revalidate(struct dentry *dentry);
MUST_CHECK int disk_refresh(struct dentry *dentry);
ssize_t disk_read_link(struct dentry *dentry, char *buffer);

/* disk_list.c */
MUST_CHECK int disk_list(struct dentry *directory, struct listing *listing);

/* disk_file.c */
MUST_CHECK int disk_open(struct file *file);
/* The name is about to go. Whoever holds the dentry may still open the file, through /proc. */
void disk_keep_reachable(struct dentry *dentry);

/* disk_sync.c */
/* A negative errno in place of the descriptor is handed back. */
MUST_CHECK int disk_sync_descriptor(int descriptor);
MUST_CHECK int disk_sync(struct dentry *dentry);
MUST_CHECK int disk_sync_all(struct filesystem *filesystem);
/* No file that is changed from now on gets an earlier ctime. */
int64_t disk_present_second(void);

/* disk_lock.c */
int disk_lockable(struct dentry *dentry);

/* disk_reserve.c. 0, or -ENOSPC if it would leave the host too little. */
MUST_CHECK int disk_reserve_check_entry(const struct disk *disk);
MUST_CHECK int disk_reserve_check_copy(const struct disk *disk, const struct attributes *original);
/* For a file that is open for writing. */
MUST_CHECK int disk_reserve_check_file(const struct disk_node *node, uint64_t bytes);

/* disk_watch.c */
void disk_watch(struct dentry *dentry);
void disk_unwatch(struct node *node);
void disk_notified(struct node *node, uint32_t events, const char *name);

/* disk_upper.c. All need the tree lock, but for disk_make_writable, which takes it. */
/* The type and permissions that the host's file has for a guest file of this mode. */
mode_t disk_host_mode(mode_t mode);
/* Gives dentry, whose parent is in the upper layer, a new node there. */
MUST_CHECK int disk_make_upper(struct dentry *dentry, const struct attributes *attributes,
                               const char *text);
/* Puts dentry and its parents in the upper layer. Parks. The guest sees no change. */
MUST_CHECK int disk_copy_up(struct dentry *dentry, bool with_contents);
MUST_CHECK int disk_make_writable(struct dentry *dentry, bool with_contents);
/* Links an O_TMPFILE file on a mount that is written through, by way of a copy. Parks. */
MUST_CHECK int disk_name_nameless(struct dentry *from, struct dentry *to);
/* Whether a copy has parked, so that what it holds must not be dropped from the cache. */
extern bool disk_copying;

/* disk_base.c */
/* The upper layer has just got its own content for this name, which may have no node yet. */
void disk_keep_base(struct dentry *name);

/* disk_renames.c */
/* After the host's rename, while the dentries still have their old names. */
void disk_record_rename(const struct dentry *from, const struct dentry *to, bool exchanged);

/* disk_exact.c */
bool disk_is_exact(void);
/* Of a name in a directory or, if that is empty, of the descriptor's own file. */
MUST_CHECK int disk_change_exactly(int directory, const char *name, const struct attributes *wanted,
                                   unsigned changes);
MUST_CHECK int disk_set_attributes_exactly(struct dentry *dentry, const struct attributes *wanted,
                                           unsigned changes);

/* disk_copy.c */
/* Copies size bytes, and keeps the holes. Parks; both must stay open meanwhile. */
MUST_CHECK int disk_copy_contents(int from, int to, int64_t size);

/* disk_journal.c */
MUST_CHECK int journal_open(struct disk *disk);
MUST_CHECK int journal_sync(struct disk *disk);
MUST_CHECK int journal_append(struct disk *disk, const struct overlay_record *record,
                              const void *tail);
/* Stores those of the attributes that flags names, with the node's extended ones. */
MUST_CHECK int journal_record_inode(struct disk_node *node, const struct host_identity *identity,
                                    const struct attributes *attributes, uint16_t flags);
MUST_CHECK int journal_restore_inode(struct disk_node *node, const struct statx *status);
int journal_forget_inode(struct disk *disk, const struct host_identity *identity);
MUST_CHECK int journal_record_lower(struct dentry *dentry, const struct statx *lower,
                                    uint16_t flags);
/* The same, with the lower entry as it is now. */
MUST_CHECK int journal_note_lower(struct dentry *dentry, uint16_t flags);
/* Takes whatever the guest saw of the lower layer at this name out of its view. */
MUST_CHECK int journal_hide(struct dentry *dentry);
bool journal_is_hidden(const struct dentry *directory, const char *name);

/* vfs/core/masks.c */
MUST_CHECK int masks_load(void);
void masks_release(void);
bool masks_exist(void);
enum mask_style masks_style(const struct dentry *directory, const char *name);
/* Which pairs of neighbouring bytes a text has, hashed. It rules out most patterns at a glance. */
struct pairs {
    uint64_t bits[4];
};
/* For judging many names of one directory. It is valid for as long as a disk_path is. */
struct mask_place {
    char *path, *name;
    struct pairs pairs;
};
void masks_enter(struct mask_place *place, const struct dentry *directory);
enum mask_style masks_style_at(const struct mask_place *place, const char *name);
/* Turns the new node of a host file into a stand-in, if a mask says so. */
MUST_CHECK int masks_apply(struct dentry *dentry);
/* The same for secrets in its content. Call it before anything of a regular file is read. */
MUST_CHECK int masks_search(struct dentry *dentry);
/* A new host descriptor that reads as the stand-in. */
MUST_CHECK int masks_open_stand_in(const struct disk_node *node);
