/* The guest's file tree, as the other folders see it. Anything that takes a path may park. */
#pragma once

#include "file.h"

/*
 * For copies of answers. The first moves whenever a name, a permission or a caller's view may have
 * changed, and the second for contents and times. The third moves whenever an answer is given that
 * could change without either.
 */
extern uint64_t vfs_changes, vfs_content_changes, vfs_unrepeatable;

/*
 * What was learnt from the host in the present epoch is trusted. An epoch ends after this long, or
 * when something comes in from outside. No epoch is 0.
 */
#define VFS_EPOCH_NANOSECONDS (NANOSECONDS_PER_SECOND / 10)
extern uint64_t vfs_epoch;
extern int64_t vfs_epoch_end;
/* Moves whenever a name may have changed, in the sandbox or on the host. */
uint64_t vfs_generation(void);

/* A root, a working directory and a umask; tasks made with CLONE_FS share one. */
struct fs_context;

/* Builds the tree from the launch records, and returns a context at its root. */
struct fs_context *vfs_start(void);
/* Drops the caches, once no task is left. */
void vfs_stop(void);

struct fs_context *fs_context_copy(struct fs_context *context); /* NULL if memory is short */
struct fs_context *fs_context_get(struct fs_context *context);
void fs_context_put(struct fs_context *context);
mode_t fs_context_set_umask(struct fs_context *context, mode_t umask); /* returns the old one */

/* As the syscalls, for the caller. directory is a guest descriptor or AT_FDCWD. */
MUST_CHECK int vfs_open(int directory, const char *path, int flags, mode_t mode,
                        struct file **file);
MUST_CHECK int vfs_change_directory(const char *path);
/* Opens a regular file that the caller may execute. flags are execveat's. */
MUST_CHECK int vfs_open_program(int directory, const char *path, int flags, struct file **file);
/* An unnamed tmpfs file of size 0, open for reading and writing. flags are memfd_create's. */
MUST_CHECK int vfs_create_memory_file(const char *name, unsigned flags, struct file **file);
MUST_CHECK int file_truncate(struct file *file, int64_t length);

/*
 * Names for Unix sockets. key identifies the node for as long as the sandbox runs. Creating fails
 * with -EADDRINUSE if the name exists; finding, with -ECONNREFUSED if it is no socket of ours.
 */
MUST_CHECK int vfs_create_socket_node(const char *path, uint64_t *key);
MUST_CHECK int vfs_find_socket_node(const char *path, uint64_t *key);

/* The host is short of memory, so for a second the files in memory may not grow. */
void vfs_note_memory_shortage(void);
