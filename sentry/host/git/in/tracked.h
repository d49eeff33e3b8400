/* Files that have a secret's name or content, and are shown because git's history has them anyway.
 */
#pragma once

#include <stdbool.h>

/*
 * Whether the last commit has this very content at that absolute path, or has the path and the name
 * is that of an example. It runs git if the file is in a repository.
 */
bool git_holds(const char *path);
/* The same; or the name is not a secret's, and the commit has every secret that is found in it. */
bool git_shows(const char *path);
/* ".env.example" and its kin are tracked so that everyone can read them. */
bool git_names_example(const char *path);
