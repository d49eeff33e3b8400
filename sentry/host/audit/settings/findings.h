/*
 * What an audit found, of this sandbox or of another tool's settings.
 *
 * A finding names files, keys, hosts and variables, and never a value that could be a secret.
 */
#pragma once

#include "host/support.h"

/* In the order shown. */
enum severity {
    SEVERITY_SERIOUS, /* a wall is missing, or can be walked around: audit exits 1 */
    SEVERITY_WARNING, /* a wall is weaker than it could be */
    SEVERITY_UNKNOWN, /* what was examined cannot tell; the remedy says where to look */
    SEVERITY_OK,      /* a wall that stands, or a plain fact */
    SEVERITY_TOTAL,
};

enum question {
    QUESTION_ENFORCES, /* What enforces it? */
    QUESTION_INSIDE,   /* What is inside it? */
    QUESTION_CHANGES,  /* Who can change it? */
    QUESTION_TOTAL,
};

/* The texts are escaped when they are printed. */
struct finding {
    enum question question;
    enum severity severity;
    const char *id; /* for scripts, so never renamed: "docker-socket" */
    const char *text;
    const char *remedy; /* NULL only with SEVERITY_OK */
    const char *key;    /* the setting, or NULL */
    unsigned line;      /* in the subject, or 0 */
};

struct audit {
    const char *subject; /* a file's path, or the workspace */
    const char *kind;    /* "interpose", "claude-code" */
    struct finding *findings;
    size_t count;
};

/* The result is valid until the next call, for setting its key and line. */
PRINTF_LIKE(6, 7)
struct finding *audit_add(struct audit *audit, enum question question, enum severity severity,
                          const char *id, const char *remedy, const char *format, ...);
/* Prints to standard output, and returns the exit status: 1 if a finding is serious. */
int audits_print(const struct audit *audits, size_t count, bool json);

/* The whole of "audit FILE...". Fails if a file cannot be read or is of no known kind. */
int audit_files(const struct strings *paths, bool json);
