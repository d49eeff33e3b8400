/* Carrying out a plan on the host. Functions that return int leave a message for error_message. */
#pragma once

#include "intent_log.h"

typedef void apply_progress(size_t done, size_t total);

/*
 * Takes the steps of an intent log that was written, drops from the layer what went in, and removes
 * the intent log. A step that cannot be taken gets its verdict and is no failure of the whole.
 */
MUST_CHECK int apply_intents(struct changes *set, const struct intent_log *log,
                             apply_progress *progress);
/* Finishes an apply that was killed. */
MUST_CHECK int apply_resume(const struct layer_place *place, apply_progress *progress);
/* Clears a killed apply's traces off the host, for a layer that is about to be dropped. */
MUST_CHECK int apply_abandon(const struct layer_place *place);
