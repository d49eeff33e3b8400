/* The mount tables. No source is named, since a guest is told no host path. */
#include "tree.h"

#include <limits.h>
#include <string.h>
#include <sys/sysmacros.h>

static void print_mount_point(struct text *text, const struct filesystem *filesystem)
{
    char path[PATH_MAX];
    ssize_t length = dentry_describe(filesystem->root, path, sizeof path);
    for (ssize_t i = 0; i < length; i++) {
        if (strchr(" \t\n\\", path[i]))
            text_printf(text, "\\%03o", path[i]);
        else
            text_append(text, &path[i], 1);
    }
}

static const char *access_word(const struct filesystem *filesystem)
{
    return filesystem->read_only ? "ro" : "rw";
}

static const char *more_options(const struct filesystem *filesystem)
{
    if (filesystem->no_execute)
        return "nosuid,nodev,noexec";
    return filesystem->devices ? "nosuid" : "nosuid,nodev";
}

int proc_show_mounts(UNUSED const struct proc_node *node, struct text *text)
{
    LIST_FOR_EACH(struct filesystem, filesystem, mount_list(), link) {
        text_printf(text, "%s ", filesystem->type);
        print_mount_point(text, filesystem);
        text_printf(text, " %s %s,%s 0 0\n", filesystem->type, access_word(filesystem),
                    more_options(filesystem));
    }
    return 0;
}

int proc_show_mountinfo(UNUSED const struct proc_node *node, struct text *text)
{
    LIST_FOR_EACH(struct filesystem, filesystem, mount_list(), link) {
        const struct dentry *parent = filesystem->root->parent;
        text_printf(text, "%u %u %u:%u / ", filesystem->id,
                    parent ? parent->node->filesystem->id : filesystem->id,
                    major(filesystem->device), minor(filesystem->device));
        print_mount_point(text, filesystem);
        text_printf(text, " %s,%s - %s %s %s\n", access_word(filesystem), more_options(filesystem),
                    filesystem->type, filesystem->type, access_word(filesystem));
    }
    return 0;
}

int proc_show_filesystems(UNUSED const struct proc_node *node, struct text *text)
{
    LIST_FOR_EACH(struct filesystem, filesystem, mount_list(), link) {
        const struct filesystem *first = LIST_ITEM(mount_list()->first, struct filesystem, link);
        while (strcmp(first->type, filesystem->type) != 0)
            first = LIST_ITEM(first->link.next, struct filesystem, link);
        if (first == filesystem)
            text_printf(text, "nodev\t%s\n", filesystem->type);
    }
    return 0;
}
