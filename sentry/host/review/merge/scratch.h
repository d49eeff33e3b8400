/* A private directory in which the user's editor or merge tool works, away from the workspace. */
#pragma once

#include "sentry/host/review/files/tree.h"

struct scratch {
    const char *path;
    struct tree tree;
};

/* Remove it either way. */
MUST_CHECK int scratch_create(struct scratch *scratch);
void scratch_remove(struct scratch *scratch);
MUST_CHECK int scratch_write(struct scratch *scratch, const char *name,
                             const struct buffer *content);
/* Runs a shell script there, on the user's terminal, with the name as $1. True if it succeeds. */
bool scratch_run(const struct scratch *scratch, const char *script, const char *name);
