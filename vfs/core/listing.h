/* A snapshot of a directory's entries. */
#pragma once

#include "dentry.h"

struct listing_entry {
    uint64_t number;
    uint32_t name_offset;
    unsigned char name_length;
    unsigned char type;
};

/* A zeroed listing is empty. */
struct listing {
    struct listing_entry *entries;
    size_t count;
    size_t entry_bytes;
    char *names;
    size_t names_length;
    size_t name_bytes;
    bool may_repeat; /* set by whoever adds from two sources; the first to add a name wins */
    bool may_unlock; /* reading may give up the kernel lock, and then fail with -EAGAIN */
    uint64_t taken_ahead_at; /* vfs_generation() then, if it was made before it was asked for */
    int error;
};

/* Adds what the directory holds, mounts included, but not "." or "..". */
MUST_CHECK int listing_read(struct listing *listing, struct dentry *directory);
void listing_release(struct listing *listing);
void listing_add_dentry(struct listing *listing, const char *name, const struct dentry *dentry);

static inline const char *listing_name(const struct listing *listing, size_t index)
{
    return listing->names + listing->entries[index].name_offset;
}

/* 0, -ENOTEMPTY, or why it could not be read. */
MUST_CHECK int directory_check_empty(struct dentry *directory);

/*
 * Calls visit on top and on all below it, parents first and without recursion. visit returns 1 to
 * go into a directory, 0 to go on, or an error to stop. It may park, under the tree lock.
 */
typedef int directory_visitor(struct dentry *dentry, void *context);
MUST_CHECK int directory_visit(struct dentry *top, directory_visitor *visit, void *context);

extern const struct file_operations directory_file_operations;
