/*
 * Judging another tool's settings from their text. Nothing that a file names is opened or run.
 *
 * Of a file's values only hosts, paths and the names of programs and variables are ever quoted.
 */
#pragma once

#include "findings.h"

#include "sentry/host/support/document.h"

struct examination {
    struct audit audit;
    const char *path; /* absolute */
};

/* A place in the file, where there may be nothing. */
struct cursor {
    const struct value *value; /* NULL if it is absent or null */
    const char *key;           /* "sandbox.network.allowedDomains" */
};

struct cursor cursor_at(struct cursor parent, const char *dotted_keys);
struct cursor cursor_child(struct cursor parent, const struct value *child);
/* "" unless it is a string, a number or a boolean. */
const char *cursor_text(struct cursor cursor);
/* Whether it is anything but absent, false or empty. */
bool cursor_is_set(struct cursor cursor);

struct cursors {
    struct cursor *items;
    size_t count;
};
/* What a list or an object holds. A lone string counts as a list of one. */
struct cursors cursor_items(struct cursor cursor);

/* NOLINTBEGIN(bugprone-macro-parentheses): this declares variables. */
#define CURSOR_FOR_EACH(item, parent) \
    for (struct cursors item##_left = cursor_items(parent); item##_left.count; \
         item##_left.count = 0) \
        for (struct cursor item; item##_left.count && (item = *item##_left.items++, true); \
             item##_left.count--)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A kind of finding. */
struct check {
    enum question question;
    enum severity severity;
    const char *id;
    const char *remedy;
};
#define CHECK(question, severity, id, remedy) \
    ((struct check){QUESTION_##question, SEVERITY_##severity, id, remedy})

PRINTF_LIKE(4, 5)
void note(struct examination *file, struct check check, struct cursor cursor, const char *format,
          ...);

/* A setting that weakens the sandbox whenever it is set. A table ends with a zeroed row. */
struct weakening {
    const char *key;
    struct check check;
    const char *text;
};
void examine_weakenings(struct examination *file, struct cursor parent,
                        const struct weakening *rows);
/* The same for each of these keys, which spaces separate. */
void examine_each(struct examination *file, struct cursor parent, const char *keys,
                  struct check check, const char *text);

/*
 * The keys of one object, with spaces between. A last ? marks a boolean, * a list and . an object.
 * Any other key is reported. A table ends with a zeroed row.
 */
struct shape {
    const char *at; /* "" for the top; a list stands for each of its items, and * for any key */
    const char *keys;
    const char *others; /* known too, but a slip in one opens nothing; or NULL */
};
void examine_keys(struct examination *file, struct cursor top, const struct shape *shapes);
/* Reports a string that is none of the choices, which spaces separate. Returns whether it did. */
bool examine_choice(struct examination *file, struct cursor cursor, enum severity severity,
                    const char *choices);

/* Whether word matches one of the fnmatch patterns, which spaces separate, in any letter case. */
bool word_is_among(const char *word, const char *patterns);
bool name_suggests_secret(const char *name);
/* For the value of a setting whose name says that it is a secret. */
void examine_secret(struct examination *file, struct cursor cursor, const char *text);
/* For an object of variables. */
void examine_variables(struct examination *file, struct cursor variables);
/* For a file that binds users only if it lies below one of these directories and is root's. */
void examine_installation(struct examination *file, const char *directories, const char *remedy);

void examine_host(struct examination *file, struct cursor cursor, const char *written);
void examine_socket(struct examination *file, struct cursor cursor, const char *written);

/* One spelling for a path. Anyone's home directory becomes PATH_HOME. A relative one stays so. */
#define PATH_HOME "/home/~"
const char *path_normal(const char *written);
/* For a normal path: the usual stores of credentials that it overlaps, as "~/.ssh, ~/.aws". */
const char *path_credentials(const char *path);
/* The usual stores that none of the normal patterns covers, or NULL. */
const char *credentials_not_among(const struct strings *patterns);
/* denied holds normal patterns that stay read-only. */
void examine_writable(struct examination *file, struct cursor cursor, const char *written,
                      const struct strings *denied);

/* What sandbox-runtime's settings share with Claude Code's "sandbox", which is built on it. */
struct runtime_paths {
    struct strings unreadable;
    struct strings unwritable;
};
#define RUNTIME_KEYS \
    "network. filesystem. credentials. ignoreViolations. enableWeakerNestedSandbox? " \
    "enableWeakerNetworkIsolation? allowAppleEvents? ripgrep. bwrapPath socatPath "
#define RUNTIME_NETWORK_KEYS \
    "allowedDomains* deniedDomains* strictAllowlist? allowUnixSockets* allowAllUnixSockets? " \
    "allowLocalBinding? allowMachLookup* httpProxyPort socksProxyPort tlsTerminate "
#define RUNTIME_FILESYSTEM_KEYS "disabled? denyRead* allowRead* allowWrite* denyWrite* "
#define RUNTIME_CREDENTIALS_KEYS "files* envVars* allowPlaintextInject? awsPairs* sigv4. "
#define RUNTIME_CREDENTIAL_KEYS \
    "path name mode extract onExtractNoMatch decode maskClaims* maskDuplicates? injectHosts*"
/* Adds to paths what the settings deny. */
void examine_runtime(struct examination *file, struct cursor sandbox, struct runtime_paths *paths);

extern const struct shape CODEX_SHAPES[];

typedef void examiner(struct examination *file, struct cursor top);
examiner examine_sandbox_runtime, examine_claude_code, examine_codex, examine_devcontainer;
