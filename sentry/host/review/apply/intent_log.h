/*
 * apply's intent log: what was approved, and what the host's entries were at that moment.
 *
 * It is written whole before the first step and removed after the last. It records no progress,
 * because a step that was taken leaves no change to find. While it exists the host and upper/ may
 * share files, so no sandbox may use the layer.
 */
#pragma once

#include "sentry/host/review/changes/changes.h"

enum step_flag {
    STEP_APPLY = 1,
    STEP_SET_MODE = 2, /* a directory that is kept open to its owner until the end */
    STEP_REPLACES = 4, /* the host's entry is removed first, so it may be found missing */
    STEP_LINKED = 8,   /* other steps may move the host's ctime */
    STEP_HELD_KEYS = 16,
    STEP_CONFLICTING_KEYS = 32,
};

/* Stored as it is, and followed by the path and a NUL. */
struct step_record {
    uint32_t flags;
    uint32_t final_mode;
    struct overlay_record host;
};

struct intent_log {
    char temporary[32]; /* the one name under which unfinished files appear on the host */
    struct step {
        struct step_record record;
        const char *path;
    } * steps;
    size_t count;
};

bool intent_log_exists(const struct layer_place *place);
/* From a settled plan. */
struct intent_log intent_log_from_plan(const struct changes *set);
MUST_CHECK int intent_log_write(const struct intent_log *log, const struct layer_place *place);
MUST_CHECK int intent_log_read(struct intent_log *log, const struct layer_place *place);
/* bytes must last as long as the intent log. */
MUST_CHECK int intent_log_parse(struct intent_log *log, const char *bytes, size_t length);
/* Approves again the steps whose host entries are as they were. */
void intent_log_to_plan(const struct intent_log *log, struct changes *set);
MUST_CHECK int intent_log_remove(const struct layer_place *place);
