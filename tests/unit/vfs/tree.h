/*
 * An ordinary user in a tmpfs of its own, with a second one at /mnt. The calls here return what
 * the syscalls would. After each test, nothing may be left alive.
 */
#pragma once

#include "kernel/file_calls.h"
#include "kernel/node.h"
#include "kernel/vfs.h"
#include "tests/fuzz/lone_task.h"
#include "tests/unit/unit.h"

#include <linux/capability.h>

#define ME 1000
#define OTHER 2000
#define CAPABILITY(number) (1UL << (number))

static struct credentials me;

/* A program may define more before it includes this. */
#ifndef MORE_RECORDS
#define MORE_RECORDS
#endif

static inline void become(uid_t id, uint64_t capabilities)
{
    me = (struct credentials){.uid = id, .fsuid = id, .gid = id, .fsgid = id};
    me.effective = capabilities;
}

static inline void tree_start(void)
{
    static struct launch_record records[] = {
        {"mount", 3, {"/", "tmpfs", "777"}}, {"mount", 3, {"/mnt", "tmpfs", "777"}}, MORE_RECORDS};
    launch_records = (struct launch_set){records, ARRAY_SIZE(records)};
    become(ME, 0);
    task.credentials = &me;
    task.descriptors = descriptor_table_create();
    task.fs = vfs_start();
    fs_context_set_umask(task.fs, 0);
}

static inline void tree_stop(void)
{
    descriptor_table_put(task.descriptors);
    fs_context_put(task.fs);
    vfs_stop();
    ck_assert_int_eq(task.live_objects, 0);
}

/* Takes over the reference. */
static inline int install(struct file *file)
{
    int descriptor = descriptor_install(file, false);
    file_put(file);
    return descriptor;
}

static inline struct file *file_at(int descriptor)
{
    struct file *file = descriptor_table_peek(task.descriptors, descriptor, NULL);
    ck_assert_ptr_nonnull(file);
    return file;
}

static inline int open_path(const char *path, int flags)
{
    struct file *file;
    int error = vfs_open(AT_FDCWD, path, flags, 0644, &file);
    return error ? error : install(file);
}

static inline void make(const char *path, mode_t mode)
{
    ck_assert_int_eq(vfs_create(AT_FDCWD, path, mode, 0, NULL), 0);
}

static inline void make_file(const char *path)
{
    make(path, S_IFREG | 0644);
}

static inline void make_directory(const char *path)
{
    make(path, S_IFDIR | 0755);
}

static inline void make_symlink(const char *path, const char *text)
{
    ck_assert_int_eq(vfs_create(AT_FDCWD, path, S_IFLNK | 0777, 0, text), 0);
}

static inline struct statx status_of(const char *path)
{
    SCOPED_DENTRY *dentry = NULL;
    struct statx status;
    ck_assert_int_eq(vfs_find(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, &dentry), 0);
    ck_assert_int_eq(dentry_stat(dentry, &status), 0);
    return status;
}

static inline ssize_t write_bytes(int descriptor, const void *bytes, size_t length)
{
    struct io io;
    io_from_local(&io, (void *)bytes, length);
    return file_write(file_at(descriptor), &io, NULL);
}

static inline ssize_t read_bytes(int descriptor, void *bytes, size_t length)
{
    struct io io;
    io_from_local(&io, bytes, length);
    return file_read(file_at(descriptor), &io, NULL);
}

/* One read, or the name of its error. */
static inline const char *read_text(int descriptor)
{
    static char text[8192];
    ssize_t length = read_bytes(descriptor, text, sizeof(text) - 1);
    text[MAX(length, 0)] = '\0';
    return length < 0 ? strerrorname_np(-length) : text;
}
