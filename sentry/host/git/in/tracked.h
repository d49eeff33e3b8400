/* Files that have a secret's name or content, and are shown because git's history has them anyway.
 */
#pragma once

#include <stdbool.h>

/* Whether the last commit has this very content at that absolute path. It may run git. */
bool git_holds(const char *path);
/*
 * The same; or the commit has the path and every secret that is found in the file, and the name is
 * an example's or no secret's.
 */
bool git_shows(const char *path);
struct git;
struct masks;
/* Whether a blob, given as in an index, has secrets that would be hidden in a file at that path. */
bool git_blob_has_secret(const struct git *git, const struct masks *masks, const char *path,
                         const char *value);
/* ".env.example" and its kin are tracked so that everyone can read them. */
bool git_names_example(const char *path);
