/*
 * A trampoline stands in for the instructions that lead up to one syscall. They are copied to its
 * start, each with its own length, so an address inside maps back by subtraction. Then it jumps to
 * the stub with the address after the syscall in r11. A short conditional jump among the copies
 * goes to an exit, which is a 5-byte jump to its target.
 */
#pragma once

#include "base.h"

#define TRAMPOLINE_COPIED_MAX 48
#define TRAMPOLINE_CALL_BYTES 13
#define TRAMPOLINE_CHUNK_BYTES (16 * KIB)
#define TRAMPOLINE_CHUNKS_MAX 64
#define JUMP_BYTES 5

struct trampoline {
    unsigned char code[104];
    uint64_t copied; /* bytes */
    uint64_t origin; /* where they came from */
    uint64_t entry;  /* the stub's */
};

/* Where the guest would be, had the site not been patched. */
static inline uint64_t trampoline_origin_of(const struct trampoline *trampoline, uint64_t address)
{
    uint64_t offset = address - (uint64_t)trampoline;
    if (offset < trampoline->copied + TRAMPOLINE_CALL_BYTES)
        return trampoline->origin + MIN(offset, trampoline->copied);
    int32_t distance;
    __builtin_memcpy(&distance, (const char *)address + 1, sizeof(distance));
    return address + JUMP_BYTES + distance;
}
