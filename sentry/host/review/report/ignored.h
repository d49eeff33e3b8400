/* Which changes the host's ignore rules cover. The user's git is asked, in the host's work tree. */
#pragma once

#include "sentry/host/review/changes/changes.h"

/* Sets ignored on those that are not held, and their group to the folder that names them. */
MUST_CHECK int changes_find_ignored(struct changes *set, const char *git_directory);
