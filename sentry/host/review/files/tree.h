/*
 * Access to a directory tree that someone hostile shaped.
 *
 * Paths are walked a component at a time, by descriptor. No symlink and no ".." is followed, and
 * nothing but a regular file or a directory is opened, so a path can neither leave the tree nor
 * block. Its length is not limited. Functions return -1 and set errno.
 */
#pragma once

#include "paths.h"

#include <sys/stat.h>

struct tree {
    int root;
    int current; /* the directory last asked for: neighbours are visited together */
    char *current_path;
};

struct tree_listing {
    struct listed {
        const char *name;
        mode_t type;
    } * items;
    size_t count;
};

void close_if_open(const int *descriptor);
#define CLOSED CLEANUP(close_if_open)

/* Takes over root, which may be -1 for a tree with nothing in it. */
void tree_start(struct tree *tree, int root);
void tree_close(struct tree *tree);
/* Closes all but the root. Needed once a directory has moved. */
void tree_forget(struct tree *tree);

/* These two lend an O_PATH descriptor until the next call on the tree. */
int tree_directory(struct tree *tree, const char *path);
int tree_parent(struct tree *tree, const char *path);

/* Succeeds with a zeroed status if there is no such file. */
int tree_stat(struct tree *tree, const char *path, struct statx *status);
/* The file's S_IFMT bits, or 0 if they cannot be had. */
mode_t tree_type(struct tree *tree, const char *path);
int tree_open_file(struct tree *tree, const char *path);
/* Appends a file's bytes or a symlink's text. More than limit bytes is EFBIG. */
int tree_read(struct tree *tree, const char *path, size_t limit, struct buffer *content);
/* Adds the entries of a directory, in no order. One that is missing has none. */
int tree_list(struct tree *tree, const char *path, struct tree_listing *listing);
void tree_listing_add(struct tree_listing *listing, const char *name, mode_t type);

/* chmod that does not follow a symlink. */
int entry_set_mode(int parent, const char *name, mode_t mode);
/* Keeps some of a directory's mode and adds more. Anything else at the path needs nothing. */
int tree_set_directory_mode(struct tree *tree, const char *path, mode_t keep, mode_t add);
/* The disk that all below the path takes. A file with several names counts in part at each. */
uint64_t tree_disk_use(const char *path);
bool error_is_full_disk(int error);

int file_read_all(int descriptor, size_t limit, struct buffer *content);
int file_write_all(int descriptor, const void *bytes, size_t length);
/* Replaces a private file in one step, durably. */
int file_store(int directory, const char *name, const void *bytes, size_t length);
/* Copies into an empty file, keeping holes. */
int file_copy(int from, int to);
/* 1 if the two have the same bytes, 0 if not. Holes that they share are not read. */
int file_equal(int left, int right);
