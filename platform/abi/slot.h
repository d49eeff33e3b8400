/*
 * The memory that the stub and the sentry share, and what they say through it.
 *
 * A thread and the sentry take turns on the thread's slot. The stub posts an event and rings the
 * doorbell of its CPU; the sentry answers with a command; the stub carries that out and either
 * posts EVENT_DONE or goes back to the guest's code.
 *
 * The guest can write all of this but struct published. The sentry copies a value out before it
 * checks it, and a lie harms only the address space that told it.
 */
#pragma once

#include "fastpath.h"
#include "layout.h"
#include "platform/abi/x86_64/registers.h"

#include <stdatomic.h>

/* The host signal that makes a thread come to the sentry. */
#define KICK_SIGNAL 10

/* close(LEND_REQUEST, descriptor, ticket) is never run: the sentry answers it with a file. */
#define LEND_REQUEST 0x7fffff00
#define LENT_DESCRIPTORS 2

/* Planning a patch costs as much as several traps, and most sites run only once or twice. */
#define TRAPS_BEFORE_PATCH 4

enum slot_state {
    SLOT_NEW,
    SLOT_POSTED,
    SLOT_PARKED, /* the sentry has it, and will take a while */
    SLOT_ANSWERED,
};

enum slot_event {
    EVENT_READY,        /* a new thread's first */
    EVENT_TRAPPED_CALL, /* a syscall instruction */
    EVENT_PATCHED_CALL,
    EVENT_FOREIGN_CALL, /* through the 32-bit or x32 entry */
    EVENT_KICKED,
    EVENT_FAULT,
    EVENT_LOST_WRITE, /* a write that came with COMMAND_SET_CONTEXT faulted */
    EVENT_DONE,
    EVENT_GONE, /* never posted: the host process has died */
};

/* Before any command the stub makes the slot's writes. */
enum slot_command {
    COMMAND_RETURN,       /* to the guest, with result */
    COMMAND_SET_CONTEXT,  /* to the guest, with registers; operands: CONTEXT_* bits, image offset */
    COMMAND_GET_CONTEXT,  /* the bases, and the vector state at offset 0; result is its length */
    COMMAND_BATCH,        /* operands: count, offset, BATCH_* bits, map log head to expect */
    COMMAND_FUTEX,        /* operands are the arguments; a kick ends it with -EINTR */
    COMMAND_CLONE_THREAD, /* operands: the new thread's index; result is its host tid */
    COMMAND_FORK,         /* operands: the child's ticket */
    COMMAND_EXIT,
    COMMAND_COPY_IN,          /* operands: address, length, offset; result is the count */
    COMMAND_COPY_OUT,         /* likewise */
    COMMAND_COMPARE_EXCHANGE, /* operands: address, expected, desired; result is the old value */
};

enum {
    CONTEXT_BASES = 1,
    CONTEXT_VECTOR_STATE = 2,
    CONTEXT_FRESH_VECTOR_STATE = 4,
};

enum {
    BATCH_IF_UNCHANGED = 1, /* fails with -EAGAIN unless the map log's head is as given */
    BATCH_PATCH = 2,        /* code is briefly not executable: other threads retry their faults */
};

/* Steps of a batch that are not host calls. */
enum {
    STEP_COPY = -1,        /* address, length, offset in the slot's data */
    STEP_ZERO = -2,        /* address, length */
    STEP_SCATTER = -4,     /* -, length, offset in the slot's data of an array of struct edit */
    STEP_TRAMPOLINES = -3, /* the address of a new chunk of them */
};

/* A batch stops at the first step that fails. Its result is that of the last step it ran. */
struct step {
    int64_t number;
    uint64_t arguments[6];
};

#define BATCH_STEPS_MAX 32

struct edit {
    uint64_t address;
    uint64_t length;
    unsigned char bytes[16];
};

/* Guest bytes that have a copy in the slot's data. */
struct window {
    uint64_t address;
    uint32_t offset;
    uint32_t length;
};

#define SLOT_WINDOWS 8
#define SLOT_WRITES 16
#define SLOT_DATA_BYTES (148 * KIB)
#define SEND_AHEAD_BYTES (64 * KIB)

struct fault {
    int32_t signal;
    int32_t code;
    uint64_t address;
    uint64_t error_code;
    uint64_t trap_number;
};

/* The part of a task that the stub serves calls from. */
struct task_mirror {
    int32_t pid, tid, parent_pid;
    uint32_t uid, euid, gid, egid;
    uint32_t shares;          /* SHARES_* bits */
    _Atomic uint64_t blocked; /* the stub writes this, then reads pending */
    _Atomic uint64_t pending; /* the sentry writes this, then reads blocked */
    uint64_t clear_tid_address;
    uint64_t robust_list;
};

struct slot {
    _Atomic uint32_t state;
    _Atomic uint32_t sleeping; /* the thread is in a futex wait on state */
    uint32_t bell;             /* this thread's bit in the doorbells */
    uint32_t event;
    uint32_t command;
    uint8_t window_count;
    uint8_t write_count;
    uint8_t unseen_traps; /* at this call's site, for calls that the stub served */
    int64_t result;
    uint64_t operands[6];
    struct registers registers;
    struct window windows[SLOT_WINDOWS]; /* sent ahead with a call */
    struct window writes[SLOT_WRITES];
    struct task_mirror mirror;
    struct cache_hint cache_hint;
    struct fault fault;
    struct segment_bases bases;
    _Alignas(64) uint64_t call_count, trap_count; /* for --diagnostic statistics */
    uint32_t prefetch_uses[PREFETCH_USES];
    _Alignas(64) unsigned char data[SLOT_DATA_BYTES];
    struct inline_file inline_file;
};

/* A host call that changed the memory map, and its result. A fork is entered as clone. */
struct map_log_entry {
    int32_t number;
    int32_t descriptor;
    uint64_t arguments[4];
    uint64_t offset;
    int64_t result;
};

#define MAP_LOG_ENTRIES 64

struct shared_area {
    _Atomic uint32_t map_log_head; /* moved by the stub, under its memory lock */
    _Atomic uint32_t map_log_tail;
    uint32_t memory_shortcuts; /* whether the stub may change the map unasked */
    uint32_t traps_to_report;  /* how many of a thread's first traps cross, whatever the call */
    uint64_t break_start;
    uint64_t break_end;
    struct fastpath fastpath;
    struct map_log_entry map_log[MAP_LOG_ENTRIES];
    struct fastpath_buffers buffers;
    struct slot slots[SPACE_THREADS_MAX];
};

#define SERVERS_MAX 32
#define HOST_THREADS_MAX 16384
#define BELL_WORDS (HOST_THREADS_MAX / 64)
#define BELL_WORDS_PER_BIT (BELL_WORDS / 64)

/* A guest that scribbles here delays others until they ring again, and no more. */
struct doorbell {
    _Alignas(64) _Atomic uint64_t summary; /* which words to look at */
    _Atomic uint32_t asleep;               /* the server is in a futex wait on this */
    _Atomic uint32_t invited;              /* by another server, to try being a polling server */
    _Atomic uint64_t words[BELL_WORDS];
};

struct doorbells {
    _Atomic uint64_t crowded_until;   /* in ticks: nobody polls before then */
    _Atomic uint32_t crowded_for;     /* in microseconds, the last time */
    _Atomic uint32_t polling_servers; /* a bit for each; nobody else wants their CPUs */
    struct doorbell bells[SERVERS_MAX];
};

#define SYSCALL_NUMBERS 512
#define CPUS_MAX 1024

/* What to send ahead for one argument: nothing, one of these, or that many bytes. */
enum {
    AHEAD_STRING = 0xffff,
    AHEAD_BYTES = 0xfffe,
    AHEAD_VECTORS = 0xfffd,
    AHEAD_STRINGS = 0xfffc,
    AHEAD_WORDS = 0xfffb,
};

struct published {
    bool shortcuts;
    bool patching;
    bool strict;
    uint32_t ticks_per_microsecond;
    _Alignas(64) _Atomic uint64_t generations[GENERATION_COUNT];
    _Atomic uint64_t fresh_until; /* in ticks: the host's files are looked at again after that */
    _Alignas(64) uint8_t server_of_cpu[CPUS_MAX];
    uint16_t send_ahead[SYSCALL_NUMBERS][6];
};

/* What the template knows of itself, and sends with EVENT_READY. */
struct template_facts {
    uint64_t vdso;
    uint64_t stack_top;
    uint64_t hardware[2];
    uint64_t signal_stack_minimum;
    uint64_t patched_entry;
};

/* The descriptors that the template starts with. It closes them once they are mapped. */
enum {
    TEMPLATE_PUBLISHED,
    TEMPLATE_DOORBELLS,
    TEMPLATE_SHARED_AREA,
};

/* The exit statuses of a stub that cannot start. */
enum {
    TEMPLATE_FAILED = 1,
    TEMPLATE_UNSUPPORTED_CPU,
};

/* How a forked child maps the area that it is lent: shared, fixed, for reading and writing. */
#define SHARED_AREA_MAP_ARGUMENTS \
    ((uint64_t[6]){STUB_SHARED_AREA, sizeof(struct shared_area), 0x3, 0x11})

_Static_assert(STUB_LOOKUPS + SPACE_THREADS_MAX * STUB_LOOKUPS_BYTES <= STUB_PUBLISHED, "overlap");
_Static_assert(sizeof(struct doorbells) <= STUB_SHARED_AREA - STUB_DOORBELLS, "doorbells overflow");
_Static_assert(sizeof(struct shared_area) <= STUB_READ_MAPS - STUB_SHARED_AREA, "area overflows");

static inline bool range_meets_stub(uint64_t address, uint64_t length)
{
    return address < STUB_END && (address >= STUB_BASE || length > STUB_BASE - address);
}

static inline bool result_is_error(int64_t result)
{
    return result < 0 && result > -4096;
}
