/* Memory maps, and what /proc says of them. */
#include "tests/guest/harness.h"
#include "tests/guest/privilege.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096L
#define PAGES 64
#define DATA (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static char *map_pages(long count, int protection)
{
    return (char *)CHECK_OK(mmap(NULL, count * PAGE, protection, ANONYMOUS, -1, 0));
}

/* One letter a page: a hole, or its protection as a digit. */
static void read_protections(const char *base, char letters[PAGES + 1])
{
    FILE *maps = fopen("/proc/self/maps", "r");
    memset(letters, '.', PAGES);
    letters[PAGES] = 0;
    for (char line[512]; fgets(line, sizeof(line), maps);) {
        char *rest;
        const char *start = (char *)strtoul(line, &rest, 16);
        const char *end = (char *)strtoul(rest + 1, &rest, 16);
        for (long page = 0; page < PAGES; page++) {
            if (base + page * PAGE >= start && base + page * PAGE < end)
                letters[page] = (char)('0' + (rest[1] == 'r') + 2 * (rest[2] == 'w'));
        }
    }
    fclose(maps);
}

TEST(maps_follow_random_changes)
{
    char *base = map_pages(PAGES, PROT_NONE);
    char model[PAGES + 1] = {0};
    memset(model, '0', PAGES);
    unsigned seed = 1;
    for (int step = 1; step <= 2000; step++) {
        long first = rand_r(&seed) % PAGES;
        long count = 1 + rand_r(&seed) % (PAGES - first);
        int protection = (int[]){PROT_NONE, PROT_READ, DATA}[rand_r(&seed) % 3];
        int choice = rand_r(&seed) % 4;
        char *start = base + first * PAGE;
        if (choice == 0) {
            CHECK_OK(munmap(start, count * PAGE));
        } else if (choice == 1) {
            CHECK_OK(mmap(start, count * PAGE, protection, ANONYMOUS | MAP_FIXED, -1, 0));
        } else {
            long mapped = (long)strcspn(model + first, ".");
            CHECK_EQUAL(mprotect(start, count * PAGE, protection), mapped < count ? -1 : 0);
            count = mapped < count ? mapped : count;
        }
        memset(model + first, choice == 0 ? '.' : '0' + protection, count);
        if (step % 100 == 0) {
            char actual[PAGES + 1];
            read_protections(base, actual);
            CHECK_STRING(actual, model);
        }
    }
}

TEST(a_call_cannot_write_where_the_program_cannot)
{
    char *pages = map_pages(2, DATA);
    int zero = CHECK_OK(open("/dev/zero", O_RDONLY));
    CHECK_OK(mprotect(pages + PAGE, PAGE, PROT_READ));
    CHECK_FAILS(getcwd(pages + PAGE, PAGE) ? 0 : -1, EFAULT);
    CHECK_EQUAL(read(zero, pages, 2 * PAGE), PAGE);
    CHECK_OK(munmap(pages, PAGE));
    CHECK_FAILS(read(zero, pages, 1), EFAULT);
}

TEST(file_mappings_are_shared_or_private)
{
    char byte;
    int file = CHECK_OK(open("file", O_RDWR | O_CREAT, 0600));
    CHECK_OK(ftruncate(file, 2 * PAGE));
    char *shared = (char *)CHECK_OK(mmap(NULL, PAGE, DATA, MAP_SHARED, file, PAGE));
    char *private = (char *)CHECK_OK(mmap(NULL, PAGE, DATA, MAP_PRIVATE, file, PAGE));
    shared[0] = 's';
    CHECK_EQUAL(private[0], 's');
    private[0] = 'p';
    CHECK_OK(msync(shared, PAGE, MS_SYNC));
    CHECK(pread(file, &byte, 1, PAGE) == 1 && byte == 's');
    CHECK_OK(ftruncate(file, 0));
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(*(volatile char *)shared);
    CHECK_EQUAL(WTERMSIG(test_wait(child)), SIGBUS);
}

TEST(a_read_only_descriptor_never_gives_a_writable_mapping)
{
    int file = CHECK_OK(open("file", O_WRONLY | O_CREAT, 0600));
    CHECK_FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, 0), EACCES);
    file = CHECK_OK(open("file", O_RDONLY));
    CHECK_FAILS(mmap(NULL, PAGE, DATA, MAP_SHARED, file, 0), EACCES);
    char *page = (char *)CHECK_OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, 0));
    CHECK_FAILS(mprotect(page, PAGE, DATA), EACCES);
}

TEST(mremap_moves_the_bytes)
{
    char *old = map_pages(2, DATA);
    old[0] = 'x';
    CHECK_FAILS(mremap(old, PAGE, 2 * PAGE + 1, 0), ENOMEM);
    char *moved = (char *)CHECK_OK(mremap(old, PAGE, 100 * PAGE, MREMAP_MAYMOVE));
    CHECK_EQUAL(moved[0], 'x');
    CHECK_FAILS(msync(old, PAGE, MS_ASYNC), ENOMEM);
    CHECK(getcwd(moved + 99 * PAGE, PAGE));
}

TEST(fork_leaves_out_what_it_is_told_to)
{
    char *page = map_pages(1, DATA);
    CHECK_OK(madvise(page, PAGE, MADV_DONTFORK));
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(msync(page, PAGE, MS_ASYNC) == 0);
    CHECK_EQUAL(test_wait(child), 0);
}

TEST(mincore_knows_which_pages_were_touched)
{
    unsigned char resident[3];
    char *pages = map_pages(3, DATA);
    pages[PAGE] = 1;
    CHECK_OK(mincore(pages, 3 * PAGE, resident));
    CHECK(!(resident[0] & 1) && (resident[1] & 1) && !(resident[2] & 1));
}

TEST(limits_refuse_memory)
{
    char *start = sbrk(0);
    CHECK(sbrk(100 * PAGE) == start);
    start[100 * PAGE - 1] = 1;
    CHECK_OK(setrlimit(RLIMIT_DATA, &(struct rlimit){64 << 20, 64 << 20}));
    CHECK_FAILS(sbrk(128 << 20), ENOMEM);
    CHECK_FAILS(mmap(NULL, 128 << 20, DATA, ANONYMOUS, -1, 0), ENOMEM);
    char *reserved = map_pages(32768, PROT_NONE);
    CHECK_FAILS(mprotect(reserved, 128 << 20, DATA), ENOMEM);
    CHECK_OK(setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20}));
    CHECK_FAILS(mmap(NULL, 256 << 20, PROT_NONE, ANONYMOUS, -1, 0), ENOMEM);
}

TEST(locked_memory_is_limited_however_it_comes)
{
    CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 * PAGE, 8 * PAGE}));
    leave_root();
    char *pages = map_pages(9, DATA);
    CHECK_FAILS(syscall(SYS_mlock, pages, 9 * PAGE), ENOMEM);
    CHECK_OK(syscall(SYS_mlock, pages, 6 * PAGE));
    CHECK_OK(syscall(SYS_mlock, pages, 8 * PAGE));
    CHECK_FAILS(mremap(pages, 8 * PAGE, 16 * PAGE, MREMAP_MAYMOVE), EAGAIN);
    CHECK_FAILS(mmap(NULL, PAGE, DATA, ANONYMOUS | MAP_LOCKED, -1, 0), EAGAIN);
    CHECK_OK(syscall(SYS_mlockall, MCL_FUTURE));
    CHECK_FAILS(mmap(NULL, PAGE, DATA, ANONYMOUS, -1, 0), EAGAIN);
    CHECK_OK(syscall(SYS_munlockall));
    CHECK_OK(mmap(NULL, PAGE, DATA, ANONYMOUS | MAP_LOCKED, -1, 0));
    CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, 0}));
    CHECK_FAILS(mmap(NULL, PAGE, DATA, ANONYMOUS | MAP_LOCKED, -1, 0), EPERM);
}

TEST(locked_pages_are_dropped_only_on_purpose)
{
    char *page = map_pages(1, DATA);
    *page = 1;
    CHECK_OK(syscall(SYS_mlock, page, PAGE));
    CHECK_FAILS(madvise(page, PAGE, MADV_DONTNEED), EINVAL);
    CHECK_EQUAL(*page, 1);
    if (madvise(page, PAGE, MADV_DONTNEED_LOCKED) < 0)
        test_skip("needs Linux 5.18");
    CHECK_EQUAL(*page, 0);
}

TEST(a_call_reads_pages_that_are_mapped_only_for_writing)
{
    char *pages = map_pages(PAGES, PROT_WRITE);
    memset(pages, 1, PAGES * PAGE);
    int file = CHECK_OK(memfd_create("copy", 0));
    CHECK_EQUAL(write(file, pages, PAGES * PAGE), PAGES * PAGE);
}

TEST(a_read_stops_at_the_end_of_a_mapped_file_and_loses_nothing)
{
    int file = CHECK_OK(memfd_create("short", 0));
    CHECK_OK(ftruncate(file, PAGE));
    char *pages = (char *)CHECK_OK(mmap(NULL, 2 * PAGE, DATA, MAP_SHARED, file, 0));
    int ends[2];
    CHECK_OK(pipe2(ends, O_NONBLOCK));
    CHECK_EQUAL(write(ends[1], "abc", 3), 3);
    CHECK_FAILS(read(ends[0], pages + PAGE, 3), EFAULT);
    CHECK_EQUAL(read(ends[0], pages, 3), 3);
    CHECK_EQUAL(pread(file, pages + PAGE - 6, 10, 0), 6);
}

TEST(bad_arguments_are_refused)
{
    char *page = map_pages(1, DATA);
    CHECK_FAILS(mmap(NULL, 0, DATA, ANONYMOUS, -1, 0), EINVAL);
    CHECK_FAILS(mmap(NULL, PAGE, DATA, MAP_ANONYMOUS, -1, 0), EINVAL);
    CHECK_FAILS(mmap(NULL, -PAGE, DATA, ANONYMOUS, -1, 0), ENOMEM);
    CHECK_FAILS(mmap(NULL, PAGE, DATA, MAP_PRIVATE, 999, 0), EBADF);
    CHECK_FAILS(mmap(page, PAGE, DATA, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
    CHECK_FAILS(munmap(page + 1, PAGE), EINVAL);
    CHECK_FAILS(madvise(page, PAGE, -1), EINVAL);
}

TEST(the_main_stack_is_where_libc_looks_for_it)
{
    pthread_attr_t attributes;
    char *base;
    size_t size;
    CHECK_EQUAL(pthread_getattr_np(pthread_self(), &attributes), 0);
    pthread_attr_getstack(&attributes, (void **)&base, &size);
    CHECK((char *)&size > base && (char *)&size < base + size && size > 1 << 20);
}

TEST(a_process_reads_and_writes_its_own_memory_by_pid)
{
    char from[] = "bytes";
    char to[sizeof(from)] = "";
    struct iovec source = {from, sizeof(from)};
    struct iovec target = {to, sizeof(to)};
    CHECK_EQUAL(process_vm_readv(getpid(), &target, 1, &source, 1, 0), sizeof(from));
    CHECK_STRING(to, from);
    target.iov_base = test_bad_address();
    CHECK_FAILS(process_vm_writev(getpid(), &source, 1, &target, 1, 0), EFAULT);
}
