/* Files that have a secret's name, and are shown because git's history has them anyway. */
#pragma once

#include <stdbool.h>

/*
 * Whether the last commit has this very content at that absolute path, or has the path and the name
 * is that of an example. It runs git if the file is in a repository.
 */
bool git_shows(const char *path);
/* ".env.example" and its kin are tracked so that everyone can read them. */
bool git_names_example(const char *path);
