/* Replacing a task's program. */
#pragma once

#include "sentry/mm/stack.h"

/*
 * As execveat, for the caller. It takes over file, which vfs_open_program gave for this directory
 * and path. The new address space is complete before the old one is touched, so every failure is
 * returned. The arguments may be changed either way. It parks.
 */
MUST_CHECK int exec_program(struct file *file, int directory, const char *path,
                            struct string_block *arguments, const struct string_block *variables);
