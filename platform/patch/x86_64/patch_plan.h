/*
 * Working out how to patch one syscall site.
 *
 * A patch replaces one whole instruction by a jump, and leaves every other byte that can run alone.
 * So no thread can be caught halfway through it, and no jump can land inside it. The instruction is
 * one of five bytes or more in the straight run that leads to the syscall. Failing that it is the
 * syscall itself, which has room only for a short jump, to padding that holds the long one.
 */
#pragma once

#include "platform/abi/slot.h"
#include "platform/abi/x86_64/trampoline.h"

/* How much code on either side of a syscall instruction a plan may look at. */
#define PATCH_BYTES_BEFORE 128
#define PATCH_BYTES_AFTER 144

struct patch_site {
    const unsigned char *code;
    size_t length;
    uint64_t address; /* of code[0] */
    size_t offset;    /* of the syscall instruction */
};

struct patch_plan {
    struct trampoline trampoline;
    struct edit edits[2]; /* the first holds the jump to the trampoline */
    size_t edit_count;
    /* Where the trampoline's code holds a distance to something that moves with the site. */
    unsigned char distances[sizeof(((struct trampoline *)0)->code) / sizeof(int32_t)];
    size_t distance_count;
};

/* Returns false if the site is better left to trap. */
bool patch_plan_make(const struct patch_site *site, uint64_t trampoline_address, uint64_t entry,
                     struct patch_plan *plan);
/* Adapts it to a site and a trampoline that lie this much further on. False if out of reach. */
bool patch_plan_move(struct patch_plan *plan, int64_t site_shift, int64_t trampoline_shift);
