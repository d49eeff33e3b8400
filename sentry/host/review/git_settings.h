/*
 * Git's configuration files, key by key.
 *
 * git reads and writes them, following no include. What the guest wrote is never copied: git writes
 * each key that is taken anew, so a value cannot smuggle a second key in.
 */
#pragma once

#include "sentry/host/review/files/paths.h"

#define GIT_SETTINGS_BYTES_MAX MIB
#define GIT_SETTINGS_ENTRIES_MAX 10000

struct git_setting {
    const char *key;   /* section[.subsection].name, with section and name in lower case */
    const char *value; /* NULL for a name on its own, which means true */
};

struct git_settings {
    const char *source;
    struct git_setting *entries;
    size_t count;
};

MUST_CHECK int git_settings_parse(struct git_settings *file, const char *bytes, size_t length);

/* The last value of key, or NULL. */
const char *git_settings_value(const struct git_settings *file, const char *key);
/* Adds the keys that are not the same in both, sorted. */
void git_settings_compare(const struct git_settings *left, const struct git_settings *right,
                          struct strings *keys);
/*
 * Whether giving key the values that it has in wanted, or removing it, can neither make git run a
 * program nor send it to another place. Unknown keys are not harmless.
 */
bool git_settings_is_harmless(const struct git_settings *current, const struct git_settings *wanted,
                              const char *key);
/* Whether the key says which hash a new repository uses, and no more. */
bool git_settings_gives_format(const struct git_settings *file, const char *key);
/* Writes current with the sorted keys as they are in wanted. All else keeps its bytes. */
MUST_CHECK int git_settings_merge(const struct git_settings *current,
                                  const struct git_settings *wanted, const struct strings *keys,
                                  struct buffer *result);
