/* Taking an overlay's locks for a command that changes things, and finishing what a kill cut short.
 */
#pragma once

#include "review.h"
#include "undo_store.h"

#include "sentry/host/git/out/steps.h"
#include "sentry/host/review/apply/apply.h"
#include "sentry/host/review/undo/undo.h"

/* Locks the overlay, and waits until no other apply or undo is writing to the workspace. */
void review_lock(struct review *review);
/* Finishes a killed apply, discard or undo. Returns whether that left a new record to undo. */
bool review_finish_interrupted(struct review *review, apply_progress *progress);
/* The part of that which leaves the host alone. It does nothing if the overlay is in use. */
void review_tidy(struct review *review);

/* An undo of one record, in every layer. */
struct reversal {
    struct undo_record record;
    struct undo layers[REVIEW_LAYERS_MAX];
    size_t count;
    struct git_steps git;
    const char *git_refusal; /* why its commits cannot be taken back, or NULL */
};

/* Each of these fails if it cannot go on. */
void reversal_open(struct reversal *reversal, const struct review *review,
                   struct undo_record record);
/* Decides what can be undone, and changes nothing. */
void reversal_check(struct reversal *reversal);
/* Undoes that. Returns whether nothing of the record is left. */
bool reversal_perform(struct reversal *reversal, const struct review *review);
void reversal_close(struct reversal *reversal);
