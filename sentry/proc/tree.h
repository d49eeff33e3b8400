/*
 * The tables that /proc and /sys are made from.
 *
 * Nothing is cached: a node is made for each lookup, and remembers its task only by id. Whoever
 * uses one finds the task again, and does so once more after anything that parks.
 */
#pragma once

#include "kernel/node.h"
#include "sentry/kernel/task/task.h"

struct proc_entry;

struct proc_node {
    struct node node;
    const struct proc_entry *entry; /* NULL for a directory that is only part of a path */

    /* A directory holds the rows of table whose paths start with this prefix. */
    const struct proc_entry *table;
    const char *prefix;
    size_t prefix_length;

    pid_t tid; /* 0 outside the directory of a task */
    int64_t start_time;
    bool per_thread; /* below task/ */
    int number;      /* what the nearest '#' stood for */
};

enum proc_flag {
    PROC_TASK = 1,         /* the number is a task's id */
    PROC_PROCESS_ONLY = 2, /* absent from a thread's directory */
    PROC_PRIVATE = 4,      /* only for those who may inspect the task */
    PROC_DESCRIPTOR = 8,   /* the number is a descriptor, and the mode shows its access */
};

/* A row is a directory, a file or a link, by the member that it sets. A table ends in {0}. */
struct proc_entry {
    /* Directories on the way are implied. A final '#' stands for each number that next gives. */
    const char *path;
    mode_t permissions; /* 0 for the usual ones */
    unsigned flags;
    /* The lowest that is at least from, or -1. */
    int (*next)(const struct proc_node *directory, int from);

    const struct proc_entry *children;

    const char *text;
    const void *context; /* for show */
    int (*show)(const struct proc_node *node, struct text *text);
    /* The same for a file about a task, which has been found. These two may park. */
    int (*show_task)(const struct proc_node *node, struct task *task, struct text *text);
    int (*store)(const struct proc_node *node, struct task *task, const char *text);
    /* For a file about a task that is no text: gives the file its operations. */
    int (*open)(struct task *task, struct file *file);

    const char *link;
    int (*print_link)(char *buffer, size_t size);
    /* A link that jumps to a file. It gives a reference, or NULL if there is no such file. */
    struct dentry *(*target)(const struct proc_node *node, struct task *task);
};

MUST_CHECK int proc_tree_mount(struct dentry *point, struct filesystem *filesystem,
                               const struct proc_entry *table);
/* NULL if it has gone. */
struct task *proc_task(const struct proc_node *node);

/* The tables, and what one file shows for another's table. */
extern const struct proc_entry proc_root_entries[], proc_task_entries[], proc_sysctl_entries[];
extern const struct proc_entry proc_sys_entries[], proc_ipc_entries[], proc_namespace_entries[];
extern struct proc_entry proc_net_entries[], proc_net_setting_entries[];

int proc_show_stat(const struct proc_node *node, struct task *task, struct text *text);
int proc_show_statm(const struct proc_node *node, struct task *task, struct text *text);
int proc_show_status(const struct proc_node *node, struct task *task, struct text *text);
int proc_show_limits(const struct proc_node *node, struct task *task, struct text *text);
int proc_show_maps(const struct proc_node *node, struct task *task, struct text *text);
int proc_show_smaps(const struct proc_node *node, struct task *task, struct text *text);
int proc_show_smaps_rollup(const struct proc_node *node, struct task *task, struct text *text);
int proc_open_memory(struct task *task, struct file *file);
int proc_show_cmdline(const struct proc_node *node, struct task *task, struct text *text);
int proc_show_environ(const struct proc_node *node, struct task *task, struct text *text);
int proc_show_auxv(const struct proc_node *node, struct task *task, struct text *text);
int proc_show_mounts(const struct proc_node *node, struct text *text);
int proc_show_mountinfo(const struct proc_node *node, struct text *text);
int proc_show_filesystems(const struct proc_node *node, struct text *text);
int proc_show_semaphore_limits(const struct proc_node *node, struct text *text);

/* One line of maps. */
void proc_print_area(struct text *text, const struct mm *mm, const struct area *area);

#define NANOSECONDS_PER_TICK (NANOSECONDS_PER_SECOND / 100)
