/* The second wall, which stands behind the sentry. Its stages, in the order that they are raised.
 */
#pragma once

#include "base.h"

/*
 * Moves to a new process with its own user, mount, pid and network namespaces, whose root holds the
 * sources and nothing else. Returns false, in the old process, if the host does not allow that.
 */
bool confine_enter_namespaces(void);
/* Opens the sources where they are, for a sentry with no namespaces. */
void confine_open_sources(void);
void confine_drop_capabilities(void);
/* Returns false if the kernel has no Landlock, or only its first version. */
bool confine_apply_landlock(void);
/* On all of the sentry's threads. */
void confine_apply_filter(void);

/* sources.c */
size_t sources_count(void);
const char *source_path(size_t number);
/* The path by which the confined sentry reaches something inside a source. */
int source_reach(size_t number, const char *inside, char *path, size_t size);
void source_set_descriptor(size_t number, int descriptor);
void source_open(size_t number, int directory, const char *path);
