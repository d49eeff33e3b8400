/*
 * Reads the host's git settings on the usual path of a run, which does not start git. What a guest
 * wrote never comes here.
 */
#pragma once

#include "host/support.h"

/* key is "section.name" or "section.subsection.name"; section and name are in lower case. */
typedef void git_config_visitor(const char *key, const char *value, void *context);

/* Stops at the first malformed line. A missing file is empty. Includes are the visitor's affair. */
void git_config_read(const char *path, git_config_visitor *visit, void *context);
/* The last value of the key in that one file, or NULL. */
const char *git_config_value(const char *path, const char *key);
