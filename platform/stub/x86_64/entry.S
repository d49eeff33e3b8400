/* The stub's ways in and out, and its only syscall instructions that the filter lets through. */
#include "platform/stub/stub.h"

#include <asm/errno.h>
#include <asm/unistd.h>

#define LABEL(name) .globl name; name:

    .section .gate, "ax"

LABEL(gate_call)
    mov %rdi, %rax
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov %rcx, %rdx
    mov %r8, %r10
    mov %r9, %r8
    mov 8(%rsp), %r9
    syscall
    ret

LABEL(gate_futex)
    mov %rdi, %r11
    mov 0(%rsi), %rdi
    mov 16(%rsi), %rdx
    mov 24(%rsi), %r10
    mov 32(%rsi), %r8
    mov 40(%rsi), %r9
    mov 8(%rsi), %rsi
    mov $__NR_futex, %eax
LABEL(gate_futex_check)
    cmpb $0, THREAD_KICKED(%r11)
    jne gate_futex_kicked
    syscall
LABEL(gate_futex_done)
    ret
LABEL(gate_futex_kicked)
    mov $-EINTR, %rax
    ret

LABEL(gate_clone_thread)
    mov $__NR_clone, %eax
    xor %edx, %edx
    xor %r10d, %r10d
    xor %r8d, %r8d
    syscall
    test %rax, %rax
    jz 1f
    ret
1:  mov %rsp, %rdi
    call stub_thread_start

LABEL(gate_leave)
    mov THREAD_FRAME(%rdi), %rsp
    cmpb $0, THREAD_KICKED(%rdi)
    jne 1f
    mov $__NR_rt_sigreturn, %eax
    syscall
LABEL(gate_leave_done)
1:  and $-16, %rsp
    call stub_frame_kicked

LABEL(gate_restorer)
    mov $__NR_rt_sigreturn, %eax
    syscall

    .text

LABEL(_start)
    mov %rsp, %rdi
    call stub_start

/* Calls stub_template on another stack. */
LABEL(stub_move_to_stack)
    mov %rdi, %rsp
    call stub_template

/*
 * From a trampoline, with the return address in r11. Like a syscall it may change only rax, rcx and
 * r11, so it tests GS without touching the flags. A guest that has taken GS for itself traps.
 */
LABEL(stub_patched_entry)
    rdgsbase %rcx
    bswap %rcx
    lea -(((STUB_BASE >> 40) << 16) | ((STUB_BASE >> 32 & 0xff) << 24))(%rcx), %ecx
    jrcxz 1f
LABEL(stub_foreign_gs)
    ud2
1:  mov %rsp, %gs:REGISTER_RSP
    mov %gs:THREAD_SELF, %rsp
    mov %r11, REGISTER_RIP(%rsp)
    mov %r11, REGISTER_RCX(%rsp)
    pushfq
    pop %r11
    mov %r11, REGISTER_FLAGS(%rsp)
    mov %r11, REGISTER_R11(%rsp)
    mov %rax, REGISTER_RAX(%rsp)
    mov %rdi, REGISTER_RDI(%rsp)
    mov %rsi, REGISTER_RSI(%rsp)
    mov %rdx, REGISTER_RDX(%rsp)
    mov %r8, REGISTER_R8(%rsp)
    mov %r9, REGISTER_R9(%rsp)
    mov %r10, REGISTER_R10(%rsp)
    mov %rbx, REGISTER_RBX(%rsp)
    mov %rbp, REGISTER_RBP(%rsp)
    mov %r12, REGISTER_R12(%rsp)
    mov %r13, REGISTER_R13(%rsp)
    mov %r14, REGISTER_R14(%rsp)
    mov %r15, REGISTER_R15(%rsp)
    cld
    test $FLAG_ALIGNMENT_CHECK, %r11d
    jz 2f
    push $0
    popfq
2:  mov %rsp, %rdi
    call stub_patched_call

/* A kick rewinds to here from anywhere up to stub_patched_done. */
LABEL(stub_patched_leave)
    mov %gs:THREAD_SELF, %rsp
    cmpb $0, THREAD_KICKED(%rsp)
    jne stub_patched_done
    mov REGISTER_RAX(%rsp), %rax
    mov REGISTER_RDI(%rsp), %rdi
    mov REGISTER_RSI(%rsp), %rsi
    mov REGISTER_RDX(%rsp), %rdx
    mov REGISTER_R8(%rsp), %r8
    mov REGISTER_R9(%rsp), %r9
    mov REGISTER_R10(%rsp), %r10
    mov REGISTER_RIP(%rsp), %rcx
    mov REGISTER_FLAGS(%rsp), %r11
    push %r11
    popfq
    mov REGISTER_RSP(%rsp), %rsp
    jmp *%rcx
LABEL(stub_patched_done)
    cld
    mov %rsp, %rdi
    call stub_patched_kicked
    jmp stub_patched_leave

LABEL(stub_copy)
    mov %rdx, %rcx
LABEL(stub_copy_access)
    rep movsb
LABEL(stub_copy_faulted)
    mov %rcx, %rax
    ret

LABEL(stub_compare_exchange)
    mov %esi, %eax
LABEL(stub_exchange_access)
    lock cmpxchg %edx, (%rdi)
    ret
LABEL(stub_exchange_faulted)
    mov $-EFAULT, %rax
    ret

/* Faults on purpose, so that the handler gets to see one of the host's signal frames. */
LABEL(stub_probe)
    ud2
    ret

LABEL(memcpy)
    mov %rdi, %rax
    mov %rdx, %rcx
    rep movsb
    ret

LABEL(memset)
    mov %rdi, %r8
    mov %esi, %eax
    mov %rdx, %rcx
    rep stosb
    mov %r8, %rax
    ret

    .section .note.GNU-stack, "", @progbits
