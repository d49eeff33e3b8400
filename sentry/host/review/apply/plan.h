/* Deciding which changes go in. Nothing here touches a file. */
#pragma once

#include "sentry/host/review/changes/changes.h"

/* Each list holds paths within the layer; a directory stands for all below it. */
struct choices {
    struct strings selected;
    struct strings risky;     /* selected, even if held */
    struct strings overwrite; /* selected, even if in conflict */
};

bool selection_covers(const struct strings *selection, const char *path);
/* Gives each node the verdict that it earns by itself. To select a part of a unit selects it all.
 */
void plan_decide(struct changes *set, const struct choices *choices);
/* For showing: unselects what was not named, but for the other halves of renames. */
void plan_narrow(struct changes *set, const struct strings *selection);
/* Withdraws the approvals that depend on something unapproved, and adds the directories needed. */
void plan_settle(struct changes *set);
/* The keys of a config file that go in, sorted. */
struct strings plan_keys(const struct key_changes *keys);
/* The verdict on the keys that do not: VERDICT_DONE if there are none. */
enum verdict plan_remaining_keys(const struct key_changes *keys);
/* Marks the selection VERDICT_DONE, for changes_prune. */
MUST_CHECK int plan_discard(struct changes *set, const struct strings *selection);
