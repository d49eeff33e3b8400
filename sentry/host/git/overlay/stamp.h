/* Telling that files have not changed, from their status alone. */
#pragma once

#include "host/support.h"

#include <sys/stat.h>

/* Start with a zeroed one. */
struct stamp {
    uint64_t hash;
    bool is_recent; /* a further change within the same tick of the clock might not show */
};

void stamp_add_text(struct stamp *stamp, const char *text);
/* A status with no mode stands for a missing file. */
void stamp_add_status(struct stamp *stamp, const char *path, const struct statx *status);
void stamp_add_file(struct stamp *stamp, const char *path);
/* The directory and those below it; with files, the other entries too. */
void stamp_add_tree(struct stamp *stamp, const char *path, bool files);
/* For storing. That of a recent stamp equals no other. */
const char *stamp_text(const struct stamp *stamp);
/* Whether the file holds this text. */
bool stamp_is_stored(const char *path, const char *text);
