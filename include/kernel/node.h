/*
 * What a file system implements: nodes (files) and the dentries (names) that lead to them.
 *
 * There is one tree. A mount is a dentry whose node belongs to another file system than its
 * parent's, so a dentry alone says where a file is. A dentry holds references to its parent and to
 * its node; an open file holds both. Putting either never parks.
 *
 * The VFS has checked permissions, types and names before it calls an operation.
 */
#pragma once

#include "file.h"

#include <sys/statfs.h>
#include <time.h>

struct fs_context;
struct launch_record;
struct listing;
struct pipe;
struct scan;

struct filesystem {
    const char *type; /* as /proc/mounts names it */
    long magic;       /* as statfs gives it */
    bool read_only;
    bool no_execute;
    bool uncached; /* every walk looks its names up anew, and no miss is remembered */
    bool devices;  /* its device nodes can be opened */
    /* All may be NULL. */
    int (*sync)(struct filesystem *filesystem); /* may park */
    int (*usage)(struct filesystem *filesystem, struct statfs *usage);
    void (*release)(struct filesystem *filesystem); /* at vfs_stop, when no node is left */

    /* Set by mount_attach. */
    unsigned id;
    dev_t device;
    struct dentry *root;
    struct list_link link;
};

struct attributes {
    mode_t mode;
    uid_t uid;
    gid_t gid;
    uint32_t links;
    uint64_t number;
    dev_t device; /* that a device node stands for */
    int64_t size;
    int64_t blocks;
    struct timespec accessed, modified, changed, born;
};

enum attribute_change {
    CHANGE_MODE = 1,
    CHANGE_OWNER = 2,
    CHANGE_ACCESSED = 4,
    CHANGE_MODIFIED = 8,
    CHANGE_EXTENDED = 16, /* node->extended has been changed */
};

/* Extended attributes, packed as docs/overlay-format.md says. */
struct extended_attributes {
    char *bytes;
    size_t length;
};

struct node {
    unsigned references;
    const struct node_operations *operations;
    struct filesystem *filesystem;
    void *object; /* the operations' own */
    struct attributes attributes;

    /* The VFS's own. */
    struct extended_attributes extended;
    struct pipe *pipe;
    struct node_locks *locks;
    struct list leases;
    struct list watchers;
    uint64_t socket_key;
    unsigned opens;        /* files that were opened by a path, but for O_PATH */
    unsigned hidden_opens; /* those that the sentry holds for itself instead */
    unsigned writers;      /* files open for writing */
    unsigned programs;     /* files open to be run; the two exclude each other */
    uint64_t writer_opens; /* how often it has been opened for writing */
    bool linkable;         /* made by O_TMPFILE, and may be given its first name */
};

struct dentry {
    struct dentry *parent; /* NULL for the root, and for a file that never had a name */
    struct node *node;     /* NULL for a name that does not exist */
    char *name;

    /* The VFS's own. */
    unsigned references;
    uint32_t name_length;
    uint64_t hash;
    uint64_t epoch; /* when it was last checked against the host */
    struct dentry *next_in_bucket;
    struct list children;
    struct list_link sibling;
    struct list_link unused;
    struct file *origin; /* the file with no path that this stands for */
    struct scan *scan;   /* of a directory that was listed lately */
    bool cached;
    bool deleted;
    bool pinned;   /* holds a reference to itself for as long as it is cached */
    bool anchored; /* a mount, or a directory on the way to one: it can be neither moved nor lost */
    bool complete; /* a directory all of whose entries, but for a lower layer's, are cached */
    char first_name[];
};

/* Any member may be NULL, which gives the error that Linux gives when a file system lacks it. */
struct node_operations {
    /* Of the directory dentry->parent. Sets dentry->node; or leaves it NULL, and returns 0. */
    int (*lookup)(struct dentry *dentry);
    /* Calls listing_add for each entry but "." and "..". */
    int (*list)(struct dentry *directory, struct listing *listing);
    /* Brings node->attributes up to date. */
    int (*refresh)(struct dentry *dentry);
    /* Returns the length, with no NUL. The buffer has PATH_MAX bytes. */
    ssize_t (*read_link)(struct dentry *dentry, char *buffer);
    /* For a link that jumps to a file instead of naming one. Gives a reference. */
    int (*follow)(struct dentry *dentry, struct dentry **target);
    /* Gives a regular file its operations and object. May park. */
    int (*open)(struct file *file);
    /* Stores the changes, which the VFS then makes in node->attributes. Times may be UTIME_NOW. */
    int (*set_attributes)(struct dentry *dentry, const struct attributes *wanted, unsigned changes);
    /* A host descriptor for locks that must bind the host's programs too, or -EOPNOTSUPP. */
    int (*lockable)(struct dentry *dentry);
    /* The node's last reference has gone. The VFS frees the node. */
    void (*release)(struct node *node);

    /* The rest are for file systems that the guest can change. Those that change names may park. */

    /* Of the parent. Whether a name cached in an earlier epoch still holds. */
    bool (*revalidate)(struct dentry *dentry);
    /* Of the parent. Sets dentry->node. text is a symlink's. A deleted dentry means O_TMPFILE. */
    int (*create)(struct dentry *dentry, const struct attributes *attributes, const char *text);
    /* Of the parent. Makes a directory on the way to a mount, and writes nothing to the host. */
    int (*imagine)(struct dentry *dentry, const struct attributes *attributes);
    /* The VFS changes the dentries afterwards. flags may hold RENAME_EXCHANGE. */
    int (*link)(struct dentry *from, struct dentry *to);
    int (*remove)(struct dentry *dentry);
    int (*rename)(struct dentry *from, struct dentry *to, unsigned flags);
    int (*sync_directory)(struct dentry *directory);
    /* An inotify watch begins or ends. For passing on what the host does to the file. */
    void (*watch)(struct dentry *dentry);
    void (*unwatch)(struct node *node);
    /* Its watchers are about to hear of something that the guest did. name may be NULL. */
    void (*notified)(struct node *node, uint32_t events, const char *name);
};

/*
 * A node owned by root, with one link, a new number and the present time; NULL if memory is short.
 * A file system that needs more room puts the node first in its own struct and passes its size.
 */
struct node *node_create(struct filesystem *filesystem, const struct node_operations *operations,
                         mode_t mode, size_t size);
struct node *node_get(struct node *node);
void node_put(struct node *node); /* accepts NULL */
/* As set_attributes, for nodes that live in memory alone. */
int node_accept_attributes(struct dentry *dentry, const struct attributes *wanted,
                           unsigned changes);

struct dentry *dentry_get(struct dentry *dentry);
void dentry_put(struct dentry *dentry); /* accepts NULL */

static inline void dentry_put_scoped(struct dentry **dentry)
{
    dentry_put(*dentry);
}
#define SCOPED_DENTRY CLEANUP(dentry_put_scoped) struct dentry

/* A reference to what a link to this open file leads to; NULL if memory is short. */
struct dentry *dentry_for_file(struct file *file);
/* The text of a /proc link to it, with a NUL. Returns the length, or -ENAMETOOLONG. */
MUST_CHECK ssize_t dentry_describe(struct dentry *dentry, char *buffer, size_t size);
/* No reference is taken. */
struct dentry *fs_context_root(const struct fs_context *context);
struct dentry *fs_context_directory(const struct fs_context *context);
mode_t fs_context_umask(const struct fs_context *context);

/* type is DT_*. A failure is remembered, and reported by the VFS. */
void listing_add(struct listing *listing, const char *name, uint64_t number, unsigned char type);

/* A file whose text is made when it is read from the start. */
struct text;
PRINTF_LIKE(2, 3) void text_printf(struct text *text, const char *format, ...);
void text_append(struct text *text, const void *bytes, size_t length);

struct generator {
    int (*generate)(struct node *node, struct text *text);
    /* Takes one write, of at most a page, with a NUL after it. May be NULL. */
    int (*store)(struct node *node, const char *bytes, size_t length);
};
/* For use in a node's open. */
MUST_CHECK int generated_open(struct file *file, const struct generator *generator);

/* Mounting. All of it happens inside vfs_start, with no caller; a failure is fatal. */
struct mount_kind {
    const char *name; /* the KIND of a "mount" record */
    /* Calls mount_attach(point, ...). */
    int (*mount)(struct dentry *point, const struct launch_record *record);
    struct list_link link;
};
/* Before vfs_start. The kinds host, overlay, tmpfs, file and symlink are built in. */
void mount_register_kind(struct mount_kind *kind);
/* An empty mount point that covers the name; no reference is given. */
struct dentry *mount_point(struct dentry *directory, const char *name);
/* Takes over the reference to the node, which is NULL if there was no memory for it. */
MUST_CHECK int mount_attach(struct dentry *point, struct node *root_node);
/* The mounted file systems, parents first, linked by their link. */
const struct list *mount_list(void);

MUST_CHECK int tmpfs_mount(struct dentry *point, mode_t mode);
/* Adds a node owned by root: a device, a directory, or a symlink with this text. */
MUST_CHECK int tmpfs_add(struct dentry *directory, const char *name, mode_t mode, dev_t device,
                         const char *text);
