/* What the parts of the walk share. Paths here are absolute. */
#pragma once

#include "chains.h"
#include "sentry/host/review/risk/rules.h"

/* In a word, this stands for text that is known only when it runs. */
#define UNKNOWN "\001"
/* In a word, this separates the values that a loop gives it. */
#define EITHER "\002"
#define BLANKS " \t\r\n"
#define WORD_BYTES_MAX (4 * KIB)
#define NESTING_MAX 24

struct variable {
    const char *name;
    const char *value;
    const struct variable *next;
};

/* One link of a chain: a file or a setting, and the surroundings in which it runs. */
struct step {
    struct chains *chains;
    const struct step *from; /* NULL at the start */
    const char *label;
    const char *path; /* NULL for a setting of git's */
    enum language language;
    struct strings directories; /* every one that may be the current one */
    struct strings homes;       /* where the file lies, by its name and in truth */
    struct strings modules;     /* Python's search path */
    const struct variable *variables;
    struct step *next; /* in the queue */
};

/* walk.c */
struct chains *chain_begin(struct changes *set);
void chain_finish(struct chains *chains);
const char *chain_workspace(const struct step *step);
/* A step before the first, whose commands run in that directory. */
struct step *chain_start(struct chains *chains, const char *directory);
/* A step that inherits from another. It is not queued. */
struct step *chain_step(const struct step *from, const char *path, const char *detail);
/* Whether this is the first time that the key comes up, and the walk may go on. */
bool chain_once(const struct step *step, const char *key);
/* Brackets a call that may recurse. Leave only if entering succeeded. */
bool chain_enter(const struct step *step);
void chain_leave(const struct step *step);
/* The paths, or patterns, that a word may stand for. */
struct strings chain_places(const struct step *step, const char *word);
/* What the host has for a pattern. Nothing, for a plain path. */
struct strings chain_expand(const struct step *step, const char *pattern);
void chain_add_place(struct strings *list, const char *path);
/* Holds a path or a pattern, and queues what the host has there. */
void chain_file(const struct step *step, const char *path, enum language language);
/* Only queues it. */
void chain_read(const struct step *step, const char *path, enum language language);
void chain_word(const struct step *step, const char *word, enum language language);
/* Holds each form of a Python module, given its path without a suffix. */
void chain_module(const struct step *step, const char *stem);
void chain_member(const struct step *step, const char *section, const char *name);
/* Holds the programs in the directories of a PATH, and looks there for later commands. */
void chain_search_path(const struct step *step, const char *value);
void chain_program(const struct step *step, const char *name);
/* The file's text, or NULL. */
const char *chain_load(const char *path);

const char *variable_find(const struct variable *list, const char *name);
void variable_set(const struct variable **list, const char *name, const char *value);

void follow_shell(struct step *step, const char *text);
void follow_command(struct step *step, struct strings words);
void follow_assignment(struct step *step, const char *name, const char *value);
/* The language that a program of this name interprets, or LANGUAGE_ANY. */
enum language language_of_program(const char *name);
void follow_text(struct step *step, enum language language, const char *text);
void follow_python(struct step *step, const char *text);
void follow_python_module(const struct step *step, const char *name);
void follow_javascript(struct step *step, const char *text);
void follow_javascript_module(const struct step *step, const char *path);
void follow_other_source(struct step *step, const char *text);
/* Takes each string in the source for a command. */
void follow_strings(struct step *step, const char *text);
void follow_make(struct step *step, struct strings arguments);
void follow_settings(struct step *step, const char *text);
void follow_package_manager(struct step *step, struct strings arguments);
/* name may be a pattern. */
void follow_package_script(const struct step *step, const char *name);
void follow_package_entry(const struct step *step, const char *directory);

static inline struct strings words_after(struct strings words, size_t count)
{
    return count < words.count ? (struct strings){words.items + count, words.count - count}
                               : (struct strings){0};
}
