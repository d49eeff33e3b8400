/* Files that are held for what they say, since most edits to a file of that name are harmless. */
#pragma once

#include "chains/chains.h"

#define CONTENT_BYTES_MAX (16 * MIB)
#define CONTENT_UNREAD_REASON "it can name programs, and is a symlink or cannot be read"

/* Whether content_danger could find any at this path. */
bool content_matters(const char *path);
/* Why going from before to after must be held, or NULL. A file that is not there is empty. */
const char *content_danger(const struct chains *chains, const char *path,
                           const struct buffer *before, const struct buffer *after);
const char *content_danger_of_change(struct changes *set, const struct change *change,
                                     const struct chains *chains);

/* The settings in one of KEYED_FILES that name programs, each from its key to its value's end. */
struct strings content_keyed_settings(const char *path, const char *text);
/* Whether a package.json could have commands under MANIFEST_HOOK_KEYS. It spares the parser. */
bool content_mentions_hooks(const char *text);
