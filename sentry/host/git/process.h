/*
 * Running the user's git.
 *
 * A repository's settings can name programs: hooks, filters, a file system monitor, a remote to
 * fetch missing objects from. So those are switched off, and on the host a seccomp filter also
 * keeps git from starting any process or opening any socket. Use only plumbing that needs neither.
 */
#pragma once

#include "host/support.h"

struct git {
    const char *directory;    /* the git directory; if NULL, git looks for one from work_tree */
    const char *work_tree;    /* where git starts, or NULL */
    struct strings variables; /* NAME=VALUE, beyond the usual ones */
    struct strings settings;  /* keys and values by turns, over the repository's */
};

struct git_output {
    char *bytes; /* a NUL follows them */
    size_t length;
    int status;
};

struct git_call {
    const char *const *words; /* after "git", up to a NULL */
    const char *input;        /* NULL for none */
    size_t input_length;      /* 0 if it ends in a NUL */
    int input_file;           /* if positive, read in place of input */
    int output_file;          /* if positive, takes the output */
    bool one_is_an_answer;    /* status 1 means "no" or "none", and is no failure */
};

#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Before the first call: no program at or below this directory is taken for git. */
void git_distrust(const char *directory);
/* For the helper that runs as a guest, where the sandbox is the confinement. */
void git_use_inside(const char *path);
/* The real program behind the git on PATH. */
const char *git_program(void);

/* A copy with one more variable, or one more setting. */
struct git git_with_variable(const struct git *git, const char *name, const char *value);
struct git git_with_setting(const struct git *git, const char *key, const char *value);
/* One that writes objects to the first directory, and reads them from both. */
struct git git_with_objects(const struct git *git, const char *own, const char *other);
/* Needed for writing an index or refs: switches off the filters and hooks that settings define. */
MUST_CHECK int git_disable_drivers(struct git *git);

/* In double quotes, as git reads a value in its settings, or a path in a list. */
const char *git_quote(const char *text);

/* The message of a failure has git's own words. */
struct git_output *git_call(const struct git *git, const struct git_call *call);
#define GIT(git, ...) git_call(git, &(struct git_call){.words = GIT_WORDS(__VA_ARGS__)})
#define GIT_ASK(git, ...) \
    git_call(git, &(struct git_call){.words = GIT_WORDS(__VA_ARGS__), .one_is_an_answer = true})
/* Gives git the items as its input, each followed by the terminator. */
struct git_output *git_feed(const struct git *git, const struct strings *items, char terminator,
                            struct git_call call);
#define GIT_FEED(git, items, terminator, ...) \
    git_feed(git, items, terminator, (struct git_call){.words = GIT_WORDS(__VA_ARGS__)})

/* Cuts the output up in place, at each terminator. Empty items are kept. */
struct strings git_output_split(struct git_output *output, char terminator);
