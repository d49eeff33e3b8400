/*
 * What the file syscalls need of vfs/, beyond vfs.h. All of it acts for the caller, with Linux's
 * checks and errors, and may park. A directory is a guest descriptor or AT_FDCWD.
 */
#pragma once

#include "node.h"
#include "vfs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>

/* The kernel's values; libc's headers have 0 for the first, and add O_DIRECTORY to the second. */
#define OPEN_LARGE_FILE 0100000
#define OPEN_TEMPORARY 020000000
#define OPEN_FLAGS_KNOWN \
    (O_ACCMODE | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC | \
     O_ASYNC | O_DIRECT | OPEN_LARGE_FILE | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_CLOEXEC | \
     O_PATH | OPEN_TEMPORARY)
#define OPEN_FLAGS_WITH_PATH (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* flags may hold AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH. Gives a reference. Never parks. */
MUST_CHECK int vfs_find(int directory, const char *path, int flags, struct dentry **dentry);
/* Host calls made ahead of a lookup or an open. Set parent to NULL, and end it afterwards. */
struct early_lookup {
    struct dentry *parent;
    char name[NAME_MAX + 1];
    struct statx status;
    int descriptor;
    bool found;
};
/* For an open that only reads. */
void early_lookup_begin(struct early_lookup *early, int directory, const char *path);
void early_lookup_end(struct early_lookup *early);

/* Whether nobody could tell when the file is opened, read or closed. */
bool dentry_is_unobserved(const struct dentry *dentry);
/*
 * Opens a regular file for reading, if it is unobserved. Until it is revealed it counts for no
 * lease and its close reaches no watch. It does not park.
 */
MUST_CHECK int vfs_open_hidden(struct dentry *dentry, int flags, struct file **file);
void file_reveal(struct file *file);
/* As openat2. */
MUST_CHECK int vfs_open_how(int directory, const char *path, const struct open_how *how,
                            struct file **file);

/* mode includes the type. text is a symlink's. */
MUST_CHECK int vfs_create(int directory, const char *path, mode_t mode, dev_t device,
                          const char *text);
MUST_CHECK int vfs_link(struct dentry *from, int directory, const char *path);
MUST_CHECK int vfs_remove(int directory, const char *path, bool is_directory);
MUST_CHECK int vfs_rename(int from_directory, const char *from_path, int to_directory,
                          const char *to_path, unsigned flags);

MUST_CHECK int dentry_stat(struct dentry *dentry, struct statx *status);
MUST_CHECK int vfs_statfs(struct dentry *dentry, struct statfs *usage);
/* mode is of R_OK, W_OK and X_OK. flags are faccessat2's. */
MUST_CHECK int vfs_access(int directory, const char *path, int mode, int flags);
/* The buffer has PATH_MAX bytes, and gets no NUL. */
MUST_CHECK ssize_t vfs_read_link(struct dentry *dentry, char *buffer);
MUST_CHECK int vfs_set_mode(struct dentry *dentry, mode_t mode);
MUST_CHECK int vfs_set_owner(struct dentry *dentry, uid_t uid, gid_t gid);
/* The times are valid, and may be UTIME_NOW or UTIME_OMIT. */
MUST_CHECK int vfs_set_times(struct dentry *dentry, const struct timespec times[2]);
MUST_CHECK int vfs_truncate(struct dentry *dentry, int64_t length);

MUST_CHECK int vfs_enter_directory(struct dentry *dentry);
MUST_CHECK int vfs_change_root(struct dentry *dentry);
/* Returns the length with its NUL. The buffer has PATH_MAX bytes. */
MUST_CHECK ssize_t vfs_working_directory(char *buffer);

/* Fills io with struct linux_dirent64, or with the older struct linux_dirent. */
MUST_CHECK ssize_t file_read_directory(struct file *file, struct io *io, bool old_layout);
/* Takes the snapshot that a new directory's first read would. It gives up the kernel lock. */
bool file_list_ahead(struct file *file);
/* All that reading it would give, if that fits, and the offset then. Returns the length, or 0. */
size_t file_show_listing(const struct file *file, void *buffer, size_t size, uint64_t *end);
bool file_is_at_end_of_directory(const struct file *file);
MUST_CHECK int64_t file_seek(struct file *file, int64_t offset, int whence);
MUST_CHECK int file_allocate(struct file *file, int mode, int64_t offset, int64_t length);
MUST_CHECK int file_sync(struct file *file);
/* Flushes what the guest wrote to one file system; to all, if it is NULL. */
MUST_CHECK int vfs_sync(struct filesystem *filesystem);

#define LEASE_BREAK_SECONDS 45 /* for which an open waits for a lease to be given up */

/* The commands of fcntl. descriptor is the one through which the caller named the file. */
MUST_CHECK int file_set_flags(struct file *file, int descriptor, int flags);
MUST_CHECK int file_set_typed_owner(struct file *file, struct f_owner_ex target);
struct f_owner_ex file_get_typed_owner(const struct file *file);
MUST_CHECK int file_set_signal(struct file *file, int signal);
int file_get_signal(const struct file *file);
MUST_CHECK int file_set_lease(struct file *file, int descriptor, int type);
int file_get_lease(const struct file *file);
MUST_CHECK int file_watch_directory(struct file *file, int descriptor, uint32_t wanted);
/* of_file chooses an open-file-description lock. */
MUST_CHECK int file_set_range_lock(struct file *file, int descriptor, const struct flock *request,
                                   bool of_file, bool may_wait);
MUST_CHECK int file_test_range_lock(struct file *file, struct flock *request, bool of_file);
/* As flock, but type is F_RDLCK, F_WRLCK or F_UNLCK. */
MUST_CHECK int file_set_whole_lock(struct file *file, int type, bool may_wait);

/* Returns the length. The value stays valid until the caller parks. */
MUST_CHECK ssize_t vfs_get_extended(struct dentry *dentry, const char *name, const void **value);
/* With no value it removes the attribute. flags are setxattr's. */
MUST_CHECK int vfs_set_extended(struct dentry *dentry, const char *name, const void *value,
                                size_t size, int flags);
/* names has room for the node's extended.length. Returns how much of it was used. */
size_t vfs_list_extended(struct dentry *dentry, char *names);

#define INOTIFY_INSTANCES_MAX 1024 /* in the sandbox */
#define INOTIFY_WATCHES_MAX 524288 /* likewise */
#define INOTIFY_EVENTS_MAX 16384   /* in one instance */

MUST_CHECK int inotify_create_file(int flags, struct file **file);
bool file_is_inotify(const struct file *file);
/* Returns the watch's number. */
MUST_CHECK int inotify_watch(struct file *file, struct dentry *dentry, uint32_t mask);
MUST_CHECK int inotify_unwatch(struct file *file, int number);
