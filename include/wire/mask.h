/*
 * Masking: which host files the guest sees only as stand-ins. Launch records:
 *
 *   mask ROOT PATTERN [STYLE [unless-tracked]]
 *                            STYLE is all (the default), credentials or private-key. With the last
 *                            word, interpose is asked before a file of an overlay is hidden.
 *   unmask ROOT PATTERN
 *   mask-values ROOT         Files at or below ROOT are searched for secrets when they are opened,
 *                            unless an unmask record decides for them. See secrets.h.
 *   mask-known FINGERPRINT   That search finds this value too.
 *
 * ROOT is a directory as the guest names it. The last record that matches a file decides, so put
 * those that must always hold at the end. Records apply to what the host supplies through "host"
 * mounts and lower layers, never to what the guest made, and never to a directory itself.
 *
 * A masked file, or symlink, appears as a regular file with the stand-in's content. In an overlay
 * the guest may change, rename or delete that; on a mount that is written through it may not.
 *
 * The functions make no host calls, so that every program can share them (target vfs_rules).
 */
#pragma once

#include "secrets.h"

enum mask_style {
    MASK_NONE,
    MASK_ALL,         /* the stand-in is empty, and the file is never opened */
    MASK_CREDENTIALS, /* the file without its credentials: .npmrc, git's config */
    MASK_PRIVATE_KEY, /* empty if the file holds a PEM private key; otherwise not masked */
    MASK_VALUES,      /* the file with placeholders for the secrets that are found in it */
    MASK_KNOWN_VALUE, /* no file has this style: the rule's pattern is a fingerprint */
};

/* A larger file is masked whole if its name has a mask, and is not searched otherwise. */
#define MASK_FILTER_BYTES_MAX MIB

/*
 * path is relative to ROOT. A pattern with no slash is matched against the last name, at any depth.
 * Any other is matched against the whole path, name by name, after dropping a leading slash. Names
 * are fnmatch patterns, in which a backslash quotes; the name "**" stands for any number of names.
 */
bool mask_pattern_matches(const char *pattern, const char *path);
/* The rest of a path that is within root; or its last name, if it is root. */
const char *mask_path_below(const char *root, const char *path);

/*
 * Rewrites "key = value" text in place, and returns its new length. Lines whose key speaks of a
 * token, a password, a key, a helper or an extra header go; so does the user part of http URLs.
 */
size_t mask_strip_credentials(char *text, size_t length);
bool mask_holds_private_key(const char *text, size_t length);
