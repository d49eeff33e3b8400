/* Syncing what git does not: directories, reflogs and symbolic refs. See files/flush.h. */
#pragma once

#include "host/support.h"

/* Adds to the batch the entry at path below top, if it exists, and the directories up to top. */
void durable_add_path(const char *top, const char *path);
/* Adds a directory and all those below it, but no file. */
void durable_add_directories(const char *top);
/* Adds that directory, and returns once the batch is on disk. */
MUST_CHECK int durable_sync(const char *directory);
