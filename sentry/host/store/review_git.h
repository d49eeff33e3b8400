/* Where the review of files and that of git's state meet. */
#pragma once

#include "review.h"
#include "sentry/host/git/out/incoming.h"

/* For incoming_review, from the command line of diff or apply. */
struct git_choices review_git_choices(const struct review *review, const struct settings *settings);
/* Git's part of a record for undo. */
const char *review_git_kept(const char *record);
/* Whether the user's paths cover the git directory. */
bool review_names_git(const struct review *review, const struct strings *given);

/* With the store locked: finishes what a kill left of dropping git's state. */
void review_git_recover(const struct review *review);
/* Before a run: the sandbox follows the host again once the user has merged what apply set aside.
 */
void review_git_release(struct review *review);
/* Before git's state is dropped unapplied: says what the host would otherwise never hear of. */
void review_git_warn_of_drop(const struct review *review);
/* For a summary, without running git: whether the sandbox has touched a ref. */
bool review_git_has_moved(const struct review *review);
/* Tells of the worktrees that it added outside the workspace. */
void review_git_name_worktrees(const struct review *review);
