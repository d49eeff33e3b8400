/*
 * Plans a patch for a syscall instruction among any bytes. A plan must edit only the code that it
 * was shown, lead to its trampoline, and come back after the syscall; and moving it must give the
 * plan that would have been made there.
 *
 * An input is the instruction's offset, the code's alignment, and the code.
 *
 * Links: patch_plan
 */
#include "platform/patch/x86_64/patch_plan.h"

#include "platform/abi/x86_64/registers.h"

#include <stdlib.h>
#include <string.h>

#define SITE 0x7f0000100000UL
#define TRAMPOLINE (SITE + 64 * MIB)
#define SITE_SHIFT (5 * MIB)
#define TRAMPOLINE_SHIFT (300 * MIB)
#define LEA_BYTES 7

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Of an instruction that ends in a 32-bit distance. */
static uint64_t target_of(const unsigned char *bytes, uint64_t address, size_t length)
{
    int32_t distance;
    memcpy(&distance, bytes + length - sizeof(distance), sizeof(distance));
    return address + length + distance;
}

static void check_plan(const struct patch_site *site, const struct patch_plan *plan)
{
    const struct trampoline *trampoline = &plan->trampoline;
    uint64_t call = site->address + site->offset;
    if (plan->edit_count < 1 || plan->edit_count > ARRAY_SIZE(plan->edits) ||
        plan->distance_count > ARRAY_SIZE(plan->distances) ||
        trampoline->copied > TRAMPOLINE_COPIED_MAX ||
        trampoline->origin + trampoline->copied != call)
        abort();
    for (const struct edit *edit = plan->edits; edit < plan->edits + plan->edit_count; edit++) {
        if (edit->length > sizeof(edit->bytes) || edit->address < site->address ||
            edit->address + edit->length > site->address + site->length)
            abort();
    }
    if (target_of(plan->edits[0].bytes, plan->edits[0].address, JUMP_BYTES) != TRAMPOLINE ||
        target_of(trampoline->code + trampoline->copied, TRAMPOLINE + trampoline->copied,
                  LEA_BYTES) != call + SYSCALL_INSTRUCTION_BYTES)
        abort();
    const struct edit *last = &plan->edits[plan->edit_count - 1];
    if (last->address != trampoline->origin ||
        (last != plan->edits &&
         call + SYSCALL_INSTRUCTION_BYTES + (int8_t)last->bytes[1] != plan->edits[0].address))
        abort();
}

static void check_move(struct patch_site site, struct patch_plan *plan)
{
    struct patch_plan fresh;
    site.address += SITE_SHIFT;
    /* Either may find an operand out of reach; a fresh plan then falls back on padding. */
    if (!patch_plan_move(plan, SITE_SHIFT, TRAMPOLINE_SHIFT) ||
        !patch_plan_make(&site, TRAMPOLINE + TRAMPOLINE_SHIFT, STUB_BASE, &fresh) ||
        fresh.edit_count != plan->edit_count)
        return;
    if (memcmp(&fresh.trampoline, &plan->trampoline, sizeof(fresh.trampoline)) != 0)
        abort();
    for (size_t i = 0; i < fresh.edit_count; i++) {
        if (fresh.edits[i].address != plan->edits[i].address ||
            memcmp(fresh.edits[i].bytes, plan->edits[i].bytes, fresh.edits[i].length) != 0)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2 || (size_t)data[0] + SYSCALL_INSTRUCTION_BYTES > size - 2)
        return 0;
    size_t offset = data[0];
    size_t length = MIN(size - 2, offset + SYSCALL_INSTRUCTION_BYTES + PATCH_BYTES_AFTER);
    unsigned char *code = malloc(length);
    if (!code)
        abort();
    memcpy(code, data + 2, length);
    code[offset] = 0x0f;
    code[offset + 1] = 0x05;
    struct patch_site site = {code, length, SITE + data[1], offset};
    struct patch_plan plan;
    if (patch_plan_make(&site, TRAMPOLINE, STUB_BASE, &plan)) {
        check_plan(&site, &plan);
        check_move(site, &plan);
    }
    free(code);
    return 0;
}
