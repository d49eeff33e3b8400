/*
 * Working out how to patch one syscall site.
 *
 * A patch replaces one whole instruction by a jump, and leaves every other byte that can run alone.
 * So no thread can be caught halfway through it, and no jump can land inside it. The instruction is
 * one of five bytes or more in the straight run that leads to the syscall. Failing that it is the
 * syscall itself, which has room only for a short jump, to padding that holds the long one.
 */
#pragma once

#include "trampoline.h"

/* How much code on either side of a syscall instruction a plan may look at. */
#define PATCH_BYTES_BEFORE 128
#define PATCH_BYTES_AFTER 144

struct patch_site {
    const unsigned char *code;
    size_t length;
    uint64_t address; /* of code[0] */
    size_t offset;    /* of the syscall instruction */
};

struct patch_edit {
    uint64_t address;
    size_t length;
    unsigned char bytes[16];
};

struct patch_plan {
    struct trampoline trampoline;
    struct patch_edit edits[2];
    size_t edit_count;
};

/* Returns false if the site is better left to trap. */
bool patch_plan_make(const struct patch_site *site, uint64_t trampoline_address, uint64_t entry,
                     struct patch_plan *plan);
