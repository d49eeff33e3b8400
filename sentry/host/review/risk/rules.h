/*
 * Every list of names that decides what is held or flagged, as data. Lists are fnmatch patterns
 * with spaces between them. docs/review.md has examples of each for users; keep the two alike.
 */
#pragma once

#include "classify.h"

/* Each table ends in a row of zeros. */

/* Names are folded. A rule for a directory covers all that is in it. */
struct rule {
    enum risk_level level;
    const char *reason;
    const char *names;
    const char *parent; /* only directly in a directory of this name, or NULL */
};

extern const struct rule RULES[]; /* the held ones first */
/* Held, but not in installed packages, which often ship them and where no tool looks for them. */
extern const struct rule PROJECT_RULES[];

/* Files of settings in which only some keys name a program. */
struct keyed_file {
    const char *names;
    const char *keys; /* in lower case, and without dashes and underscores */
    const char *reason;
};

extern const struct keyed_file KEYED_FILES[];
/* The members of a package.json from which a hook manager takes commands. */
extern const char MANIFEST_HOOK_KEYS[];
/* The members of JSON, TOML and YAML settings whose values are commands. */
extern const char COMMAND_KEYS[];
extern const char GIT_COMMAND_KEYS[];
/* Source files, which diff shows as text whatever bytes they hold. */
extern const char SCRIPT_NAMES[];

enum language {
    LANGUAGE_ANY, /* as its #! line or its name says */
    LANGUAGE_DATA,
    LANGUAGE_SHELL,
    LANGUAGE_PYTHON,
    LANGUAGE_JAVASCRIPT,
    LANGUAGE_OTHER,    /* Ruby, Perl and the like */
    LANGUAGE_SETTINGS, /* commands under COMMAND_KEYS */
    LANGUAGE_COMMANDS, /* settings in which every value is a command */
    LANGUAGE_MANIFEST, /* commands under MANIFEST_HOOK_KEYS */
    LANGUAGE_KEYED,    /* one of KEYED_FILES */
};

/* Where chains start: files that are obeyed unasked, in any directory of the workspace. */
struct start {
    const char *names; /* the first name of each has no wildcard */
    enum language language;
};

extern const struct start STARTS[];
/* Agents' settings below the home directory, whose commands run in the workspace. */
extern const char HOME_STARTS[];

/* What a program loads from its directory without being told to. */
struct tool {
    const char *names;
    const char *files;
    enum language language;
};

extern const struct tool TOOLS[];
