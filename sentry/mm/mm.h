/*
 * An address space, as the kernel knows it.
 *
 * The host keeps the real map. Every change to it, whether the stub made it alone or was told to,
 * arrives through the space's map log, and mm_catch_up replays it into a sorted array of areas.
 * The stub is not trusted, so the areas serve the guest's own view and never a security decision.
 */
#pragma once

#include "kernel/file.h"
#include "platform/abi/x86_64/trampoline.h"
#include "platform/guest/thread.h"

#define MM_AREAS_MAX 65530 /* Linux's default for vm.max_map_count */
#define MM_LOWEST_ADDRESS 0x10000UL

enum area_flag {
    AREA_SHARED = 1,
    AREA_MAY_WRITE = 2, /* a shared mapping that is writable, or may be made so */
    AREA_DONT_FORK = 4,
    AREA_LOCKED = 8,
    AREA_STACK = 16,
    AREA_VDSO = 32,
    AREA_VVAR = 64,
    AREA_WRITTEN = 128, /* it has been writable, so it may differ from its file */
};

struct area {
    guest_address start, end;
    uint64_t offset;   /* in the file */
    struct file *file; /* a reference, or NULL */
    uint16_t protection;
    uint16_t flags;
    uint16_t patched; /* how many of the file's plans have been applied */
    uint16_t traps;   /* since then, that the others would have saved */
};

/* A file that a batch in progress has lent to the guest. */
struct loan {
    struct file *file;
    bool may_write;
};

/* The chunks that hold trampolines. */
struct patches {
    unsigned count;
    struct trampoline_chunk {
        guest_address address;
        size_t used; /* bytes */
    } chunks[TRAMPOLINE_CHUNKS_MAX];
};

#define MM_AUXILIARY_WORDS 48

struct mm {
    unsigned references;
    unsigned users; /* tasks */
    struct list_link link;
    struct space *space;
    struct area *areas;
    size_t area_count, area_capacity;

    struct sleep_lock lock; /* held over each batch and fork */
    struct loan loans[LENT_DESCRIPTORS];
    struct mm *forking; /* the child that gets a copy when the map log shows the fork */
    struct patches patches;
    struct range {
        guest_address start, end;
    } patching; /* the code that the batch in progress makes writable for a moment */

    struct delegations *delegations; /* NULL until the first is given */

    /* Set by exec. A fork copies everything from here on. */
    struct file *program;
    guest_address code_start, code_end, data_start, data_end;
    guest_address stack_start, stack_top;
    guest_address arguments_start, arguments_end, environment_start, environment_end;
    uint64_t auxiliary[MM_AUXILIARY_WORDS];

    bool limited;                    /* by RLIMIT_AS or RLIMIT_DATA */
    bool guards_writes;              /* it maps a file that the host would let it make writable */
    bool deny_write_execute;         /* PR_SET_MDWE */
    bool children_may_write_execute; /* PR_MDWE_NO_INHERIT */
    bool has_locked;                 /* it has called mlock or the like */
    bool lock_future;                /* MCL_FUTURE */
    unsigned membarrier_registrations;
};

/* These give the new space's first thread too. They park. */
MUST_CHECK int mm_create(struct mm **mm, struct thread **thread);
MUST_CHECK int mm_fork(struct mm *parent, struct mm **mm, struct thread **thread);
struct mm *mm_get(struct mm *mm);
void mm_put(struct mm *mm);

/* Call it before looking at the areas of any mm but the caller's. */
void mm_catch_up(struct mm *mm);
/* The first area that ends after address, or NULL. Valid until the next mm_catch_up. */
struct area *mm_find(struct mm *mm, guest_address address);
/* The area after this one, or NULL. */
struct area *mm_next(struct mm *mm, struct area *area);
/* Whether the range has no hole, and every page has these PROT_* bits. */
bool mm_covers(struct mm *mm, guest_address start, size_t length, int protection);
/* The size of the areas that have all of these AREA_* and PROT_* bits. */
uint64_t mm_total_bytes(const struct mm *mm, unsigned flags, int protection);
void mm_change_flags(struct mm *mm, guest_address start, guest_address end, unsigned set,
                     unsigned clear);
/* "[heap]", "[stack]", "[vdso]", "[vvar]" or "". */
const char *mm_area_name(const struct mm *mm, const struct area *area);
guest_address mm_break_start(const struct mm *mm);
guest_address mm_break_end(const struct mm *mm);
/* How many areas, in all address spaces, map this file and have these AREA_* bits. */
size_t mm_count_mappings(const struct file *file, unsigned flags);

/* Runs the batch on the current thread, which is one of mm's. loans may be NULL. It parks. */
MUST_CHECK int64_t mm_run(struct mm *mm, struct batch *batch, const struct loan *loans);
/* The same, for a caller that holds mm->lock and has caught up. */
MUST_CHECK int64_t mm_run_locked(struct mm *mm, struct batch *batch, const struct loan *loans);
MUST_CHECK int64_t mm_host_call(struct mm *mm, long number, uint64_t a, uint64_t b, uint64_t c,
                                uint64_t d, uint64_t e);
/* As mmap, for the caller. file is NULL for anonymous memory. */
MUST_CHECK int64_t mm_map(guest_address address, size_t length, int protection, int flags,
                          struct file *file, uint64_t offset);

/* Lets the stub change the map unasked, unless the kernel has something to check first. */
void mm_publish_shortcuts(struct mm *mm);
/* Whether the caller's limits leave room for this much more memory, and this much more data. */
bool mm_has_room(const struct mm *mm, uint64_t length, uint64_t data_length);
/* Checks the caller's RLIMIT_MEMLOCK for this much more. Fails with -EPERM or -EAGAIN. */
MUST_CHECK int mm_admit_locked(struct mm *mm, uint64_t length);
/* How much of the range is locked. */
uint64_t mm_locked_bytes(struct mm *mm, guest_address start, guest_address end);
bool mm_has_shared_writes(const struct mm *mm);

/* The room that the main stack gets under this limit. It is all mapped, and never shrinks. */
uint64_t mm_stack_bytes(uint64_t limit);
void mm_grow_stack(struct mm *mm, uint64_t limit);

void mm_begin_counting_traps(struct mm *mm, const struct file *program);
/* The syscall instruction that ends at address has trapped: patches, if that is safe and pays. */
void mm_note_traps(struct mm *mm, guest_address address, unsigned count);
/* Applies what is known for the code at address at once. Both park. */
void mm_patch_known_sites(struct mm *mm, guest_address address);
