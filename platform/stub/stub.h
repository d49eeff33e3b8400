/*
 * The stub: the code that sits in every guest address space. Also included from assembly.
 *
 * It has no libc, touches no vector register and never uses the guest's stack. It is not trusted:
 * whatever it does, the guest could do too.
 *
 * A thread comes in by a host signal (a trap, a fault, a kick) or from a patched call site, and
 * runs on its own stack, which is also its host signal stack. A kick that finds it here only sets
 * kicked; every way out, and every sleep on the guest's behalf, checks that flag in a stretch of
 * code that the kick's handler rewinds.
 */
#pragma once

#include "platform/abi/layout.h"
#include "platform/abi/x86_64/registers.h"

/* Offsets into struct stub_thread. */
#define THREAD_SELF REGISTERS_BYTES
#define THREAD_FRAME (THREAD_SELF + 8)
#define THREAD_KICKED (THREAD_FRAME + 8)

#ifndef __ASSEMBLER__

#include "platform/abi/slot.h"

#include <asm/errno.h>
#include <asm/unistd.h>

struct stub_thread {
    struct registers registers; /* the guest's */
    struct stub_thread *self;
    struct signal_context *frame; /* what holds the guest's vector state; NULL if the CPU does */
    volatile bool kicked;
    struct slot *slot;
    struct segment_bases bases; /* as last set; a gs of 0 means that GS points here */
    uint32_t patches_seen;
    uint64_t lookup_count;
};

_Static_assert(offsetof(struct stub_thread, kicked) == THREAD_KICKED, "offsets are out of step");

#define PUBLISHED ((const struct published *)STUB_PUBLISHED)
#define DOORBELLS ((struct doorbells *)STUB_DOORBELLS)
#define SHARED_AREA ((struct shared_area *)STUB_SHARED_AREA)

#define STUB_THREAD_BYTES 256

static inline struct stub_thread *stub_thread_at(uint64_t index)
{
    return (struct stub_thread *)(STUB_STACKS + (index + 1) * STUB_STACK_BYTES - STUB_THREAD_BYTES);
}

/* Assembly. */
long gate_call(long number, long a, long b, long c, long d, long e, long f);
/* -EINTR, and no call, if the thread has been kicked. */
long gate_futex(struct stub_thread *self, const uint64_t arguments[6]);
/* The child starts in stub_thread_start. */
long gate_clone_thread(long flags, struct stub_thread *child);
/* Loads self->frame, or calls stub_frame_kicked. */
_Noreturn void gate_leave(struct stub_thread *self);
/* These survive a fault. They return the count not copied, and the old value or -EFAULT. */
size_t stub_copy(void *to, const void *from, size_t length);
int64_t stub_compare_exchange(uint64_t address, uint32_t expected, uint32_t desired);
void *memcpy(void *to, const void *from, size_t length);
void *memset(void *to, int byte, size_t length);

/* Called from assembly. */
_Noreturn void stub_start(uint64_t *initial_stack);
_Noreturn void stub_template(void);
_Noreturn void stub_thread_start(struct stub_thread *self);
void stub_patched_call(struct stub_thread *self);
void stub_patched_kicked(struct stub_thread *self);
_Noreturn void stub_frame_kicked(struct stub_thread *self);

/* crossing.c. It returns when the sentry sends the thread back with a result. */
void stub_cross(struct stub_thread *self, enum slot_event event);
void stub_call(struct stub_thread *self, enum slot_event event);

/* Copies up to a NUL or a fault, or a little past the NUL. Returns how many bytes it copied. */
size_t stub_copy_string(unsigned char *to, uint64_t address, size_t size);

/* Nonzero if a byte of the word is zero. The lowest bit that is set is in the first such byte. */
static inline uint64_t zero_bytes_of(uint64_t word)
{
    return (word - 0x0101010101010101) & ~word & 0x8080808080808080;
}

/* doorbell.c */
void stub_post_and_wait(struct slot *slot);

/* shortcuts.c. Returns false if the sentry must serve the call. */
bool stub_shortcut(struct stub_thread *self, long number, const uint64_t arguments[6],
                   int64_t *result);

static inline bool stub_is_current(enum generation kind, uint64_t generation)
{
    return generation == PUBLISHED->generations[kind] && cpu_ticks() < PUBLISHED->fresh_until;
}

/* size is STAT_BYTES or STATX_BYTES. */
static inline bool stub_give_status(const struct file_status *status, uint64_t buffer, size_t size)
{
    return !stub_copy((void *)buffer, size == STAT_BYTES ? status->stat : status->statx, size);
}

/* delegation.c */
bool stub_use_delegation(struct slot *slot, long number, const uint64_t arguments[6],
                         int64_t *result);
/* Answers a poll of one descriptor, if its delegation has bytes to read. */
bool stub_poll_delegation(const struct slot *slot, const uint64_t arguments[6]);
/* What the descriptor's delegation has as its scan, or 0. */
uint64_t stub_delegated_scan(const struct slot *slot, int32_t descriptor);

/* lookups.c */
#define LOOKUP_PATH_BYTES 512

struct lookup {
    uint64_t question; /* the call, and below it its flags */
    int32_t directory; /* AT_FDCWD if the path is absolute */
    bool opens;
    uint64_t path, output;
    size_t output_bytes; /* 0 if the result says how many */
    size_t path_words;   /* set it to 0 first; it stays 0 if the path has not been copied */
    uint64_t hash;       /* of the path */
    uint64_t words[LOOKUP_PATH_BYTES / sizeof(uint64_t)];
};

/* A path's last word, and no other, has a zero byte. So no length is needed. */
static inline bool stub_is_path_of(const struct lookup *lookup, const uint64_t *words)
{
    for (size_t i = 0; i < lookup->path_words; i++) {
        if (words[i] != lookup->words[i])
            return false;
    }
    return true;
}

bool stub_recall_lookup(struct stub_thread *self, struct lookup *lookup, long number,
                        const uint64_t arguments[6], int64_t *result);
void stub_cache_lookup(struct stub_thread *self, const struct lookup *lookup, int64_t result);

/* prefetch.c */
bool stub_use_prefetches(struct slot *slot, const struct lookup *lookup, int64_t *result);

/* memory.c */
/* An mprotect, unless the range may have been written or replaced since the map log stood there. */
bool stub_protect_unwritten(uint32_t since, uint64_t address, uint64_t length, uint64_t protection);
bool stub_memory_shortcut(long number, const uint64_t arguments[6], int64_t *result);
int64_t stub_run_batch(struct slot *slot, const uint64_t operands[6]);
/* Returns 0 in the child, which has a slot of its own by then. */
int64_t stub_fork(uint64_t ticket);
/* Whether code was being patched since this thread last asked. Waits for that to end. */
bool stub_patch_intervened(struct stub_thread *self);
/* The start of the trampoline that holds address, or 0. */
uint64_t stub_find_trampoline(uint64_t address);

/* x86_64/context.c */
void stub_install_handlers(void);
void stub_learn_cpu(uint64_t hardware2);
void stub_thread_prepare(struct stub_thread *self);
int64_t stub_get_context(struct stub_thread *self);
_Noreturn void stub_set_context(struct stub_thread *self, unsigned parts, const void *image);
void stub_set_thread_pointer(struct stub_thread *self, uint64_t value);

#endif
