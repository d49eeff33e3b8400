/*
 * /proc/PID/ns. Every task is in the same ones, which programs compare to learn whether a pid or a
 * path means the same to both. There is no "user": programs take that file as an offer to make one.
 */
#include "tree.h"

#include <fcntl.h>

#define FIRST_NUMBER 4026532200UL

static int namespace_reopen(struct file *original, struct file *file)
{
    file->operations = original->operations;
    return 0;
}

static struct dentry *namespace_target(const struct proc_node *node, UNUSED struct task *task)
{
    SCOPED_FILE *file = NULL;
    if (file_create_anonymous(node->entry->context, NULL, O_RDONLY, S_IFREG | 0444,
                              FIRST_NUMBER + (node->entry - proc_namespace_entries), &file) < 0)
        return NULL;
    return dentry_for_file(file);
}

/* clang-format off */
#define NAMESPACE(name) \
    {name, .target = namespace_target, \
     .context = &(const struct file_operations){.kind = (name), .reopen = namespace_reopen}}
/* clang-format on */

const struct proc_entry proc_namespace_entries[] = {
    NAMESPACE("cgroup"),
    NAMESPACE("ipc"),
    NAMESPACE("mnt"),
    NAMESPACE("net"),
    NAMESPACE("pid"),
    NAMESPACE("uts"),
    {0},
};
