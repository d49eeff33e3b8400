/* What creating, removing and renaming share. The tree lock is held. */
#pragma once

#include "dentry.h"

/* Checks that the caller may, and gives the dentry a new node. mode is before the umask. */
MUST_CHECK int names_create(struct dentry *dentry, mode_t mode, dev_t device, const char *text);
/* Tells a node's watchers that it has lost a name. */
void names_report_loss(struct node *node);
/* Tells them that it is gone, if it has no name left and nobody has it open. */
void names_report_end(struct node *node);
