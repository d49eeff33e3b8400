/*
 * Making writes durable in batches. A few files are synced singly, so that a small apply does not
 * wait for other programs' data; for more, one sync of each file system is quicker.
 */
#pragma once

#include "tree.h"

/* Adds a regular file's data to the batch, or with "." the directory's names. */
void flush_later(int directory, const char *name);
/* Returns once all of the batch is on disk. -1 with errno set. */
MUST_CHECK int flush_now(void);
