/*
 * What a path's names alone say about whether the file runs outside the sandbox.
 *
 * Names are compared as the most lenient file system would: without regard to letter case, to the
 * characters that HFS+ ignores, or to the dots and spaces that Windows strips. The rules that
 * depend on the rest of the tree are in risk.c.
 */
#pragma once

#include "sentry/host/review/files/paths.h"

enum risk_level {
    RISK_NONE,
    RISK_FLAGGED, /* shown early in diff, and applied */
    RISK_HELD,    /* applied only when --allow-risky names it */
};

struct risk {
    enum risk_level level;
    const char *reason;
};

/* What the directories on the way to a name imply for it. Zero at the top of a work tree. */
struct name_context {
    struct risk inherited;
    bool in_dependencies; /* below node_modules or the like */
    bool dispensable;     /* in a package, settings that its author published by oversight */
    const char *parent;   /* the last name, if some names are held only directly in it */
    int worktrees_steps;  /* how many names of .claude/worktrees lead here */
};

#define FOLDED_NAME_MAX 256

void classify_fold(const char *name, size_t length, char folded[FOLDED_NAME_MAX]);
/* The risk of name in a directory. Updates context to that of what is below name. */
struct risk classify_name(struct name_context *context, const char *name, size_t length);
/* The context below a path in a work tree. */
struct name_context classify_names(const char *path);
/* The risk of a path in a work tree. Anything at or below a ".git" is held. */
struct risk classify_path(const char *path);
/* The risk of a path inside a git directory that the user already has. Unknown files are held. */
struct risk classify_git_path(const char *path, bool is_directory);
/* Whether a directory of this name holds installed packages or build products. */
bool classify_is_dependency_tree(const char *name);
