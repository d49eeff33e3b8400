/*
 * The intent log of an apply, or of a discard by path: what was approved, what the host's entries
 * were at that moment, and how far the work has come. Afterwards it is undo's record of it.
 *
 * While it is in the store the host and upper/ may share files, so no sandbox may use the layer. It
 * is written whole once and then updated in place, which takes no more room on a full disk.
 */
#pragma once

#include "sentry/host/review/changes/changes.h"
#include "sentry/host/review/files/entry.h"

#define INTENT_TEMPORARY_PREFIX ".interpose-"

/* The names in layer_place.kept. Entries in the two directories are named by step_number. */
#define KEPT_STEPS "steps"
#define KEPT_HOST "host"   /* what apply displaced */
#define KEPT_UPPER "upper" /* the guest's files, unless the host has them as they were */

enum intent_phase {
    PHASE_STAGING,    /* the host has only gained temporary names, which can be removed */
    PHASE_COMMITTING, /* all that is staged is on disk, and is being swapped in */
    PHASE_PLACED,     /* each step's outcome is on disk; what remains is to tidy up */
    PHASE_DISCARDING, /* the same, for a discard */
};

enum step_flag {
    STEP_APPLY = 1 << 0,
    STEP_DROP = 1 << 1,       /* it leaves the overlay, and the host does not get it */
    STEP_SET_MODE = 1 << 2,   /* a directory that is kept open to its owner until the end */
    STEP_LINKED = 1 << 3,     /* other steps may move the host's ctime */
    STEP_FORCED = 1 << 4,     /* the user knows that the host's file is locked */
    STEP_KEEP_UPPER = 1 << 5, /* the host's new entry could not stand in for the guest's */
    STEP_PARTIAL = 1 << 6,    /* the guest's file stays, with what was not taken */
    STEP_REBASES = 1 << 7,    /* and the host's new file becomes its base */
    STEP_PLACED = 1 << 8,
    STEP_TAKEN_BACK = 1 << 9,
    STEP_UNDOING = 1 << 10,
    STEP_UNDONE = 1 << 11,
};

/* Stored as it is, and followed by the path and a NUL. */
struct step_record {
    uint32_t flags;
    uint32_t mode; /* the guest's, or 0 */
    uint32_t top;  /* the step that swaps this entry in or out: its own, or a directory's above */
    uint32_t unit; /* one more than the number of its unit's first step, or 0 */
    struct overlay_record before;
    struct step_result {
        uint64_t inode;
        int64_t size;
        struct overlay_time modified;
    } after;
};

struct step {
    struct step_record record;
    const char *path;
    /* Only in memory. */
    enum verdict failure; /* 0 while there is none */
    const char *reason;
    bool is_due; /* the present undo had it to reverse */
};

struct intent_log {
    struct intent_header {
        char magic[24];
        uint64_t random; /* in the temporary names */
        uint64_t phase;
    } header;
    struct step *steps;
    size_t count;
    int file;
};

bool intent_log_exists(const struct layer_place *place);
bool intent_log_is_discard(const struct layer_place *place);
/* From a settled plan. Gives each node that has a step its number. */
struct intent_log intent_log_from_plan(struct changes *set, enum intent_phase phase);
/* Takes over the plan as it is now, which may have lost approvals and has gained none. */
void intent_log_revise(struct intent_log *log, const struct changes *set);
MUST_CHECK int intent_log_create(struct intent_log *log, const struct layer_place *place);
/* Makes the steps and the batch of flush.h durable, and only then the phase. */
MUST_CHECK int intent_log_advance(struct intent_log *log, enum intent_phase phase);
MUST_CHECK int intent_log_open(struct intent_log *log, const char *path);
void intent_log_close(struct intent_log *log);
/* Takes the log out of the store: to place->kept if keep is set and there is room. */
MUST_CHECK int intent_log_retire(const struct layer_place *place, bool keep);

const char *step_number(const struct intent_log *log, const struct step *step);
/* The temporary name beside the step's own. */
const char *step_temporary(const struct intent_log *log, const struct step *step);
/* Where its entry is while its top is staged, or once that was displaced. */
const char *step_slot(const struct intent_log *log, const struct step *step);
/* Whether it puts an entry in another's place, or in none's; if not, only a mode changes. */
bool step_swaps(const struct step *step);
/* Whether the file has the type, permissions, size and time that the step gave it. */
bool step_left(const struct step *step, const struct statx *status);
