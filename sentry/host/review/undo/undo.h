/*
 * Reversing an apply, or a discard by path, in one layer.
 *
 * To undo an apply is to give the host its earlier entries back while the guest's view stays the
 * same, so a sandbox may have run in between. The layer gets each file before the host loses it.
 * Every stage can be done again after a kill; until the last, no sandbox may use the layer.
 */
#pragma once

#include "sentry/host/review/apply/intent_log.h"

struct undo {
    struct layer_place place; /* kept is the record's directory for this layer */
    struct intent_log log;
    struct tree host;
    struct tree upper;
    struct tree kept;
    int layer;
    struct overlay_journal records;
    struct overlay_journal earlier; /* as they were before what is undone */
};

/* The log is empty if the layer had no part in it. Close it either way. */
MUST_CHECK int undo_open(struct undo *undo, const struct layer_place *place);
void undo_close(struct undo *undo);
/*
 * Changes no file. Marks each step STEP_UNDOING, or gives it a failure and a reason. settled is
 * when interpose last touched the host's files for this record.
 */
void undo_check(struct undo *undo, struct timespec settled);
/* Makes the check's choice durable. */
MUST_CHECK int undo_begin(struct undo *undo);
/* Reverses the steps that are STEP_UNDOING. Each ends as STEP_UNDONE, or with a failure. */
MUST_CHECK int undo_perform(struct undo *undo);
/* Whether the step took effect, and still has. */
bool undo_is_open(const struct step *step);

/* The stages of undo_perform. */
struct entry undo_kept_entry(struct undo *undo, const char *side, const struct step *step);
void undo_fail(struct step *step, const char *reason);
/* Whether the host has the entry that the step displaced, or a copy of it. */
bool undo_is_restored(struct undo *undo, const struct step *step);
MUST_CHECK int undo_return_to_layer(struct undo *undo);
MUST_CHECK int undo_restore_host(struct undo *undo);
MUST_CHECK int undo_settle_layer(struct undo *undo);
