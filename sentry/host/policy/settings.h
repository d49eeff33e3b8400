/*
 * What the user, the administrator and the repository asked for. Every value remembers where it
 * came from, and has been checked against its option's kind: paths are absolute, numbers parse.
 */
#pragma once

#include "host/support.h"

enum option_id {
#define OPTION(id, ...) OPTION_##id,
#include "options.inc"
#undef OPTION
    OPTION_TOTAL,
};

/* The plural kinds may be repeated. Of the others the last value counts. */
enum option_kind {
    KIND_FLAG,
    KIND_TEXT,
    KIND_TEXTS,
    KIND_PATH,
    KIND_PATHS,
    KIND_COUNT,
    KIND_SIZE,    /* in bytes */
    KIND_SECONDS, /* in milliseconds */
};

/* A command names the groups of options that it takes. */
enum option_group {
    FOR_ALL = 1 << 0,
    FOR_OVERLAY = 1 << 1,
    FOR_SANDBOX = 1 << 2,
    FOR_POLICY = 1 << 3,
    FOR_REPORT = 1 << 4,
    FOR_DIFF = 1 << 5,
    FOR_APPLY = 1 << 6,
    FOR_TRUST = 1 << 7,
    FOR_TRACE = 1 << 8,
    FOR_SURFACE = 1 << 9,
    FOR_UNDO = 1 << 10,
    FOR_REVIEW = 1 << 11,
    FOR_RUNNING = FOR_OVERLAY | FOR_SANDBOX | FOR_POLICY,
};

struct option_row {
    const char *name;
    char letter;
    enum option_kind kind;
    const char *argument;
    unsigned groups;
    const char *help;
};
extern const struct option_row option_rows[OPTION_TOTAL];

#define SETTINGS_DIAGNOSTICS \
    "no-patching no-shortcuts no-namespaces no-landlock slot-copies statistics"

enum layer {
    LAYER_ADMINISTRATOR,
    LAYER_REPOSITORY,
    LAYER_UNTRUSTED, /* a repository's value that may only lower a default */
    LAYER_PROFILE,
    LAYER_USER,
    LAYER_COMMAND_LINE,
};

struct origin {
    enum layer layer;
    const char *file; /* NULL on the command line */
    unsigned line;
};

struct setting {
    const char *text;
    uint64_t number;
    struct origin origin;
    struct setting *next;
};

struct settings {
    struct setting *values[OPTION_TOTAL]; /* each in the order given */
    struct strings operands;
    /* The administrator's "allow": nothing beyond it may be reached. Present but empty denies all.
     */
    bool has_ceiling;
    struct setting *ceiling;
    struct setting *locks[OPTION_TOTAL]; /* where the administrator forbids the option */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): this declares a variable. */
#define SETTINGS_FOR_EACH(setting_, settings, option) \
    for (const struct setting *setting_ = (settings)->values[option]; setting_; \
         setting_ = setting_->next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Checks the value, and fails with the origin if it is wrong. */
void settings_add(struct settings *settings, enum option_id option, const char *text,
                  struct origin origin);
void settings_append(struct setting **list, const struct setting *setting);

const struct setting *settings_last(const struct settings *settings, enum option_id option);
bool settings_has(const struct settings *settings, enum option_id option);
const char *settings_text(const struct settings *settings, enum option_id option,
                          const char *otherwise);
uint64_t settings_number(const struct settings *settings, enum option_id option); /* or 0 */
struct strings settings_texts(const struct settings *settings, enum option_id option);

/* "/etc/interpose/policy.json:4", or "the command line". */
const char *origin_text(struct origin origin);
/* For the start of a message: "--ro /data", or "policy.json:4: ro /data". */
const char *setting_label(enum option_id option, const struct setting *setting);

/* OPTION_TOTAL if those groups have no such option. */
enum option_id option_named(const char *name, unsigned groups);
/* "; did you mean --name?" with that prefix before the name, or "". */
const char *option_hint(const char *name, unsigned groups, const char *prefix);
bool option_repeats(enum option_id option);
