/* The migration from version 1 of the intent log, whose apply wrote each file in its own place. */
#pragma once

#include "sentry/host/review/changes/changes.h"

struct intent_log_1 {
    struct step_1 *steps;
    size_t count;
};

/*
 * If the layer's log is of version 1, reads it, clears that apply's traces off the host, and
 * returns 1. Otherwise 0, or -1 if it is damaged.
 */
MUST_CHECK int intent_log_1_recover(struct intent_log_1 *log, const struct layer_place *place);
/* Approves again the steps whose host entries are as they were. */
void intent_log_1_to_plan(const struct intent_log_1 *log, struct changes *set);
