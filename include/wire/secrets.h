/*
 * Finding secrets in a file by its content. The sentry and interpose both judge with these
 * functions, which make no host calls (target vfs_rules).
 *
 * A secret is replaced by a placeholder of its own length. So a file's status is true before it
 * has been read, and nothing is read until the guest opens it.
 */
#pragma once

#include "base.h"

/* How closely a file is searched. Each includes those before it. */
enum secret_scope {
    SCOPE_NOTHING,  /* installed packages, git's store, media and compiled files */
    SCOPE_KNOWN,    /* source, fixtures and lock files: the values of --secret */
    SCOPE_TOKENS,   /* prose and scripts: private keys, and tokens of a known shape */
    SCOPE_LITERALS, /* source that holds settings: as below, but only values in quotes */
    SCOPE_SETTINGS, /* passwords in URLs, and the values of keys such as "password" */
    SCOPE_RANDOM,   /* the name speaks of secrets: whatever looks random */
};

/* Stands for the value of a --secret, which the sentry is not told. */
struct secret_fingerprint {
    size_t length;
    uint64_t hash;
};

#define SECRET_FINGERPRINTS_MAX 64
#define SECRET_FINGERPRINT_FORMAT "%zu:%lx"
/* A shorter value of a --secret would be found by chance. */
#define SECRET_KNOWN_LENGTH_MIN 8

struct secret_search {
    enum secret_scope scope;
    size_t known_count;
    struct secret_fingerprint known[SECRET_FINGERPRINTS_MAX];
};

/* path is relative to the workspace, or to what --ro or --rw names. */
enum secret_scope secret_scope_of(const char *path);
/* The same without regard to the folders above it. */
enum secret_scope secret_scope_of_name(const char *name, bool is_at_top);
bool secret_search_is_idle(const struct secret_search *search);
void secret_search_add_known(struct secret_search *search, struct secret_fingerprint known);
/* Takes a fingerprint in its text form. */
void secret_search_add(struct secret_search *search, const char *fingerprint);
struct secret_fingerprint secret_fingerprint_of(const char *value);

enum secret_finding {
    FOUND_NOTHING,
    FOUND_LIKELY, /* shown all the same if git has it */
    FOUND_KNOWN,  /* the value of a --secret is among them */
};

/*
 * Sets the mark of each byte that is part of a secret. A NUL must
 * follow the text, and text that holds one has none. marks has length elements, all false.
 */
enum secret_finding secrets_mark(const struct secret_search *search, const char *text,
                                 size_t length, bool *marks);
/* The length of the first run of marks from *start on, which is moved to it; or 0. */
size_t secrets_next(const bool *marks, size_t length, size_t *start);
/* Puts a numbered placeholder, such as "masked2xxxx", in place of each run. */
void secrets_replace(char *text, size_t length, const bool *marks);

/* What a private key or a token at the start of this word is called, or NULL; and where it is. */
const char *secret_shape_at(const char *word, const char **start, size_t *length);
/* The same for the first in a text. */
const char *secret_shape_in(const char *text);

/* For the parts of the search. */
bool secret_is_word_letter(char letter);
/* Whether it is one of the words of a list, in any case. Each stands between two spaces. */
bool secret_list_has(const char *list, const char *word, size_t length);
/* Whether it holds one of them anywhere. */
bool secret_list_within(const char *list, const char *text, size_t length);
/* "your-key-here", and our own placeholders. */
bool secret_is_made_up(const char *value, size_t length);
