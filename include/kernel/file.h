/*
 * Open files and descriptor tables.
 *
 * A struct file is an open file description. Descriptors, messages in flight and mappings hold
 * references; the last file_put drops its watchers, then calls release. file_put never parks.
 */
#pragma once

#include "guest_memory.h"
#include "wait.h"

#include <sys/stat.h>

struct dentry;
struct file;
struct node;
struct text;

/* What backs an mmap of a file. */
struct mapping_source {
    int descriptor; /* the host's, valid while the file lives; -1 for zeroed memory */
    bool may_write; /* whether a shared mapping may become writable */
};

/* Any member may be NULL. All but quiet_reader, poll, queue and release may park. */
struct file_operations {
    const char *kind; /* as /proc/PID/fd shows a file with no path: "pipe", "[eventfd]" */
    bool is_sink;     /* every write succeeds, and has no effect */

    /*
     * offset is NULL for a file with no seek; otherwise it is advanced. flags is the file's status
     * flags as they apply to this call: look there, not in the file, for O_NONBLOCK and O_APPEND.
     */
    ssize_t (*read)(struct file *file, struct io *io, int64_t *offset, int flags);
    ssize_t (*write)(struct file *file, struct io *io, int64_t *offset, int flags);
    /* A host descriptor whose reads leave no trace, valid while the file lives; or an error. */
    int (*quiet_reader)(struct file *file);
    int64_t (*seek)(struct file *file, int64_t offset, int whence);

    /* The poll bits that hold now, and the queue woken when they may have changed. */
    uint32_t (*poll)(struct file *file);
    struct wait_queue *(*queue)(struct file *file);

    /* -ENOTTY for a request it does not know. */
    long (*ioctl)(struct file *file, unsigned request, guest_address argument);
    /* fcntl commands that belong to one kind of file. -EINVAL for the others. */
    long (*control)(struct file *file, int command, uint64_t argument);
    /* A descriptor that could change the file is given out only if shared_write is set. */
    int (*map)(struct file *file, bool shared_write, struct mapping_source *source);
    /* The VFS has checked the arguments, and that the file is open for writing. */
    int (*truncate)(struct file *file, int64_t length);
    int (*allocate)(struct file *file, int mode, int64_t offset, int64_t length);
    int (*sync)(struct file *file);
    /* Opens a file with no path again, through /proc: gives file its operations and object. */
    int (*reopen)(struct file *original, struct file *file);
    /* Amends what fstat shows. */
    void (*stat)(struct file *file, struct statx *status);
    /* Adds lines to /proc/PID/fdinfo, with text_printf. It does not park. */
    void (*show)(struct file *file, struct text *text);
    void (*release)(struct file *file);
};

/* Told when a file's last reference goes, after it has been unlinked from the file. */
struct file_watcher {
    struct list_link link;
    void (*closing)(struct file_watcher *watcher);
};

struct file {
    unsigned references;
    const struct file_operations *operations;
    void *object; /* the operations' own */
    int flags;    /* access mode and status flags, as F_GETFL gives them */
    int64_t offset;
    struct dentry *dentry; /* NULL for a file with no path */
    struct node *node;
    struct list watchers;
    /* Given at its first large read, and anew if node->writer_opens has moved: see delegation.h. */
    uint64_t read_map_name, read_map_writer_opens;

    /* The VFS's own. */
    struct sleep_lock offset_lock; /* of a regular file */
    struct file_owner *owner;      /* who is sent SIGIO */
    bool found_full;               /* a write has had to wait, or failed with EAGAIN */
    bool created;                  /* by the open that made this */
    bool counts_as_open;
    bool is_hidden;
    bool counts_as_writer;
    bool counts_as_program;
    bool reports_close;
};

/*
 * A file with no path. mode is what fstat shows (S_IFSOCK | 0777); the owner is the caller, or root
 * if mode has no type. Files that are one object, as a pipe's two ends are, pass the same number.
 * On failure nothing is released.
 */
MUST_CHECK int file_create_anonymous(const struct file_operations *operations, void *object,
                                     int flags, mode_t mode, uint64_t inode_number,
                                     struct file **file);
uint64_t file_next_inode_number(void);

struct file *file_get(struct file *file);
void file_put(struct file *file); /* accepts NULL */

static inline void file_put_scoped(struct file **file)
{
    file_put(*file);
}
#define SCOPED_FILE CLEANUP(file_put_scoped) struct file

/* These check the access mode. A NULL offset means the file's own position. */
MUST_CHECK ssize_t file_read(struct file *file, struct io *io, int64_t *offset);
MUST_CHECK ssize_t file_write(struct file *file, struct io *io, int64_t *offset);
/* The same with other status flags than the file's: O_NONBLOCK or O_APPEND for one call. */
MUST_CHECK ssize_t file_read_as(struct file *file, struct io *io, int64_t *offset, int flags);
MUST_CHECK ssize_t file_write_as(struct file *file, struct io *io, int64_t *offset, int flags);
bool file_is_readable(const struct file *file);
bool file_is_writable(const struct file *file);
uint32_t file_poll(struct file *file);
MUST_CHECK int file_stat(struct file *file, struct statx *status);
/* The text of its /proc/PID/fd link. Returns the length, or -ENAMETOOLONG. */
MUST_CHECK ssize_t file_describe(struct file *file, char *buffer, size_t size);

/* As F_SETOWN and F_GETOWN: a negative owner is a process group. */
MUST_CHECK int file_set_owner(struct file *file, int owner);
int file_get_owner(const struct file *file);
/* Sends SIGURG to the owner, if there is one. */
void file_signal_urgent(struct file *file);

#define DESCRIPTORS_MAX (1 << 20) /* in one table, whatever RLIMIT_NOFILE says */

struct descriptor_table;

/* Both return NULL if memory is short. */
struct descriptor_table *descriptor_table_create(void);
struct descriptor_table *descriptor_table_copy(struct descriptor_table *table);
struct descriptor_table *descriptor_table_get(struct descriptor_table *table);
void descriptor_table_put(struct descriptor_table *table);
unsigned descriptor_table_users(const struct descriptor_table *table);
void descriptor_table_close_on_exec(struct descriptor_table *table);
/* The lowest open descriptor that is at least from, or -1. */
int descriptor_table_next(const struct descriptor_table *table, int from);
/* No reference is taken. close_on_exec may be NULL. */
struct file *descriptor_table_peek(const struct descriptor_table *table, int descriptor,
                                   bool *close_on_exec);

/*
 * While a descriptor is claimed, someone else may use or close it without the table's knowledge.
 * The table ends the claim before anything looks at that descriptor.
 */
struct descriptor_claim {
    struct list_link link, table_link;
    struct descriptor_table *table; /* NULL if nothing is claimed */
    int descriptor;
    const void *holder; /* a table has the claims of one at a time */
    bool (*is_closed)(struct descriptor_claim *claim);
    /* Returns what the descriptor is now: the file, up to date; a reference to another; or NULL. */
    struct file *(*settle)(struct descriptor_claim *claim, struct file *file, bool *close_on_exec);
};

/* On an open descriptor of the caller's that has no claim. It may end others. */
void descriptor_claim_begin(struct descriptor_claim *claim, int descriptor);
void descriptor_claim_end(struct descriptor_claim *claim);
void descriptor_claims_end_closed(const struct descriptor_table *table);
void descriptor_claims_end_all(void);
/* The caller's lowest descriptor that is neither open nor claimed, or its limit. */
int descriptor_lowest_empty(void);

/* On the caller's table. descriptor_get returns a reference, or NULL if closed or O_PATH. */
struct file *descriptor_get(int descriptor);
struct file *descriptor_get_or_path(int descriptor);
/* Takes a reference of its own. Returns the lowest free descriptor, or -EMFILE. */
MUST_CHECK int descriptor_install(struct file *file, bool close_on_exec);
/* The same, at or above lowest. */
MUST_CHECK int descriptor_install_from(struct file *file, int lowest, bool close_on_exec);
/* As dup2: closes what was there. Returns descriptor, or -EBADF if it is beyond the limit. */
MUST_CHECK int descriptor_install_at(struct file *file, int descriptor, bool close_on_exec);
bool descriptor_is_available(void); /* whether descriptor_install would find room */
int descriptor_set_close_on_exec(int descriptor, bool close_on_exec);
int descriptor_close(int descriptor);
