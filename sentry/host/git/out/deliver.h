/* Carrying out the review of git's state on the host. */
#pragma once

#include "incoming.h"
#include "steps.h"

struct delivery {
    struct incoming *incoming;
    struct git_steps steps;
    struct git_table *kept; /* for each repository: the commits for GIT_KEEPING_REF, and why */
    size_t kept_count;
    struct strings displaced; /* paths of which a staged version is only there */
};

/* Once the verdicts are final, and before anything is applied. It changes nothing on the host. */
MUST_CHECK int delivery_plan(struct incoming *incoming, struct delivery *delivery);
/*
 * After the files. The items get their verdicts. The sandbox then follows the host again, unless
 * something stays. What undo needs is left in the directory keep, unless that is NULL.
 */
MUST_CHECK int delivery_carry_out(const struct delivery *delivery, const char *keep);
