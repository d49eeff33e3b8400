/*
 * The file tree that a guest sees, as a list of mounts. Building it only reads the host, so run,
 * why and audit all judge by the same list.
 */
#pragma once

#include "sentry/host/store/store.h"
#include "wire/launch.h"

enum mount_kind {
    MOUNT_READ_ONLY,     /* the host's file or directory at the same path */
    MOUNT_WRITE_THROUGH, /* the same, and writes reach the host */
    MOUNT_OVERLAY,       /* text is the layer; the host's directory lies under it */
    MOUNT_PRIVATE,       /* text is the layer; nothing lies under it */
    MOUNT_TMPFS,         /* text is the mode */
    MOUNT_KERNEL,        /* text is dev, proc or sys */
    MOUNT_FILE,          /* text is the content */
    MOUNT_SYMLINK,
};

enum mount_role {
    ROLE_SYSTEM,
    ROLE_TOOLCHAIN,
    ROLE_DATA, /* the workspace, and what --ro and --rw name */
};

struct mount {
    const char *target;
    enum mount_kind kind;
    const char *text;
    const char *reason; /* for the user: "the system's programs", "--ro /data" */
    enum mount_role role;
};

struct view {
    struct mount *mounts; /* parents first, once it is built */
    size_t count;
    const struct workspace *workspace;
    const char *home;
    const char *user;
    const char *git_ignore_file; /* the user's own list, if it is shown */
};

struct view view_build(const struct settings *settings, const struct workspace *workspace);
/* The mount that serves this absolute path, or NULL. */
const struct mount *view_find(const struct view *view, const char *path);
bool mount_comes_from_host(const struct mount *mount);
/* Whether the guest sees the host's own content at this path, masks apart. */
bool view_shows(const struct view *view, const char *path);
/* home_store keeps the private home, and may be the same store. */
void view_describe(const struct view *view, const struct store *store,
                   const struct store *home_store, struct launch_builder *builder);
/* The same with nothing to write to, and of the user's files only the sandbox's own repository. */
void view_describe_repository(const struct view *view, const struct store *store,
                              const char *helper, const char *output,
                              struct launch_builder *builder);

/* For the parts that build it. A later mount replaces an earlier one at the same target. */
struct mount *view_add(struct view *view, const char *target, enum mount_kind kind,
                       const char *text, const char *reason);
/*
 * Shows a host file or directory read-only, with the symlinks that lead to it, unless it is shown
 * already. Does nothing if it is missing, would show the home directory, or is reached through
 * the workspace, whose links are not to be believed.
 */
void view_show(struct view *view, const char *path, const char *reason);
void view_add_etc(struct view *view);
void view_add_git_identity(struct view *view, const struct settings *settings);
/* The files of the user's own git settings, weakest first. */
struct strings view_git_files(void);
/* The lines that give a git setting; and the same, or "" if it must not reach the guest. */
const char *view_git_setting(const char *key, const char *value);
const char *view_git_carry(const char *key, const char *value);
void view_add_toolchains(struct view *view, const struct settings *settings);

#define VIEW_GIT_CONFIG "/etc/gitconfig"
#define VIEW_HOSTNAME "interpose"
