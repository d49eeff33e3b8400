/*
 * A container's cgroup: a directory in each hierarchy of cgroup v1, or one of v2. The list is empty
 * if the user may make none. A file is looked for in all of them, which tells the versions apart.
 */
#pragma once

#include "field.h"

/* A file of the kernel's, which has no size to go by, without the white space around it; or "". */
const char *kernel_file_read(const char *directory, const char *name);

/* Makes nothing. path is linux.cgroupsPath, or NULL to use one named `name` near our own. */
struct strings cgroups_choose(const char *path, const char *name);
/* Makes them, and moves this process there. Drops from the list those that are forbidden. */
void cgroups_enter(struct strings *cgroups);
/* Kills what is in them, and waits for that. */
void cgroups_remove(const struct strings *cgroups);

bool cgroups_have(const struct strings *cgroups, const char *file);
/* errno is ENOENT if there is no such file. */
int cgroups_write(const struct strings *cgroups, const char *file, const char *text);
const char *cgroups_read(const struct strings *cgroups, const char *file);

bool cgroups_are_frozen(const struct strings *cgroups);
void cgroups_freeze(const struct strings *cgroups, bool frozen);

/* resources.c. Applies the fields that are set, and fails if a limit cannot be had. */
void resources_apply(const struct strings *cgroups, struct field resources);

/* systemd.c. Moves this process to a new scope, and returns a cgroupsPath inside that. */
const char *systemd_enter_scope(const char *specification, const char *id);
