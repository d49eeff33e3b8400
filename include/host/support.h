/*
 * Helpers for the programs that run outside the sandbox with the user's rights.
 *
 * These programs are short-lived. What a function here returns stays valid until exit and is never
 * freed, and running out of memory ends the program.
 *
 * Errors, in all host-side code:
 *
 * - A function that can fail returns -1, or NULL, after error_set(). The message names the cause
 *   and what it befell. errno is what the failed call left, for a caller that tells causes apart.
 * - A caller passes the -1 on, handles it, or reports error_message(). It adds only what it alone
 *   knows, such as the remedy. Within one file, a static function may leave the wording to the
 *   function that calls it.
 * - fail() ends the command, and nothing catches it. A function may call it only if every caller
 *   would have to: the user's flags or policy are wrong, or a step of the command cannot be done.
 *   Such a function has no error value, and leaves nothing half changed that exit does not undo.
 *   One that has an error value fails only for want of memory or of interpose's own programs.
 * - bool answers a question, and never stands for success. So does the NULL or -1 of a search that
 *   finds nothing. "No" is not an error, and leaves no message.
 */
#pragma once

#include "base.h"
#include "errors.h"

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
/* Each followed by the terminator, which may be a NUL. */
char *strings_pack(const struct strings *list, char terminator, size_t *length);
void strings_extend(struct strings *list, const struct strings *more);

PRINTF_LIKE(1, 2) __attribute__((returns_nonnull)) char *text_format(const char *format, ...);
PRINTF_LIKE(1, 0) char *text_format_list(const char *format, va_list arguments);
__attribute__((returns_nonnull)) char *text_copy(const char *text, size_t length);
/* What follows the prefix, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
bool text_equal(const char *one, const char *other);
/* What follows UTF-8's byte-order mark, if the text starts with one; otherwise all of it. */
const char *text_skip_mark(const char *text);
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
/* Without symlinks; NULL if it does not exist. */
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
 * The content of a regular file, with a NUL after it; length may be NULL. errno is EFBIG beyond the
 * limit, and EINVAL for another kind of file. flags is 0 or O_NOFOLLOW.
 */
char *file_load(int directory, const char *path, int flags, size_t limit, size_t *length);
/* The path is only for the message. */
char *file_load_descriptor(int descriptor, const char *path, size_t limit, size_t *length);
/*
 * A file that a person wrote, in UTF-8 or UTF-16 and with any line ends, as UTF-8 with no
 * byte-order mark, in which every line ends in LF or CRLF.
 */
const char *file_load_text(const char *path, size_t limit);
const char *file_load_text_descriptor(int descriptor, const char *path, size_t limit);
/* Sets a value in a file of /proc or /sys. */
int kernel_file_write(const char *directory, const char *name, const char *text);
/*
 * Opens a file for lines of which a guest chooses a part; flags is O_APPEND or O_TRUNC. A symlink
 * could aim them anywhere, so one outside /dev and /proc is ELOOP. A new file is private.
 */
int file_open_log(const char *path, int flags);
/* What these create is private to the user. */
MUST_CHECK int file_replace(const char *path, const char *content);
MUST_CHECK int directory_create(const char *path); /* and its parents */
/* Of any depth and with any modes. Follows no symlink. */
MUST_CHECK int tree_remove(int directory, const char *name);
/* A list of any strings as a file, under a first line that gives its kind and version. */
MUST_CHECK int list_file_write(const char *path, const char *header, const struct strings *list);
/* errno is ENOENT if it is missing, and EBADMSG if it is damaged or has another header. */
MUST_CHECK int list_file_load(const char *path, const char *header, struct strings *list);
/* The names in a directory, sorted; empty if it cannot be read. */
struct strings directory_names(const char *path);
