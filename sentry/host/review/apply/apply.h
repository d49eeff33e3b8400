/*
 * Carrying out a plan. Functions that return int leave a message for error_message.
 *
 * New entries are first staged beside their places under temporary names, and synced. Each is then
 * swapped in by one rename, which brings what it displaced to the temporary name, where that is
 * checked. A new or deleted directory moves whole. If a member of a unit fails, the others are
 * swapped back. Only when the names are on disk do the displaced entries go to place->kept, and
 * does the layer let go of its files.
 */
#pragma once

#include "intent_log.h"

/* May be NULL wherever it is asked for. */
typedef void apply_progress(size_t done, size_t total);

/* Writes the log of a settled plan, which may be empty and is then not stored. */
MUST_CHECK int apply_begin(struct changes *set, struct intent_log *log, enum intent_phase phase);
/* Takes its steps. One that cannot be taken gets its verdict and is no failure of the whole. */
MUST_CHECK int apply_finish(struct changes *set, struct intent_log *log, apply_progress *progress);
/* Finishes an apply or a discard that was killed. One that had not changed the host is dropped. */
MUST_CHECK int apply_resume(const struct layer_place *place, apply_progress *progress);
/* The same, but takes back what can be. */
MUST_CHECK int apply_abandon(const struct layer_place *place);

/* The stages. stage.c: puts what is approved in its slot, or withdraws the approval. */
void apply_stage(struct changes *set, struct intent_log *log, apply_progress *progress);
/* commit.c: leaves each step STEP_PLACED, or with a failure and its entry in its slot. */
void apply_commit(struct tree *host, struct intent_log *log);
/* The same, after a kill. With take_back, all fail. */
void apply_recommit(struct tree *host, struct intent_log *log, bool take_back);
/* slots.c: empties the slots. 1 if there was no room to keep all that was displaced, else 0. */
MUST_CHECK int apply_clear_slots(struct tree *host, const struct intent_log *log, const char *kept);
