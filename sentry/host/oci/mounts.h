/*
 * A container's files.
 *
 * The root, the binds and the tmpfs mounts are real, in a mount namespace of the monitor's, and are
 * there twice. Each stands alone under the state directory, at a path that no guest can change, and
 * that is what the sentry gets. And they are put together as the container sees them, since engines
 * enter the mount namespace of a container's pid to copy files in and out.
 */
#pragma once

#include "container.h"
#include "sentry/host/policy/settings.h"
#include "wire/launch.h"

enum mount_type {
    TYPE_BIND,
    TYPE_TMPFS,
    TYPE_SENTRY,    /* /proc, /sys or /dev, which the sentry makes itself */
    TYPE_MASK,      /* empty and read-only, if there is anything to cover */
    TYPE_READ_ONLY, /* whatever is there, again */
};

struct oci_mount {
    enum mount_type type;
    const char *target;
    const char *source;   /* a host path, or the sentry's name for the kind */
    const char *options;  /* of a tmpfs */
    struct strings masks; /* patterns below a bind's target; any one hides a bind of a file */
    bool read_only, no_exec, recursive, copy_up;
};

struct oci_mounts {
    struct oci_mount *items; /* the root comes first */
    size_t count;
};

/* mounts.c. Reads and checks, and changes nothing. */
struct oci_mounts mounts_plan(const struct container *container);
/* Whether it is in /proc or /sys. */
bool mounts_is_the_sentrys(const char *target);
extern const char mounts_known_options[];

/* mount_targets.c. Fails if a symlink on the way to the target leads out of the root. */
void mounts_check_target(const struct oci_mounts *mounts, const char *target);

/* mount_masks.c. Sets the masks of each bind. */
void mounts_apply_masks(struct oci_mounts *mounts, const struct settings *settings);

/* rootfs.c */
/* Moves this process, which has one thread, to the new namespace, and adds the sentry's records. */
void rootfs_build(const struct container *container, const struct oci_mounts *mounts,
                  const char *start_directory, struct launch_builder *records);
/* The container's tree, until rootfs_enter. */
const char *rootfs_view(const struct container *container);
/* Gives the calling thread a namespace with only that tree in it. It must touch no file again. */
void rootfs_enter(const char *view);

/* copy_tree.c. Copies what is in one open directory to another, and follows no symlink. */
MUST_CHECK int copy_tree(int from, int to);
