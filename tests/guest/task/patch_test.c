/*
 * Syscall sites of the shapes that compilers make, each run until it has been patched.
 * test_fast_paths.py checks that they then stop trapping.
 */
#include "tests/guest/harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ROUNDS 5000
#define THREADS 4

/* Each makes the call getpid, but for with_branch(0), which gives -1. */
long with_constant(void);
long with_number(long number);
long with_operand(void);
long with_branch(long wanted);
long in_aligned_loop(long number);
long entered_midway(void);

__asm__(".text\n"
        ".macro function name\n .fill 128, 1, 0x90\n ret\n .p2align 4\n \\name:\n .endm\n"
        "function with_constant\n"
        "    mov $39, %eax\n"
        "midway: syscall\n ret\n"
        "function with_number\n"
        "    mov %rdi, %rax\n syscall\n ret\n .p2align 4\n"
        "function with_operand\n"
        "    mov number(%rip), %eax\n syscall\n ret\n"
        "function with_branch\n"
        "    mov $39, %eax\n test %edi, %edi\n jz 1f\n syscall\n ret\n"
        "1:  mov $-1, %rax\n ret\n"
        "function in_aligned_loop\n"
        "    mov $1, %edx\n .p2align 4\n"
        "2:  mov %edi, %eax\n syscall\n cmp $-4, %rax\n je 2b\n ret\n"
        "function entered_midway\n"
        "    push $39\n pop %rax\n jmp midway\n"
        ".section .rodata\n number: .long 39\n .text\n");

static void *run_shapes(void *unused)
{
    long pid = getpid();
    for (int i = 0; i < ROUNDS; i++) {
        CHECK_EQUAL(with_constant(), pid);
        CHECK_EQUAL(with_number(SYS_getpid), pid);
        CHECK_EQUAL(with_operand(), pid);
        CHECK_EQUAL(with_branch(i % 2), i % 2 ? pid : -1);
        CHECK_EQUAL(in_aligned_loop(SYS_getpid), pid);
    }
    return unused;
}

TEST(shapes_are_patched_while_other_threads_run_them)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run_shapes, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    CHECK_EQUAL(entered_midway(), getpid());
}

TEST(code_that_the_program_has_rewritten_is_left_alone)
{
    unsigned char *code = (unsigned char *)(uintptr_t)with_constant;
    void *page = code - (uintptr_t)code % 4096;
    CHECK_OK(mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC));
    code[1] = SYS_getppid;
    CHECK_OK(mprotect(page, 4096, PROT_READ | PROT_EXEC));
    for (int i = 0; i < 100; i++)
        CHECK_EQUAL(with_constant(), getppid());
}

TEST(a_program_may_take_gs_for_itself)
{
    static long word = 7;
    run_shapes(NULL);
    CHECK_OK(syscall(SYS_arch_prctl, 0x1001, &word));
    for (int i = 0; i < 100; i++) {
        long seen;
        CHECK_EQUAL(with_constant(), getpid());
        __asm__ volatile("mov %%gs:0, %0" : "=r"(seen));
        CHECK_EQUAL(seen, word);
    }
}

static volatile sig_atomic_t steps;

static void count_step(__attribute__((unused)) int signal)
{
    steps++;
}

__attribute__((naked, noinline)) static void flip_trap_flag(void)
{
    __asm__("pushfq; xorq $0x100, (%rsp); popfq; ret");
}

TEST(a_program_may_single_step_through_patched_sites)
{
    run_shapes(NULL);
    CHECK_OK(signal(SIGTRAP, count_step));
    flip_trap_flag();
    long results[] = {with_constant(), with_number(SYS_getpid), with_branch(1)};
    flip_trap_flag();
    for (int i = 0; i < 3; i++)
        CHECK_EQUAL(results[i], getpid());
    CHECK(steps >= 9 && steps < 100);
}
