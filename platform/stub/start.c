/*
 * The template's start: the only stub code that runs before the trap filter. It maps the shared
 * memory, installs the handlers, drops the stack that exec gave it, and waits to be forked.
 */
#include "platform/abi/x86_64/identity.h"
#include "platform/stub/x86_64/entry.h"
#include "stub.h"

#include <asm/signal.h>
#include <linux/auxvec.h>
#include <linux/filter.h>
#include <linux/mman.h>
#include <linux/seccomp.h>

#define POINTER_LOW offsetof(struct seccomp_data, instruction_pointer)

/* Traps every call but a 64-bit one from the gate page, where the host-call table decides. */
static const struct sock_filter trap_filter[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CPU_AUDIT_ARCH, 0, 5),
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, POINTER_LOW + 4),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, STUB_BASE >> 32, 0, 3),
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, POINTER_LOW),
    BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, STUB_GATE_BYTES, 1, 0),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
};

static struct template_facts facts;
static uint64_t first_stack_pointer;

static void must(long number, long a, long b, long c, long d, long e)
{
    if (result_is_error(cpu_syscall(number, a, b, c, d, e, 0)))
        cpu_syscall(__NR_exit_group, TEMPLATE_FAILED, 0, 0, 0, 0, 0);
}

static void map_shared(uint64_t address, size_t length, int protection, int descriptor)
{
    must(__NR_mmap, address, length, protection, MAP_SHARED | MAP_FIXED_NOREPLACE, descriptor);
    must(__NR_close, descriptor, 0, 0, 0, 0);
}

static void read_auxiliary_vector(const uint64_t *stack)
{
    const uint64_t *word = stack + stack[0] + 2;
    while (*word++)
        continue;
    for (; word[0] != AT_NULL; word += 2) {
        if (word[0] == AT_SYSINFO_EHDR)
            facts.vdso = word[1];
        else if (word[0] == AT_HWCAP)
            facts.hardware[0] = word[1];
        else if (word[0] == AT_HWCAP2)
            facts.hardware[1] = word[1];
        else if (word[0] == AT_MINSIGSTKSZ)
            facts.signal_stack_minimum = word[1];
        else if (word[0] == AT_EXECFN)
            facts.stack_top = page_up(word[1]); /* the name is the last thing on the stack */
    }
    facts.patched_entry = (uint64_t)stub_patched_entry;
}

void stub_start(uint64_t *initial_stack)
{
    first_stack_pointer = (uint64_t)initial_stack;
    read_auxiliary_vector(initial_stack);
    const long private_bytes = (long)SPACE_THREADS_MAX * (STUB_STACK_BYTES + STUB_LOOKUPS_BYTES);
    must(__NR_mmap, STUB_STACKS, private_bytes, PROT_READ | PROT_WRITE,
         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE | MAP_STACK, -1);
    cpu_syscall(__NR_madvise, STUB_STACKS, private_bytes, MADV_NOHUGEPAGE, 0, 0, 0);
    map_shared(STUB_PUBLISHED, sizeof(struct published), PROT_READ, TEMPLATE_PUBLISHED);
    map_shared(STUB_DOORBELLS, sizeof(struct doorbells), PROT_READ | PROT_WRITE,
               TEMPLATE_DOORBELLS);
    map_shared(STUB_SHARED_AREA, sizeof(struct shared_area), PROT_READ | PROT_WRITE,
               TEMPLATE_SHARED_AREA);
    stub_move_to_stack(stub_thread_at(0));
}

void stub_template(void)
{
    struct stub_thread *self = stub_thread_at(0);
    stub_thread_prepare(self);
    stack_t stack = {(void *)STUB_STACKS, 0, STUB_STACK_BYTES - STUB_THREAD_BYTES};
    must(__NR_sigaltstack, (long)&stack, 0, 0, 0, 0);
    stub_install_handlers();
    stub_learn_cpu(facts.hardware[1]);

    uint64_t stack_bottom = page_down(first_stack_pointer) - MIB;
    must(__NR_munmap, stack_bottom, facts.stack_top - stack_bottom, 0, 0, 0);
    struct sock_fprog program = {ARRAY_SIZE(trap_filter), (struct sock_filter *)trap_filter};
    must(__NR_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, (long)&program, 0,
         0);

    memcpy(self->slot->data, &facts, sizeof(facts));
    stub_thread_start(self);
}

void stub_thread_start(struct stub_thread *self)
{
    /* With no guest code to go back to, it stays here until it is given a context. */
    for (;;)
        stub_cross(self, EVENT_READY);
}
