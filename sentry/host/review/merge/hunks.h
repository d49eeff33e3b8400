/* One text file's change as hunks that can be split, edited, and taken or left one by one. */
#pragma once

#include "sentry/host/review/changes/changes.h"

/* A text by lines: line i is the bytes from starts[i] to starts[i + 1]. */
struct lines {
    struct buffer text;
    size_t *starts;
    size_t count;
};

/* The old lines from old_start up to old_end become those new ones. */
struct edit {
    size_t old_start, old_end;
    size_t new_start, new_end;
};

enum hunk_choice {
    HUNK_UNDECIDED,
    HUNK_TAKEN,
    HUNK_LEFT,
};

struct hunk {
    size_t first, end; /* of the edits */
    enum hunk_choice choice;
    const struct buffer *edited; /* the user's text for its old lines and its own context */
};

struct hunks {
    struct lines old;
    struct lines new;
    struct edit *edits;
    size_t edit_count;
    struct hunk *items;
    size_t count;
};

/* False if the change is not one of lines, or is a part of a unit. Release the hunks either way. */
bool hunks_read(struct hunks *hunks, struct changes *set, const struct change *change);
void hunks_release(struct hunks *hunks);
/* In the unified format, with its header. */
void hunk_format(const struct hunks *hunks, const struct hunk *hunk, struct buffer *text);
bool hunk_can_split(const struct hunk *hunk);
void hunk_split(struct hunks *hunks, size_t index);
/* Opens the hunk in the user's editor, and takes the result. */
MUST_CHECK int hunk_edit(const struct hunks *hunks, struct hunk *hunk);
/* The old text with the hunks that were taken. */
void hunks_result(const struct hunks *hunks, struct buffer *text);
