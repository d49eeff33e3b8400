/*
 * /dev, which is a tmpfs with a fixed set of nodes, and /dev/pts, which shows the ptys.
 *
 * A pty keeps the node that it was first looked up as, so a change of owner or mode lasts.
 */
#include "devices.h"
#include "kernel/node.h"
#include "vfs/tty/terminal.h"

#include <dirent.h>
#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#define TTY_GROUP 5
#define PTMX_INODE 2
#define FIRST_SLAVE_INODE 3

static struct filesystem pts_filesystem = {
    .type = "devpts",
    .magic = DEVPTS_SUPER_MAGIC,
    .uncached = true,
    .devices = true,
};

static const struct node_operations pts_node_operations = {
    .set_attributes = node_accept_attributes,
};

static struct node *create_device_node(mode_t mode, dev_t device, uint64_t number)
{
    struct node *node = node_create(&pts_filesystem, &pts_node_operations, S_IFCHR | mode, 0);
    if (node) {
        node->attributes.device = device;
        node->attributes.number = number;
    }
    return node;
}

static struct node *slave_node(struct terminal *terminal)
{
    if (!terminal->node) {
        terminal->node = create_device_node(0620, terminal_device(terminal),
                                            FIRST_SLAVE_INODE + terminal->number);
        if (!terminal->node)
            return NULL;
        terminal->node->attributes.uid = terminal->owner;
        terminal->node->attributes.gid = TTY_GROUP;
    }
    return node_get(terminal->node);
}

static int pts_lookup(struct dentry *dentry)
{
    char name[16];
    struct terminal *terminal = terminal_next(MIN(strtoul(dentry->name, NULL, 10), TERMINALS_MAX));
    snprintf(name, sizeof name, "%u", terminal ? terminal->number : 0);
    if (strcmp(dentry->name, "ptmx") == 0)
        dentry->node = create_device_node(0666, makedev(MAJOR_TERMINAL, MINOR_PTMX), PTMX_INODE);
    else if (terminal && strcmp(dentry->name, name) == 0)
        dentry->node = slave_node(terminal);
    else
        return 0;
    return dentry->node ? 0 : -ENOMEM;
}

static int pts_list(UNUSED struct dentry *directory, struct listing *listing)
{
    for (const struct terminal *terminal = terminal_next(0); terminal;
         terminal = terminal_next(terminal->number + 1)) {
        char name[16];
        snprintf(name, sizeof name, "%u", terminal->number);
        listing_add(listing, name, FIRST_SLAVE_INODE + terminal->number, DT_CHR);
    }
    listing_add(listing, "ptmx", PTMX_INODE, DT_CHR);
    return 0;
}

static int mount_pts(struct dentry *point)
{
    static const struct node_operations operations = {.lookup = pts_lookup, .list = pts_list};
    struct node *root = node_create(&pts_filesystem, &operations, S_IFDIR | 0755, 0);
    if (root) {
        root->attributes.number = 1;
        root->attributes.links = 2;
    }
    return mount_attach(point, root);
}

static int add_nodes(struct dentry *directory)
{
    static const struct {
        const char *name;
        unsigned major, minor;
        const char *link;
    } nodes[] = {
        {"null", MAJOR_MEMORY, MINOR_NULL, NULL},
        {"zero", MAJOR_MEMORY, MINOR_ZERO, NULL},
        {"full", MAJOR_MEMORY, MINOR_FULL, NULL},
        {"random", MAJOR_MEMORY, MINOR_RANDOM, NULL},
        {"urandom", MAJOR_MEMORY, MINOR_URANDOM, NULL},
        {"tty", MAJOR_TERMINAL, MINOR_TTY, NULL},
        {"ptmx", MAJOR_TERMINAL, MINOR_PTMX, NULL},
        {"fd", .link = "/proc/self/fd"},
        {"stdin", .link = "/proc/self/fd/0"},
        {"stdout", .link = "/proc/self/fd/1"},
        {"stderr", .link = "/proc/self/fd/2"},
    };
    int error = 0;
    for (size_t i = 0; i < ARRAY_SIZE(nodes) && !error; i++)
        error = tmpfs_add(directory, nodes[i].name, nodes[i].link ? S_IFLNK | 0777 : S_IFCHR | 0666,
                          makedev(nodes[i].major, nodes[i].minor), nodes[i].link);
    return error;
}

static int mount_dev(struct dentry *point, UNUSED const struct launch_record *record)
{
    int error = tmpfs_mount(point, 0755);
    if (error)
        return error;
    point->node->filesystem->devices = true;
    error = add_nodes(point);
    if (!error)
        error = mount_pts(mount_point(point, "pts"));
    return error ? error : tmpfs_mount(mount_point(point, "shm"), 01777);
}

void devices_register(void)
{
    static struct mount_kind kind = {.name = "dev", .mount = mount_dev};
    mount_register_kind(&kind);
}
