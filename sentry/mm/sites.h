/*
 * What the sandbox has learnt about the syscall sites of each program and library. A plan is made
 * once, from the file and never from a guest's memory, and serves every process that maps it.
 */
#pragma once

#include "kernel/node.h"
#include "platform/patch/x86_64/patch_plan.h"

#define SITE_FILES_MAX 128
#define SITES_PER_FILE_MAX 1024

struct site {
    uint64_t offset; /* of the syscall instruction */
    uint16_t traps;
    int16_t plan; /* an index, or one of these */
};

enum {
    SITE_UNPLANNED = -1,
    SITE_REFUSED = -2
};

/* Addresses in a plan are offsets in the file, and its trampoline is at its site's. */
struct site_plan {
    uint64_t offset;
    struct patch_plan patch;
};

struct file_sites {
    struct node *node;
    struct timespec changed;
    struct site *sites; /* sorted */
    size_t site_count;
    struct site_plan *plans; /* in the order that they were made */
    size_t plan_count;
};

/* NULL if there is no room, or if the file has changed since it was first seen. It never moves. */
struct file_sites *sites_of(struct file *file);
/* Counts traps, and plans the patch when there have been enough. Returns the site's plan member. */
int sites_note_traps(struct file_sites *known, struct file *file, uint64_t offset, unsigned count);
/* Before vfs_stop. */
void sites_stop(void);
