#include "sentry/kernel/task/core_dump.h"

#include <elf.h>
#include <string.h>

const uint16_t core_machine = EM_X86_64;

void core_describe_registers(const struct task *task, elf_gregset_t general, elf_fpregset_t *vector)
{
    const struct registers *own = &task->thread->registers;
    const struct context *context = &task->resumption.context;
    /* clang-format off */
    struct user_regs_struct shown = {
        .r8 = own->r8, .r9 = own->r9, .r10 = own->r10, .r11 = own->r11,
        .r12 = own->r12, .r13 = own->r13, .r14 = own->r14, .r15 = own->r15,
        .rdi = own->rdi, .rsi = own->rsi, .rbp = own->rbp, .rbx = own->rbx,
        .rdx = own->rdx, .rax = own->rax, .rcx = own->rcx, .rsp = own->rsp,
        .rip = own->rip, .eflags = own->flags, .orig_rax = UINT64_MAX,
        .cs = USER_CODE_SEGMENT, .ss = USER_STACK_SEGMENT,
        .fs_base = context->bases.fs, .gs_base = context->bases.gs,
    };
    /* clang-format on */
    memcpy(general, &shown, sizeof shown);
    memcpy(vector, context->vector_state, sizeof *vector);
}
