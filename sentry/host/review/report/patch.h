/*
 * One change as a patch.
 *
 * No control character of the guest's is printed. For a person they are escaped; for git apply,
 * which needs the very bytes, a file that has them gets a binary patch.
 */
#pragma once

#include "sentry/host/review/changes/changes.h"

#define PATCH_FILE_BYTES_MAX (128 * MIB)

struct output {
    FILE *file;
    bool for_person;
    bool colour;
};

enum colour {
    COLOUR_NONE = 0,
    COLOUR_BOLD = 1,
    COLOUR_RED = 31,
    COLOUR_GREEN = 32,
    COLOUR_YELLOW = 33,
    COLOUR_CYAN = 36,
};

/* Prints one line, escaped. */
PRINTF_LIKE(3, 4)
void output_line(const struct output *output, enum colour colour, const char *format, ...);

/* Whether git apply would take the path; it refuses all in or named .git. */
bool patch_can_carry(const struct change *change);
/* The deleted node that is shown as a part of this one, and not by itself; or NULL. */
struct change *change_shown_as_rename(const struct change *change);
/* What a patch cannot express of a change that it can carry, or NULL. */
const char *patch_leaves_out(const struct change *change);
/*
 * Prints the patch, or nothing if there is none to give. With as_comment each line starts with "#",
 * so that git apply passes over it. Fails if a side is too large or cannot be read.
 */
MUST_CHECK int patch_print(const struct output *output, struct changes *set,
                           const struct change *change, bool as_comment);
/* Prints hunks for a person, coloured and escaped. */
void patch_print_hunks(const struct output *output, const char *margin, const struct buffer *hunks);
/* "+3 -1", a size, a mode, a symlink's target, or "". */
const char *patch_measure(struct changes *set, const struct change *change);
