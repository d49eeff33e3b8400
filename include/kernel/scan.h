/*
 * Scans. A program that has listed a directory often goes on to stat or open its files, in the
 * listing's order or in reverse. So the names of the latest listings are remembered, as a hint of
 * what comes next and no more: each neighbour is looked up and checked as any other name is.
 */
#pragma once

#include "file_calls.h"

#define NEIGHBOURS_MAX 32

/* Counts the lookups that have ended in a directory with a scan. */
extern uint64_t scan_lookups;

/* Replaces the directory's scan. A directory with few names, or very many, gets none. */
void scan_begin(struct dentry *directory, const struct listing *listing);
void scan_end(struct dentry *directory);
/* No other scan ever has the same. 0 if the dentry has none. */
uint64_t scan_serial(const struct dentry *dentry);

struct neighbour {
    char name[NAME_MAX + 1];
    struct statx status;
    struct file *file; /* if opens were asked for */
    bool is_transient; /* a scan passes over each file once, so it should not fill the caches */
};

struct scan_request {
    int directory;
    const char *path;  /* that the caller has just used; one that ends in "." is before them all */
    int open_flags;    /* or -1 for statuses alone */
    size_t count;      /* at most NEIGHBOURS_MAX; on return, how many names were tried */
    size_t size_limit; /* files that are this large are not opened */
};

/*
 * Finds names near the path's that have not been asked for yet, and whose answers can be repeated.
 * None is a symlink, and the files are hidden ones. Returns how many. It gives up the kernel lock.
 */
size_t scan_neighbours(struct scan_request *request, struct neighbour *neighbours);
/* Puts a neighbour's file. */
void scan_put_file(struct file *file, bool is_transient);
