/*
 * Parsing JSON and TOML, which happens in a confined process, interpose-parse. Each text gets a
 * process of its own, unless they are asked to share one.
 */
#pragma once

#include "host/value.h"

/* The tree, whose root is an object. The message has the path, and the line if there is one. */
const struct value *document_parse(enum parse_format format, const char *text, const char *path);

struct manifest_changes {
    bool scripts; /* also if the new version is not JSON */
    bool hooks;   /* the settings of a manager of git hooks */
};

/* Compares two versions of a package.json, each of at most MANIFEST_BYTES_MAX. */
MUST_CHECK int document_compare_manifests(const char *before, const char *after, const char *path,
                                          struct manifest_changes *changes);

/* The user's home directory in the text of an /etc/passwd, or "" if it has none. */
const char *document_find_home(const char *text, uid_t user, const char *path);

/*
 * Between these two, one process serves every text, and starts with the first. A text that took it
 * over could forge the trees of those that follow, so none may follow one that is trusted less.
 */
void documents_begin(void);
void documents_end(void);

/* Checks and reads a reply, which may be any bytes. The tree points into them. */
const struct value *document_decode(const char *reply, size_t length, const char *path);
