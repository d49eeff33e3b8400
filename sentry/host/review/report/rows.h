/* The selected changes as a person reads them: by section, with a whole tree as one row. */
#pragma once

#include "patch.h"

/* In the order shown. */
enum section {
    SECTION_FAILED,
    SECTION_HELD,
    SECTION_FLAGGED,
    SECTION_CONFLICT,
    SECTION_WAITING,
    SECTION_MASKED,
    SECTION_IGNORED,
    SECTION_PLAIN,
    SECTION_GIT,
    SECTION_TOTAL,
};

struct row {
    struct changes *set;
    enum section section;
    struct change *anchor; /* the only member, or the directory that stands for them all */
    struct change **members;
    size_t count;
};

struct rows {
    struct row *items;
    size_t count;
};

/* The sets must have their verdicts. With remaining, leaves out what was applied. */
struct rows rows_build(struct changes *sets, size_t count, bool remaining);
bool row_is_tree(const struct row *row);
/* Why the change is in its section, or NULL. */
const char *change_explain(const struct change *change);

/* Each line starts with margin. With measured, files are read to count their lines. */
void row_print(const struct output *output, const char *margin, const struct row *row,
               bool measured);
/* The rows of the sections before end, under headings. */
void rows_print(const struct output *output, const char *margin, const struct rows *rows,
                enum section end, bool measured);
/* The whole of diff. Returns false, having said why, if a file had to be left out. */
bool rows_print_patch(const struct output *output, const struct rows *rows);
/* refs holds the members of that list. */
void rows_print_json(FILE *file, const struct rows *rows, const struct strings *refs);
