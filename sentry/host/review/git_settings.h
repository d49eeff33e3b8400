/*
 * Git's configuration files, key by key.
 *
 * libgit2 cannot parse one without also opening the files that it includes, so this is a reader of
 * its own. What the guest wrote is never copied: each key that is taken is written anew, quoted, so
 * a difference between this reader and git's cannot smuggle a second key in.
 */
#pragma once

#include "sentry/host/review/files/paths.h"

#define GIT_SETTINGS_BYTES_MAX MIB
#define GIT_SETTINGS_ENTRIES_MAX 10000

struct git_setting {
    const char *key;   /* section[.subsection].name, with section and name in lower case */
    const char *value; /* NULL for a name on its own, which means true */
    size_t start, end; /* its bytes in the file */
};

struct git_settings {
    const char *source;
    struct git_setting *entries;
    size_t count;
};

/* Returns 0, or the number of the first line that is wrong. */
size_t git_settings_parse(struct git_settings *file, const char *bytes, size_t length);

/* The last value of key, or NULL. */
const char *git_settings_value(const struct git_settings *file, const char *key);
/* Whether key has the same values, in the same order, in both. */
bool git_settings_same(const struct git_settings *left, const struct git_settings *right,
                       const char *key);
/* Adds the keys that are not the same in both, sorted. */
void git_settings_compare(const struct git_settings *left, const struct git_settings *right,
                          struct strings *keys);
/*
 * Whether giving key the values that it has in wanted, or removing it, can neither make git run a
 * program nor send it to another place. Unknown keys are not harmless.
 */
bool git_settings_is_harmless(const struct git_settings *current, const struct git_settings *wanted,
                              const char *key);
/* Writes current with the sorted keys as they are in wanted. All else keeps its bytes. */
void git_settings_merge(const struct git_settings *current, const struct git_settings *wanted,
                        const struct strings *keys, struct buffer *result);
