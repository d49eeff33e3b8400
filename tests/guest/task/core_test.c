/* Core files. */
#include "tests/guest/readiness.h"

#include <elf.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/procfs.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static char left_behind[16];

static void allow_core(rlim_t bytes)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_CORE, &limit));
    limit.rlim_cur = bytes;
    int pattern = CHECK_OK(open("/proc/sys/kernel/core_pattern", O_RDONLY));
    if (strcmp(read_once(pattern), "core\n") != 0 || setrlimit(RLIMIT_CORE, &limit) < 0)
        test_skip("this machine leaves no core files in the working directory");
}

static void *spin(void *started)
{
    for (;;)
        *(volatile bool *)started = true;
    return NULL;
}

static pid_t start_dying(int signal)
{
    pid_t child = CHECK_OK(fork());
    if (child != 0)
        return child;
    static volatile bool started;
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, spin, (void *)&started), 0);
    while (!started)
        test_sleep_milliseconds(1);
    snprintf(left_behind, sizeof left_behind, "by %d", getpid());
    raise(signal);
    _exit(1);
}

static int count_threads(const char *notes, size_t length, pid_t first)
{
    int threads = 0;
    for (size_t at = 0; at < length;) {
        const Elf64_Nhdr *note = (const void *)(notes + at);
        at += sizeof *note + (note->n_namesz + 3) / 4 * 4;
        struct elf_prstatus status;
        if (note->n_type == NT_PRSTATUS && threads++ == 0) {
            memcpy(&status, notes + at, sizeof status);
            CHECK(status.pr_pid == first && status.pr_cursig == SIGABRT);
        }
        at += (note->n_descsz + 3) / 4 * 4;
    }
    return threads;
}

TEST(a_core_holds_the_memory_and_every_thread)
{
    allow_core(1 << 28);
    pid_t child = start_dying(SIGABRT);
    siginfo_t info;
    CHECK_OK(waitid(P_PID, child, &info, WEXITED));
    CHECK(info.si_code == CLD_DUMPED && info.si_status == SIGABRT);

    int descriptor = CHECK_OK(open("core", O_RDONLY));
    size_t size = CHECK_OK(lseek(descriptor, 0, SEEK_END));
    const char *core = (char *)CHECK_OK(mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0));
    const Elf64_Ehdr *header = (const void *)core;
    const Elf64_Phdr *segment = (const void *)(core + header->e_phoff);
    CHECK(header->e_type == ET_CORE && segment->p_type == PT_NOTE);
    CHECK_EQUAL(count_threads(core + segment->p_offset, segment->p_filesz, child), 2);
    const Elf64_Phdr *end = segment + header->e_phnum;
    while ((uintptr_t)left_behind - segment->p_vaddr >= segment->p_filesz)
        CHECK(++segment < end);
    const char *text = core + segment->p_offset + ((uintptr_t)left_behind - segment->p_vaddr);
    CHECK_EQUAL(strtol(text + strlen("by "), NULL, 10), child);
}

TEST(the_limit_cuts_a_core_short)
{
    allow_core(65536);
    static char filled[1 << 22];
    CHECK_EQUAL(getrandom(filled, sizeof filled, 0), sizeof filled);
    test_wait(start_dying(SIGQUIT));
    struct stat status;
    CHECK_OK(stat("core", &status));
    CHECK(status.st_size > 0 && status.st_blocks * 512 < (long)sizeof filled / 2);
}

TEST(some_deaths_leave_no_core)
{
    allow_core(0);
    CHECK_EQUAL(test_wait(start_dying(SIGABRT)), SIGABRT);
    allow_core(1 << 28);
    CHECK_EQUAL(test_wait(start_dying(SIGTERM)), SIGTERM);
    CHECK_OK(prctl(PR_SET_DUMPABLE, 0));
    CHECK_EQUAL(test_wait(start_dying(SIGABRT)), SIGABRT);
    CHECK_FAILS(access("core", F_OK), ENOENT);
}
