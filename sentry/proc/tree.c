/*
 * Serves the tables of tree.h as a file system.
 *
 * An inode number is a hash of the path, so it is the same for every lookup and in every listing.
 */
#include "tree.h"

#include "proc.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROOT_INODE 1
#define FNV_PRIME 16777619U

static const struct node_operations directory_operations, file_operations, link_operations,
    jump_operations;

static struct proc_node *proc_node_of(struct node *node)
{
    return CONTAINER_OF(node, struct proc_node, node);
}

struct task *proc_task(const struct proc_node *node)
{
    struct task *task = task_find(node->tid);
    return task && task->start_time == node->start_time ? task : NULL;
}

int proc_find_process(const struct file *file, struct process **process)
{
    if (!file->node || file->node->operations != &directory_operations)
        return -EBADF;
    const struct proc_node *node = proc_node_of(file->node);
    if (!node->entry || !(node->entry->flags & PROC_TASK) || node->per_thread)
        return -EBADF;
    const struct task *task = proc_task(node);
    *process = task ? task->process : NULL;
    return task ? 0 : -ESRCH;
}

static bool is_shut_out(const struct proc_node *node, const struct task *task)
{
    return (node->entry->flags & PROC_PRIVATE) && !task_may_inspect(task);
}

static uint64_t inode_number(const struct proc_node *directory, const char *name)
{
    uint32_t hash = (directory->node.attributes.number ^ '/') * FNV_PRIME;
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * FNV_PRIME;
    return MAX(hash, ROOT_INODE + 1);
}

static mode_t entry_mode(const struct proc_entry *entry)
{
    if (entry->link || entry->print_link || entry->target)
        return S_IFLNK | 0777;
    if (entry->children)
        return S_IFDIR | (entry->permissions ? entry->permissions : 0555);
    return S_IFREG | (entry->permissions ? entry->permissions : entry->store ? 0644 : 0444);
}

/* The rest of the row's path, or NULL if the row is not below this directory. */
static const char *path_below(const struct proc_node *directory, const struct proc_entry *entry)
{
    if (strncmp(entry->path, directory->prefix, directory->prefix_length) != 0 ||
        (directory->per_thread && (entry->flags & PROC_PROCESS_ONLY)))
        return NULL;
    return entry->path + directory->prefix_length;
}

/* The number that name puts in place of the pattern's '#', or -1. */
static int match_number(const char *pattern, const char *name)
{
    size_t stem = strlen(pattern) - 1;
    if (strncmp(pattern, name, stem) != 0)
        return -1;
    const char *digits = name + stem;
    size_t length = strspn(digits, "0123456789");
    if (length == 0 || length > 9 || digits[length] || (digits[0] == '0' && length > 1))
        return -1;
    return atoi(digits);
}

static bool number_exists(const struct proc_node *directory, const struct proc_entry *entry,
                          int number)
{
    /* /proc lists only processes, but answers to any thread's id. */
    if ((entry->flags & PROC_TASK) && !directory->tid)
        return number > 0 && task_find(number);
    return number >= 0 && entry->next(directory, number) == number;
}

static void set_owner(struct proc_node *node)
{
    const struct task *task = node->tid ? proc_task(node) : NULL;
    struct attributes *attributes = &node->node.attributes;
    if (!task || !task->credentials)
        return;
    bool open_to_all = attributes->mode == (S_IFDIR | 0555);
    /* A process that may not be dumped can still list its own descriptors. */
    bool own_directory = S_ISDIR(attributes->mode) && task->process == task_current()->process;
    if (task->process->dumpable || open_to_all || own_directory) {
        attributes->uid = task->credentials->euid;
        attributes->gid = task->credentials->egid;
    }
}

static struct proc_node *create_child(struct dentry *dentry, const struct proc_entry *entry)
{
    const struct proc_node *directory = proc_node_of(dentry->parent->node);
    mode_t mode = entry ? entry_mode(entry) : S_IFDIR | 0555;
    const struct node_operations *operations = S_ISDIR(mode)   ? &directory_operations
                                               : S_ISREG(mode) ? &file_operations
                                               : entry->target ? &jump_operations
                                                               : &link_operations;
    dentry->node = node_create(directory->node.filesystem, operations, mode, sizeof *directory);
    if (!dentry->node)
        return NULL;
    struct proc_node *child = proc_node_of(dentry->node);
    child->node.attributes.number = inode_number(directory, dentry->name);
    child->node.attributes.links = S_ISDIR(mode) ? 2 : 1;
    child->entry = entry;
    child->table = entry ? entry->children : directory->table;
    child->prefix = "";
    child->tid = directory->tid;
    child->start_time = directory->start_time;
    child->per_thread = directory->per_thread;
    child->number = directory->number;
    return child;
}

static void take_number(struct proc_node *node, int number)
{
    node->number = number;
    if (node->entry->flags & PROC_TASK) {
        node->per_thread = node->tid != 0;
        node->tid = number;
        node->start_time = task_find(number)->start_time;
    }
    if (node->entry->flags & PROC_DESCRIPTOR) {
        const struct file *file = descriptor_table_peek(proc_task(node)->descriptors, number, NULL);
        node->node.attributes.mode =
            S_IFLNK | (file_is_readable(file) ? 0500 : 0) | (file_is_writable(file) ? 0300 : 0);
        node->node.attributes.size = 64;
    }
}

static int directory_lookup(struct dentry *dentry)
{
    const struct proc_node *directory = proc_node_of(dentry->parent->node);
    size_t length = strlen(dentry->name);
    if (directory->tid && !proc_task(directory))
        return 0;
    for (const struct proc_entry *entry = directory->table; entry->path; entry++) {
        const char *rest = path_below(directory, entry);
        if (!rest)
            continue;
        bool numbered = entry->next && !strchr(rest, '/');
        int number = numbered ? match_number(rest, dentry->name) : -1;
        if (numbered ? !number_exists(directory, entry, number)
                     : strcspn(rest, "/") != length || strncmp(rest, dentry->name, length) != 0)
            continue;

        bool implied = !numbered && rest[length] == '/';
        struct proc_node *child = create_child(dentry, implied ? NULL : entry);
        if (!child)
            return -ENOMEM;
        if (implied) {
            child->prefix = entry->path;
            child->prefix_length = directory->prefix_length + length + 1;
        }
        if (numbered)
            take_number(child, number);
        set_owner(child);
        break;
    }
    return 0;
}

static int directory_list(struct dentry *dentry, struct listing *listing)
{
    const struct proc_node *directory = proc_node_of(dentry->node);
    char name[NAME_MAX + 1];
    if (directory->tid && !proc_task(directory))
        return -ENOENT;
    for (const struct proc_entry *entry = directory->table; entry->path; entry++) {
        const char *rest = path_below(directory, entry);
        if (!rest)
            continue;
        int length = strcspn(rest, "/");
        bool implied = rest[length] == '/';
        unsigned char type = implied ? DT_DIR : IFTODT(entry_mode(entry));
        if (entry->next && !implied) {
            for (int n = entry->next(directory, 0); n >= 0; n = entry->next(directory, n + 1)) {
                snprintf(name, sizeof name, "%.*s%d", length - 1, rest, n);
                listing_add(listing, name, inode_number(directory, name), type);
            }
            continue;
        }
        const struct proc_entry *first = directory->table;
        while (strncmp(first->path, entry->path, directory->prefix_length + length + 1) != 0)
            first++;
        snprintf(name, sizeof name, "%.*s", length, rest);
        if (first == entry)
            listing_add(listing, name, inode_number(directory, name), type);
    }
    return 0;
}

/* Programs count a process's threads by the links of its task directory. */
static int directory_refresh(struct dentry *dentry)
{
    struct proc_node *directory = proc_node_of(dentry->node);
    const struct task *task = directory->tid ? proc_task(directory) : NULL;
    if (task && directory->table[0].path && (directory->table[0].flags & PROC_TASK))
        directory->node.attributes.links = 2 + MAX(task->process->task_count, 1U);
    return 0;
}

static int entry_generate(struct node *plain, struct text *text)
{
    const struct proc_node *node = proc_node_of(plain);
    struct task *task = node->tid ? proc_task(node) : NULL;
    if (node->tid && !task)
        return -ESRCH;
    if (node->entry->show_task)
        return is_shut_out(node, task) ? -EACCES : node->entry->show_task(node, task, text);
    if (node->entry->show)
        return node->entry->show(node, text);
    text_append(text, node->entry->text, strlen(node->entry->text));
    return 0;
}

static int entry_store(struct node *plain, const char *bytes, UNUSED size_t length)
{
    const struct proc_node *node = proc_node_of(plain);
    struct task *task = proc_task(node);
    return task || !node->tid ? node->entry->store(node, task, bytes) : -ESRCH;
}

static int file_open(struct file *file)
{
    static const struct generator generator = {.generate = entry_generate, .store = entry_store};
    const struct proc_node *node = proc_node_of(file->node);
    struct task *task = node->tid ? proc_task(node) : NULL;
    if (task && is_shut_out(node, task))
        return -EACCES;
    if (node->entry->open)
        return task ? node->entry->open(task, file) : -ESRCH;
    if (file_is_writable(file) && !node->entry->store)
        return -EACCES;
    return generated_open(file, &generator);
}

static ssize_t link_read(struct dentry *dentry, char *buffer)
{
    const struct proc_entry *entry = proc_node_of(dentry->node)->entry;
    return entry->link ? snprintf(buffer, PATH_MAX, "%s", entry->link)
                       : entry->print_link(buffer, PATH_MAX);
}

static int jump_follow(struct dentry *dentry, struct dentry **target)
{
    const struct proc_node *node = proc_node_of(dentry->node);
    struct task *task = proc_task(node);
    if (task && !task_may_inspect(task))
        return -EACCES;
    *target = task ? node->entry->target(node, task) : NULL;
    return *target ? 0 : -ENOENT;
}

static ssize_t jump_read(struct dentry *dentry, char *buffer)
{
    struct dentry *target;
    ssize_t result = jump_follow(dentry, &target);
    if (result < 0)
        return result;
    result = dentry_describe(target, buffer, PATH_MAX);
    dentry_put(target);
    return result;
}

static const struct node_operations directory_operations = {
    .lookup = directory_lookup,
    .list = directory_list,
    .refresh = directory_refresh,
};
static const struct node_operations file_operations = {.open = file_open};
static const struct node_operations link_operations = {.read_link = link_read};
static const struct node_operations jump_operations = {
    .read_link = jump_read,
    .follow = jump_follow,
};

int proc_tree_mount(struct dentry *point, struct filesystem *filesystem,
                    const struct proc_entry *table)
{
    struct node *node =
        node_create(filesystem, &directory_operations, S_IFDIR | 0555, sizeof(struct proc_node));
    if (node) {
        node->attributes.number = ROOT_INODE;
        proc_node_of(node)->table = table;
        proc_node_of(node)->prefix = "";
    }
    return mount_attach(point, node);
}
