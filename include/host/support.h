/*
 * Helpers for the programs that run outside the sandbox with the user's rights.
 *
 * These programs are short-lived. What a function here returns stays valid until exit and is never
 * freed, and running out of memory ends the program.
 */
#pragma once

#include "base.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/types.h>

enum exit_status {
    EXIT_TIMED_OUT = 124,
    EXIT_REFUSED = 125,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
};

/*
 * A function that can fail returns -1, or NULL, and leaves a message that names the cause. These
 * two record it, keep errno, and return -1. The second words it "cannot ACTION PATH: ERRNO'S TEXT".
 */
PRINTF_LIKE(1, 2) int error_set(const char *format, ...);
int error_set_errno(const char *action, const char *path);
const char *error_message(void);

/*
 * Print "interpose: ..." as one line on standard error. The whole line is escaped, so arguments may
 * come from a guest; %m works. Name the cause and the remedy. fail exits with EXIT_REFUSED.
 */
PRINTF_LIKE(1, 2) _Noreturn void fail(const char *format, ...);
PRINTF_LIKE(1, 2) void notice(const char *format, ...);
/* From now on they go to this function instead, unescaped. It must exit if fatal is set. */
void messages_divert(void (*function)(const char *message, bool fatal));
/* Whether to colour what goes to this descriptor: a terminal, and NO_COLOR is not set. */
bool colour_wanted(int descriptor);

/* Zeroed. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);
/* Returns items, or a larger copy, with room for one more after count. Start with NULL and 0. */
__attribute__((returns_nonnull)) void *grow(void *items, size_t count, size_t size);

/* Frees all that was allocated, for a fuzzer between two inputs. */
void allocations_release(void);

/* items is NULL while the list is empty, and ends in NULL afterwards. */
struct strings {
    const char **items;
    size_t count;
};
void strings_add(struct strings *list, const char *text);
bool strings_contain(const struct strings *list, const char *text);
/* In place, by bytes. Returns the list. */
struct strings strings_sort(struct strings list);
/* Leaves out empty pieces. */
struct strings strings_split(const char *text, char separator);
char *strings_join(const struct strings *list, const char *separator);

PRINTF_LIKE(1, 2) __attribute__((returns_nonnull)) char *text_format(const char *format, ...);
PRINTF_LIKE(1, 0) char *text_format_list(const char *format, va_list arguments);
__attribute__((returns_nonnull)) char *text_copy(const char *text, size_t length);
/* What follows the prefix, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
bool text_equal(const char *one, const char *other);
/* Without the white space at either end. */
char *text_trim(const char *text);
/* The length of the UTF-8 character at text, or 0 if there is none. */
size_t text_decode(const char *text, uint32_t *character);
/* Controls, direction overrides and bytes that are not UTF-8 become \n, \t or \xNN. */
const char *text_escape(const char *text);
/* One word for a shell, quoted only if it must be. */
const char *text_quote(const char *text);
/* A JSON string with its quotes. Bytes that are not UTF-8 become U+FFFD. */
const char *text_json(const char *text);
/* For naming files. Anyone can make two texts collide. */
uint64_t text_hash(const char *text);
/* "1.5 MiB" */
const char *text_size(uint64_t bytes);
/* The candidate that text is probably a slip for, or NULL. */
const char *text_suggest(const char *text, const struct strings *candidates);

/* The caller's home directory without symlinks, or NULL if there is none. */
const char *path_home(void);
/* $variable if that is absolute, or else the fallback below the home directory; may be NULL. */
const char *path_base_directory(const char *variable, const char *fallback);
/* Expands ~, starts a relative path at base (NULL: here), and drops ".", ".." and extra slashes. */
const char *path_absolute(const char *path, const char *base);
/* Without symlinks; NULL with errno set if it does not exist. */
const char *path_real(const char *path);
const char *path_join(const char *directory, const char *name);
const char *path_parent(const char *path);
const char *path_name(const char *path);
/* Whether path is the directory or lies below it, going by the text of two absolute paths. */
bool path_is_within(const char *path, const char *directory);
bool path_is_directory(const char *path);
/* One of our own programs: "interpose-sentry" in ../libexec/interpose. Fails if it is missing. */
const char *path_of_program(const char *name);

/*
 * The content of a regular file, with a NUL after it; length may be NULL. Returns NULL with errno
 * set: EFBIG beyond the limit, EINVAL for another kind of file. flags is 0 or O_NOFOLLOW.
 */
char *file_load(int directory, const char *path, int flags, size_t limit, size_t *length);
char *file_load_descriptor(int descriptor, size_t limit, size_t *length);
/*
 * Opens a file for lines of which a guest chooses a part; flags is O_APPEND or O_TRUNC. A symlink
 * could aim them anywhere, so one outside /dev and /proc is ELOOP. A new file is private.
 */
int file_open_log(const char *path, int flags);
/* These return 0, or -1 with errno set. What they create is private to the user. */
MUST_CHECK int file_replace(const char *path, const char *content);
MUST_CHECK int directory_create(const char *path); /* and its parents */
/* Of any depth and with any modes. Follows no symlink. */
MUST_CHECK int tree_remove(int directory, const char *name);
/* A list of any strings as a file, under a first line that gives its kind and version. */
MUST_CHECK int list_file_write(const char *path, const char *header, const struct strings *list);
/* False if the file is missing. Fails if it is damaged or has another header. */
bool list_file_read(const char *path, const char *header, struct strings *list);
/* The names in a directory, sorted; empty if it cannot be read. */
struct strings directory_names(const char *path);
