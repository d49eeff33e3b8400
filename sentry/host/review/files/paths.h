/* Paths within a layer: relative, with single slashes, and "" for the root. */
#pragma once

#include "buffer.h"

const char *path_child(const char *directory, const char *name);
const char *path_directory(const char *path);
/* What follows directory in path: "" for the directory itself, NULL for a path outside it. */
const char *path_below(const char *path, const char *directory);
/* Orders a directory directly before everything in it. */
int path_compare(const char *left, const char *right);

/* A name that stays within its directory: not empty, ".", "..", nor with a slash. */
bool name_is_plain(const char *name, size_t length);
bool path_is_plain(const char *path);
/* Whether word matches one of the fnmatch patterns, which spaces separate. */
bool name_matches_any(const char *word, const char *patterns);

void paths_sort(struct strings *list); /* by path_compare, dropping repeats */
bool paths_contain(const struct strings *sorted, const char *string);
