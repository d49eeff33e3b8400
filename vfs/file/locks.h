/* Advisory locks and leases, as the rest of vfs/ sees them. */
#pragma once

#include "vfs/core/dentry.h"

/* A descriptor for the node was closed: its table loses the POSIX locks that it held. */
void locks_descriptor_closed(struct node *node, const struct descriptor_table *table);
void locks_file_closed(struct file *file);

/* Parks until no lease stands against an open with these flags. */
MUST_CHECK int leases_break(struct node *node, int flags);
