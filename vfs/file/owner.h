/* Signalling a file's owner, for leases and directory notifications. */
#pragma once

#include "vfs/core/dentry.h"

/* The caller's process becomes the owner, unless the file has one. 0 or -ENOMEM. */
MUST_CHECK int owner_default_to_caller(struct file *file);
/* Sends SIGIO, or the signal that F_SETSIG chose. events are poll bits. */
void owner_signal(struct file *file, int descriptor, uint32_t events);
void owner_release(struct file *file);
