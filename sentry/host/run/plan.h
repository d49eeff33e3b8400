/* What a sandbox would be, from every layer of policy. Making a plan starts nothing. */
#pragma once

#include "sentry/host/policy/policy.h"
#include "sentry/host/policy/profile.h"
#include "sentry/host/view/masks.h"

struct plan {
    const struct policy *policy;
    struct settings *settings;     /* the policy's result */
    const struct profile *profile; /* or NULL */
    struct workspace *workspace;
    struct view view;
    struct masks masks;
    struct strings environment;
};

/* From the settings of the command line. */
struct plan plan_make(const struct settings *command_line);

/* A running sandbox cannot take on a new policy, so exec fails if the administrator's has changed.
 */
void plan_remember_administrator(const struct plan *plan, const struct store *store);
void plan_require_same_administrator(const struct store *store);

/* The text of the workspace's policy file as the user approved it, or NULL. */
const char *trust_recall(const char *workspace);
