/*
 * Namespaces are tried in a new process, because a failure cannot be undone: Ubuntu lets anyone
 * make a user namespace, and then denies every capability in it. If the child gets all the way, it
 * is the sentry from then on and the first process exits. Otherwise the child exits.
 */
#include "confine.h"
#include "platform/host_call.h"
#include "wire/launch.h"

#include <linux/mount.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool write_proc_file(pid_t pid, const char *name, const char *text)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool written = write(descriptor, text, strlen(text)) > 0;
    close(descriptor);
    return written;
}

/* Root maps every id that it has itself, so that files keep their owners. */
static bool map_all_ids(pid_t pid, const char *name)
{
    char text[1024] = "";
    snprintf(text, sizeof(text), "/proc/self/%s", name);
    FILE *own = fopen(text, "re");
    if (!own)
        return false;
    size_t length = 0;
    text[0] = 0;
    for (char line[128]; length + 64 < sizeof(text) && fgets(line, sizeof(line), own);) {
        char *rest;
        unsigned long first = strtoul(line, &rest, 10);
        strtoul(rest, &rest, 10);
        length +=
            snprintf(text + length, 64, "%lu %lu %lu\n", first, first, strtoul(rest, NULL, 10));
    }
    fclose(own);
    return write_proc_file(pid, name, text);
}

static bool map_ids(pid_t pid, const char *name, unsigned own)
{
    char text[32];
    snprintf(text, sizeof(text), "%u %u 1\n", own, own);
    return (geteuid() == 0 && map_all_ids(pid, name)) || write_proc_file(pid, name, text);
}

static int make_tmpfs(void)
{
    int context = HOST(fsopen, "tmpfs", FSOPEN_CLOEXEC);
    if (context < 0)
        return context;
    int result = HOST(fsconfig, context, FSCONFIG_CMD_CREATE);
    if (result == 0)
        result = HOST(fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID);
    close(context);
    return result;
}

static bool restrict_mount(int mount, bool writable, unsigned flags)
{
    struct mount_attr attributes = {
        .attr_set = MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID | (writable ? 0 : MOUNT_ATTR_RDONLY),
    };
    return HOST(mount_setattr, mount, "", AT_EMPTY_PATH | flags, &attributes, sizeof(attributes)) ==
           0;
}

static bool attach_source(int root, size_t number)
{
    int tree = launch_source(number);
    if (tree < 0)
        return true;
    char name[24];
    snprintf(name, sizeof(name), "%zu", number);
    struct statx status;
    if (host_stat(tree, "", &status) < 0)
        return false;
    long made = S_ISDIR(status.stx_mode) ? HOST(mkdirat, root, name, 0700)
                                         : HOST(mknodat, root, name, S_IFREG | 0600, 0);
    if (made < 0 || !restrict_mount(tree, launch_source_is_writable(number), AT_RECURSIVE) ||
        HOST(move_mount, tree, "", root, name, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return false;
    if (S_ISREG(status.stx_mode)) {
        close(tree);
        source_open(number, root, name);
    }
    return true;
}

/* Root owns the device, so on a writable mount the descriptor could change its mode. */
static void open_random_device(void)
{
    static const char *const mounts[] = {"/dev/urandom", "/dev"};
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY};
    for (size_t i = 0; i < ARRAY_SIZE(mounts) && geteuid() == 0; i++)
        HOST(mount_setattr, AT_FDCWD, mounts[i], 0, &attributes, sizeof(attributes));
    host_open_random();
}

/* chroot is enough: the filter has no call that could undo it, and no descriptor leads outside. */
static bool build_root(void)
{
    int root = make_tmpfs();
    if (root < 0)
        return false;
    for (size_t i = 0; i < sources_count(); i++) {
        int tree = HOST(open_tree, AT_FDCWD, source_path(i),
                        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
        if (tree < 0 && tree != -ENOENT && tree != -EACCES)
            return false;
        source_set_descriptor(i, tree);
    }
    open_random_device();
    if (HOST(move_mount, root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return false;
    for (size_t i = 0; i < sources_count(); i++) {
        if (!attach_source(root, i))
            return false;
    }
    bool entered = restrict_mount(root, false, 0) && fchdir(root) == 0 && chroot(".") == 0;
    close(root);
    return entered;
}

static bool tell(int channel, bool news)
{
    return send(channel, &news, 1, MSG_NOSIGNAL) == 1 && news;
}

static bool hear(int channel)
{
    bool news = false;
    return recv(channel, &news, 1, 0) == 1 && news;
}

bool confine_enter_namespaces(void)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return false;
    long child = HOST(clone, CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET |
                                 CLONE_PARENT | SIGCHLD);
    if (child == 0) {
        close(channel[0]);
        if (!hear(channel[1]) || !tell(channel[1], build_root()))
            _exit(0);
        close(channel[1]);
        return true;
    }

    close(channel[1]);
    if (child > 0) {
        bool mapped = write_proc_file(child, "setgroups", "deny") &&
                      map_ids(child, "uid_map", geteuid()) && map_ids(child, "gid_map", getegid());
        if (tell(channel[0], mapped) && hear(channel[0]))
            _exit(0);
    }
    close(channel[0]);
    return false;
}
