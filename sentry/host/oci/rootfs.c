/*
 * Makes the mounts. Sources are opened first; then everything that names a path in the container
 * is done under chroot, so the kernel keeps each symlink, and each race, inside the root.
 */
#include "mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UNMOUNT_DETACH 2
#define DIRECTORY (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* A mount as the sentry is told of it. */
struct shown {
    const char *target; /* without symlinks; NULL if there is nothing to show */
    const char *fields[4];
    int tree; /* a bind's source, until it is attached */
};

struct builder {
    const struct container *container;
    struct launch_builder *records;
    int stage;
    size_t sources;
};

static int must(long result, const char *action, const char *path)
{
    if (result < 0)
        fail("cannot %s %s: %m", action, path);
    return (int)result;
}

static long clone_tree(int directory, const char *path, bool recursive)
{
    return syscall(SYS_open_tree, directory, path,
                   OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH |
                       (recursive ? AT_RECURSIVE : 0));
}

static long attach(int tree, int directory, const char *path)
{
    return syscall(SYS_move_mount, tree, "", directory, path, MOVE_MOUNT_F_EMPTY_PATH);
}

static long restrict_tree(int tree, uint64_t attributes, bool recursive)
{
    struct mount_attr change = {.attr_set = attributes | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID};
    return syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0),
                   &change, sizeof(change));
}

static void mount_tmpfs(const char *target, const char *options)
{
    if (syscall(SYS_mount, "tmpfs", target, "tmpfs", MS_NOSUID | MS_NODEV, options) < 0)
        fail("cannot mount a tmpfs on %s with the options '%s': %m", target, options);
}

/* The mount itself is asked, so that a read-only path keeps the noexec of what it covers. */
static bool forbids_programs(int place)
{
    struct statvfs status;
    return fstatvfs(place, &status) < 0 || (status.f_flag & ST_NOEXEC);
}

static bool is_directory(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Makes the path if need be, also through a link that leads nowhere yet.  */
static const char *make_path(const char *path, bool directory, int links_left)
{
    const char *real = path_real(path);
    if (real || errno != ENOENT)
        return real;
    const char *parent = make_path(path_parent(path), true, links_left);
    if (!parent)
        return NULL;
    path = path_join(parent, path_name(path));
    char text[PATH_MAX] = "";
    if (readlink(path, text, sizeof(text) - 1) >= 0 && links_left > 0)
        return make_path(
            path_absolute(text_format("%s%s", text[0] == '/' ? "" : "./", text), parent), directory,
            links_left - 1);
    int result = directory ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0);
    return result == 0 || errno == EEXIST ? path_real(path) : NULL;
}

static const char *make_point(const char *target, bool directory)
{
    const char *real = make_path(target, directory, 8);
    if (!real)
        fail("cannot make %s in the container: %m", target);
    if (path_is_directory(real) != directory || text_equal(real, "/"))
        fail("cannot mount a %s on %s: it is %s", directory ? "directory" : "file", target,
             text_equal(real, "/") ? "a link to the root"
             : directory           ? "not a directory"
                                   : "a directory");
    return real;
}

/* Puts a copy of an attached mount where the sentry will look for it. */
static void hand_over(struct builder *builder, const struct oci_mount *mount, int place,
                      struct shown *shown)
{
    const char *number = text_format("%zu", builder->sources++);
    if (mount->no_exec)
        must(restrict_tree(place, MOUNT_ATTR_NOEXEC, true), "restrict", mount->target);
    int copy = must(clone_tree(place, "", true), "bind", mount->target);
    must(is_directory(copy) ? mkdirat(builder->stage, number, S_IRWXU)
                            : mknodat(builder->stage, number, S_IFREG, 0),
         "make a place for", mount->target);
    must(attach(copy, builder->stage, number), "bind", mount->target);
    close(copy);
    LAUNCH_ADD(builder->records, "source",
               path_join(container_path(builder->container, "mounts"), number),
               mount->read_only ? "ro" : "rw");
    *shown = (struct shown){shown->target,
                            {"host", number, forbids_programs(place) ? "noexec" : "",
                             mount->type == TYPE_TMPFS ? "tmpfs" : ""},
                            -1};
}

static void describe_masks(const struct oci_mount *mount, const char *target,
                           struct launch_builder *records)
{
    for (size_t i = 0; i < mount->masks.count; i++)
        LAUNCH_ADD(records, "mask", target, mount->masks.items[i]);
}

static void add_bind(struct builder *builder, const struct oci_mount *mount, struct shown *shown)
{
    int tree = shown->tree;
    shown->target = make_point(mount->target, is_directory(tree));
    must(restrict_tree(tree, mount->read_only ? MOUNT_ATTR_RDONLY : 0, true), "restrict",
         mount->target);
    must(attach(tree, AT_FDCWD, shown->target), "mount", mount->target);
    /* The sentry does not even get a file that is masked. */
    if (mount->masks.count > 0 && !is_directory(tree))
        *shown = (struct shown){shown->target, {"cover"}, -1};
    else
        hand_over(builder, mount, tree, shown);
    describe_masks(mount, shown->target, builder->records);
    close(tree);
}

static void add_tmpfs(struct builder *builder, const struct oci_mount *mount, struct shown *shown)
{
    struct stat status;
    /* As under runc, it has the mode of what it covers, unless a later option says otherwise. */
    mode_t mode = stat(mount->target, &status) == 0 ? status.st_mode & ALLPERMS : S_ISVTX | 0777;
    shown->target = make_point(mount->target, true);
    int covered = must(open(shown->target, DIRECTORY), "open", mount->target);
    mount_tmpfs(shown->target, text_format("mode=%o,%s", mode, mount->options));
    int place = must(open(shown->target, DIRECTORY), "open", mount->target);
    if (mount->copy_up && copy_tree(covered, place) < 0)
        fail("cannot copy %s into its tmpfs: %s", mount->target, error_message());
    hand_over(builder, mount, place, shown);
    close(covered);
    close(place);
}

static void add_one(struct builder *builder, const struct oci_mount *mount, struct shown *shown)
{
    switch (mount->type) {
    case TYPE_READ_ONLY:
        shown->tree = (int)clone_tree(AT_FDCWD, mount->target, true);
        if (shown->tree < 0 && errno == ENOENT)
            return;
        must(shown->tree, "bind", mount->target);
        __attribute__((fallthrough));
    case TYPE_BIND:
        add_bind(builder, mount, shown);
        return;
    case TYPE_TMPFS:
        add_tmpfs(builder, mount, shown);
        return;
    case TYPE_SENTRY:
        *shown = (struct shown){make_point(mount->target, true), {mount->source}, -1};
        mount_tmpfs(shown->target, "mode=755,size=64k");
        return;
    case TYPE_MASK:
        /* Only the sentry knows what its own trees hold. */
        *shown = (struct shown){path_real(mount->target), {"cover"}, -1};
        if (!shown->target &&
            (mounts_is_the_sentrys(mount->target) || path_is_within(mount->target, "/dev")))
            shown->target = mount->target;
    }
}

static void describe(const struct shown *shown, size_t count, struct launch_builder *records)
{
    for (size_t i = 0; i < count; i++) {
        bool hidden = !shown[i].target;
        for (size_t later = i + 1; !hidden && later < count; later++)
            hidden = shown[later].target && path_is_within(shown[i].target, shown[later].target);
        if (!hidden)
            LAUNCH_ADD(records, "mount", shown[i].target, shown[i].fields[0], shown[i].fields[1],
                       shown[i].fields[2], shown[i].fields[3]);
    }
}

const char *rootfs_view(const struct container *container)
{
    return container_path(container, "mounts/view");
}

static int make_stage(const struct container *container)
{
    const char *stage = container_path(container, "mounts");
    if (unshare(CLONE_NEWNS) < 0)
        fail("cannot make a mount namespace: %m; run as root, or in a user namespace (see "
             "interpose-oci spec --rootless)");
    must(syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_SLAVE, NULL), "detach from", "/");
    must(mkdir(stage, S_IRWXU), "create", stage);
    mount_tmpfs(stage, "mode=700");
    must(mkdir(rootfs_view(container), S_IRWXU), "create", rootfs_view(container));
    return must(open(stage, DIRECTORY), "open", stage);
}

void rootfs_build(const struct container *container, const struct oci_mounts *mounts,
                  const char *start_directory, struct launch_builder *records)
{
    struct builder builder = {container, records, make_stage(container), 0};
    struct shown *shown = allocate(mounts->count, sizeof(*shown));
    for (size_t i = 0; i < mounts->count; i++) {
        const struct oci_mount *mount = &mounts->items[i];
        if (mount->type == TYPE_BIND)
            shown[i].tree =
                must(clone_tree(AT_FDCWD, mount->source, mount->recursive), "bind", mount->source);
    }
    int root = shown[0].tree;
    int host = must(open("/", DIRECTORY), "open", "/");
    mode_t mask = umask(0);
    must(restrict_tree(root, 0, true), "restrict", "the root");
    must(attach(root, builder.stage, "view"), "mount", "the root");
    shown[0].target = "/";
    hand_over(&builder, &mounts->items[0], root, &shown[0]);
    describe_masks(&mounts->items[0], "/", records);

    must(fchdir(root) < 0 ? -1 : chroot("."), "enter", "the root");
    for (size_t i = 1; i < mounts->count; i++)
        add_one(&builder, &mounts->items[i], &shown[i]);
    make_path(start_directory, true, 0); /* if it fails, so does the start, with the reason */
    if (mounts->items[0].read_only)
        must(restrict_tree(root, MOUNT_ATTR_RDONLY, false), "restrict", "the root");
    must(fchdir(host) < 0 ? -1 : chroot("."), "leave", "the root");

    umask(mask);
    close(root);
    close(host);
    close(builder.stage);
    describe(shown, mounts->count, records);
}

void rootfs_enter(const char *view)
{
    must(unshare(CLONE_NEWNS) < 0 ? -1 : chdir(view), "enter", view);
    /* pivot_root is refused where the host runs from its initial RAM disk. */
    if (syscall(SYS_pivot_root, ".", ".") == 0)
        must(syscall(SYS_umount2, ".", UNMOUNT_DETACH), "leave the host's root for", view);
    else
        must(syscall(SYS_mount, ".", "/", NULL, MS_MOVE, NULL) < 0 ? -1 : chroot("."), "enter",
             view);
}
