/* A thread's user-visible state on x86-64. Also included from assembly. */
#pragma once

/* Offsets into struct registers, whose order is that of Linux's struct sigcontext. */
#define REGISTER_R8 0
#define REGISTER_R9 8
#define REGISTER_R10 16
#define REGISTER_R11 24
#define REGISTER_R12 32
#define REGISTER_R13 40
#define REGISTER_R14 48
#define REGISTER_R15 56
#define REGISTER_RDI 64
#define REGISTER_RSI 72
#define REGISTER_RBP 80
#define REGISTER_RBX 88
#define REGISTER_RDX 96
#define REGISTER_RAX 104
#define REGISTER_RCX 112
#define REGISTER_RSP 120
#define REGISTER_RIP 128
#define REGISTER_FLAGS 136
#define REGISTERS_BYTES 144

#define FLAG_ALIGNMENT_CHECK 0x40000

#ifndef __ASSEMBLER__

#include "base.h"

#define SYSCALL_INSTRUCTION_BYTES 2
#define USER_ADDRESS_END 0x7ffffffff000UL
#define USER_CODE_SEGMENT 0x33
#define USER_STACK_SEGMENT 0x2b
#define HWCAP2_HAS_FSGSBASE 2

/* Enough for every XSAVE component but AMX's tiles, which a guest cannot turn on. */
#define VECTOR_STATE_MAX 4096

struct registers {
    uint64_t r8, r9, r10, r11, r12, r13, r14, r15;
    uint64_t rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, flags;
};

struct segment_bases {
    uint64_t fs, gs;
};

/* Linux's struct ucontext, as the kernel lays it out: glibc's is longer. */
struct signal_context {
    uint64_t flags;
    uint64_t link;
    uint64_t stack_base;
    uint32_t stack_flags;
    uint32_t stack_padding;
    uint64_t stack_size;
    struct registers registers;
    uint16_t cs, gs, fs, ss;
    uint64_t error_code, trap_number, old_mask, fault_address;
    uint64_t vector_state; /* the address of an XSAVE image, or 0 */
    uint64_t reserved[8];
    uint64_t mask;
};

#define SIGNAL_CONTEXT_FLAGS 7 /* UC_FP_XSTATE | UC_SIGCONTEXT_SS | UC_STRICT_RESTORE_SS */

static inline uint64_t registers_syscall_number(const struct registers *registers)
{
    return registers->rax;
}

static inline void registers_syscall_arguments(const struct registers *registers,
                                               uint64_t arguments[6])
{
    arguments[0] = registers->rdi;
    arguments[1] = registers->rsi;
    arguments[2] = registers->rdx;
    arguments[3] = registers->r10;
    arguments[4] = registers->r8;
    arguments[5] = registers->r9;
}

static inline uint64_t *registers_result(struct registers *registers)
{
    return &registers->rax;
}

static inline uint64_t *registers_stack_pointer(struct registers *registers)
{
    return &registers->rsp;
}

static inline uint64_t *registers_program_counter(struct registers *registers)
{
    return &registers->rip;
}

static inline uint64_t *bases_thread_pointer(struct segment_bases *bases)
{
    return &bases->fs;
}

/* Returns false if DWARF gives no general register that number. */
static inline bool registers_by_dwarf_number(const struct registers *all, size_t number,
                                             uint64_t *value)
{
    const uint64_t in_order[] = {all->rax, all->rdx, all->rcx, all->rbx, all->rsi, all->rdi,
                                 all->rbp, all->rsp, all->r8,  all->r9,  all->r10, all->r11,
                                 all->r12, all->r13, all->r14, all->r15, all->rip};
    if (number >= ARRAY_SIZE(in_order))
        return false;
    *value = in_order[number];
    return true;
}

/* Where a function that has just been called finds its return address. */
static inline uint64_t registers_return_slot(const struct registers *registers)
{
    return registers->rsp;
}

static inline void registers_return_to(struct registers *registers, uint64_t address)
{
    registers->rip = address;
    registers->rsp += sizeof(address);
}

static inline void registers_restart_syscall(struct registers *registers, long number)
{
    registers->rax = number;
    registers->rip -= SYSCALL_INSTRUCTION_BYTES;
}

static inline struct registers registers_for_program(uint64_t entry, uint64_t stack_pointer)
{
    return (struct registers){.rip = entry, .rsp = stack_pointer, .flags = 0x202};
}

static inline uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

/* Linux keeps the CPU's number in the limit of this segment, for its own vDSO. */
static inline unsigned cpu_number(void)
{
    unsigned limit = 0;
    __asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(0x7bU) : "cc");
    return limit & 0xfff;
}

static inline void cpu_relax(void)
{
    __builtin_ia32_pause();
}

static inline long cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#endif
