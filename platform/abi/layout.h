/*
 * Where the stub lives in every guest address space. Also included from assembly.
 *
 * The range lies just under Linux's base for position-independent programs. The host's mmap does
 * not get that far down, and the sanitizers' runtimes leave it to the application. No address here
 * is a secret.
 */
#pragma once

#define STUB_BASE 0x550000000000

/* Syscall instructions in this page are judged by the host-call table; all others trap. */
#define STUB_GATE_BYTES 0x1000
#define STUB_TEXT_BYTES 0x10000

/* Private: each thread's stack, with its struct stub_thread at the top. */
#define STUB_STACKS (STUB_BASE + 0x20000)
#define STUB_STACK_BYTES 0x10000
#define SPACE_THREADS_MAX 4096
/* The far end of the first stack, which nothing reaches. membarrier drops it. */
#define STUB_BARRIER_PAGE STUB_STACKS

/* Private too: what each thread remembers of lookups. */
#define STUB_LOOKUPS (STUB_STACKS + SPACE_THREADS_MAX * STUB_STACK_BYTES)
#define STUB_LOOKUPS_BYTES 0x18000

/* Shared by every guest: struct published, which only the sentry can write, and the doorbells. */
#define STUB_PUBLISHED (STUB_BASE + 0x2fff0000)
#define STUB_DOORBELLS (STUB_BASE + 0x30000000)

/* Shared with the sentry alone: struct shared_area, which ends in the threads' slots. */
#define STUB_SHARED_AREA (STUB_DOORBELLS + 0x20000)

/* Parts of files that the first threads are reading in large pieces. */
#define STUB_READ_MAPS (STUB_BASE + 0x60000000)
#define STUB_READ_MAP_BYTES 0x1000000
#define STUB_READ_MAP_COUNT 32

#define STUB_END (STUB_BASE + 0x80000000)
