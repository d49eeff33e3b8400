/* Paths and the patterns that match them, in which '*' stands for any run of characters. */
#pragma once

#include "wire/proxy_rules.h"

/* Returns the byte that the three characters at text escape, or -1. */
int path_unescape(const char *text, size_t length);

/* A '*' in path is matched only by one in pattern, so path may itself be a pattern. */
bool path_matches(const char *pattern, const char *path, bool fold_case);

/*
 * Whether any server might take the path for one that the pattern matches: some decode twice, merge
 * slashes, or ignore case, ";parameters" and a final slash. Deny rules match this way.
 */
bool path_may_match(const char *pattern, const char *path);
