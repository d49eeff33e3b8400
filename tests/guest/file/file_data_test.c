/* Reading, writing and sizing regular files. */
#include "files.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>

#define LARGE (3L << 20)
#define PAGE 4096L

TEST(offsets)
{
    int file = open_with("a", "abcdef");
    char bytes[4];
    int left;
    CHECK_EQUAL(pread(file, bytes, 4, 4), 2);
    CHECK_EQUAL(lseek(file, 0, SEEK_CUR), 0);
    CHECK_EQUAL(lseek(file, -2, SEEK_END), 4);
    CHECK_OK(ioctl(file, FIONREAD, &left));
    CHECK_EQUAL(left, 2);
    CHECK_FAILS(lseek(file, -5, SEEK_CUR), EINVAL);
    CHECK_FAILS(lseek(file, 0, 9), EINVAL);
    CHECK_FAILS(pread(file, bytes, 1, -1), EINVAL);
    CHECK_FAILS(pwrite(file, bytes, 2, INT64_MAX), EINVAL);
    CHECK_EQUAL(lseek(file, 8, SEEK_SET), 8);
    CHECK_EQUAL(read(file, bytes, 4), 0);
    put_text(file, "x");
    CHECK_EQUAL(pread(file, bytes, 4, 5), 4);
    CHECK(memcmp(bytes, "f\0\0x", 4) == 0);
    CHECK_FAILS(ioctl(file, TIOCGWINSZ, bytes), ENOTTY);
}

TEST(files_without_offsets)
{
    int ends[2];
    char byte;
    CHECK_OK(pipe(ends));
    CHECK_FAILS(lseek(ends[0], 0, SEEK_CUR), ESPIPE);
    CHECK_FAILS(fcntl(ends[0], F_ADD_SEALS, F_SEAL_GROW), EPERM);
    int events = CHECK_OK(epoll_create1(0));
    CHECK_EQUAL(lseek(events, 3, SEEK_SET), 0);
    CHECK_FAILS(pread(events, &byte, 1, 0), ESPIPE);
    CHECK_FAILS(readv(events, &(struct iovec){&byte, 0}, 1), EINVAL);
    CHECK_EQUAL(open_status(events).st_uid, 0);
}

TEST(a_reader_at_the_end_sees_what_is_added)
{
    int writer = open_with("a", "one");
    int reader = CHECK_OK(open("a", O_RDONLY));
    CHECK_STRING(next_text(reader), "one");
    CHECK_STRING(next_text(reader), "");
    IN_CHILD(CHECK_EQUAL(pwrite(writer, "two", 3, 3), 3));
    CHECK_STRING(next_text(reader), "two");
}

TEST(appending)
{
    int plain = open_with("a", "1");
    int appender = CHECK_OK(open("a", O_WRONLY | O_APPEND));
    put_text(appender, "2");
    CHECK_EQUAL(pwrite(appender, "3", 1, 0), 1);
    CHECK_EQUAL(lseek(appender, 0, SEEK_CUR), 2);
    CHECK_EQUAL(pwritev2(plain, &(struct iovec){"4", 1}, 1, -1, RWF_APPEND), 1);
    CHECK_EQUAL(lseek(plain, 0, SEEK_CUR), 4);
    CHECK_STRING(text_of("a"), "1234");
    CHECK_FAILS(pwritev2(plain, &(struct iovec){"4", 1}, 1, -1, 1 << 30), EOPNOTSUPP);
}

TEST(appends_from_many_processes_stay_whole)
{
    pid_t children[4];
    for (int i = 0; i < 4; i++) {
        if ((children[i] = CHECK_OK(fork())))
            continue;
        int file = CHECK_OK(open("a", O_WRONLY | O_APPEND | O_CREAT, 0600));
        char letter = 'a' + i;
        for (int j = 0; j < 200; j++)
            CHECK_EQUAL(writev(file, (struct iovec[]){{&letter, 1}, {&letter, 1}}, 2), 2);
        _exit(0);
    }
    for (int i = 0; i < 4; i++)
        CHECK_EQUAL(test_wait(children[i]), 0);
    const char *text = text_of("a");
    CHECK_EQUAL(strlen(text), 1600);
    for (int i = 0; i < 1600; i += 2)
        CHECK_EQUAL(text[i], text[i + 1]);
}

TEST(large_transfers_are_whole)
{
    static unsigned written[LARGE / sizeof(unsigned)], got[LARGE / sizeof(unsigned)];
    for (size_t i = 0; i < LARGE / sizeof(unsigned); i++)
        written[i] = i * 2654435761U;
    int file = open_with("a", "");
    CHECK_EQUAL(write(file, written, LARGE), LARGE);
    struct iovec parts[] = {{got, 5}, {NULL, 0}, {(char *)got + 5, LARGE - 5}};
    CHECK_EQUAL(preadv(file, parts, 3, 0), LARGE);
    CHECK(memcmp(written, got, LARGE) == 0);
}

TEST(bad_buffers_and_modes)
{
    int file = open_with("a", "text");
    char *bad = test_bad_address();
    char byte;
    CHECK_FAILS(read(file, bad, 4), EFAULT);
    CHECK_FAILS(write(file, bad, 4), EFAULT);
    CHECK_FAILS(readv(file, (struct iovec *)bad, 1), EFAULT);
    CHECK_FAILS(syscall(SYS_readv, file, bad, IOV_MAX + 1), EINVAL);
    CHECK_FAILS(readv(file, &(struct iovec){&byte, -1}, 1), EINVAL);
    CHECK_STRING(next_text(file), "text");
    CHECK_EQUAL(read(file, bad, 4), 0);
    CHECK_FAILS(write(CHECK_OK(open("a", O_RDONLY)), "", 0), EBADF);
    CHECK_FAILS(read(CHECK_OK(open("a", O_WRONLY)), &byte, 1), EBADF);
    CHECK_FAILS(read(CHECK_OK(open(".", O_RDONLY)), &byte, 1), EISDIR);
}

TEST(a_read_stops_at_a_fault)
{
    char *pages = test_bad_address();
    CHECK_OK(mprotect(pages, PAGE, PROT_READ | PROT_WRITE));
    int file = open_with("a", "");
    CHECK_OK(ftruncate(file, 2 * PAGE));
    CHECK_EQUAL(read(file, pages, 2 * PAGE), PAGE);
    CHECK_EQUAL(lseek(file, 0, SEEK_CUR), PAGE);
}

TEST(truncation)
{
    int file = open_with("a", "abcdef");
    CHECK_OK(truncate("a", 2));
    CHECK_OK(ftruncate(file, 4));
    char bytes[8];
    CHECK_EQUAL(read(file, bytes, sizeof(bytes)), 4);
    CHECK(memcmp(bytes, "ab\0\0", 4) == 0);
    CHECK_FAILS(ftruncate(file, -1), EINVAL);
    CHECK_FAILS(ftruncate(CHECK_OK(open("a", O_RDONLY)), 0), EINVAL);
    CHECK_FAILS(truncate(".", 0), EISDIR);
    CHECK_OK(open("a", O_RDONLY | O_TRUNC));
    CHECK_EQUAL(open_status(file).st_size, 0);
}

TEST(holes)
{
    int file = open_with("a", "");
    CHECK_EQUAL(pwrite(file, "x", 1, 16 * PAGE), 1);
    CHECK_EQUAL(lseek(file, 0, SEEK_DATA), 16 * PAGE);
    CHECK_OK(ftruncate(file, 0));
    CHECK_EQUAL(pwrite(file, "x", 1, 1L << 30), 1);
    CHECK(open_status(file).st_blocks < 10000);
    CHECK(lseek(file, 0, SEEK_DATA) > LARGE);
    CHECK_EQUAL(lseek(file, 1L << 30, SEEK_HOLE), (1L << 30) + 1);
    CHECK_FAILS(lseek(file, (1L << 30) + 1, SEEK_DATA), ENXIO);
}

TEST(allocation)
{
    int file = open_with("a", "abcdef");
    CHECK_OK(fallocate(file, FALLOC_FL_KEEP_SIZE, 0, PAGE));
    CHECK_EQUAL(open_status(file).st_size, 6);
    CHECK_OK(fallocate(file, 0, PAGE, PAGE));
    CHECK_EQUAL(open_status(file).st_size, 2 * PAGE);
    CHECK_OK(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 2, 2));
    CHECK_STRING(next_text(file), "ab");
    CHECK_FAILS(fallocate(file, 0, 0, 0), EINVAL);
    CHECK_FAILS(fallocate(file, FALLOC_FL_PUNCH_HOLE, 0, 1), EOPNOTSUPP);
    CHECK_FAILS(fallocate(file, 0, INT64_MAX, 1), EFBIG);
    CHECK_FAILS(fallocate(CHECK_OK(open("a", O_RDONLY)), 0, 0, 1), EBADF);
}

TEST(the_size_limit_shortens_and_signals)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGXFSZ);
    CHECK_OK(sigprocmask(SIG_BLOCK, &set, NULL));
    int file = open_with("a", "");
    CHECK_OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){LARGE, LARGE}));
    CHECK_EQUAL(pwrite(file, "abcd", 4, LARGE - 3), 3);
    CHECK_FAILS(sigtimedwait(&set, NULL, &(struct timespec){0}), EAGAIN);
    CHECK_FAILS(pwrite(file, "d", 1, LARGE), EFBIG);
    CHECK_EQUAL(sigtimedwait(&set, NULL, &(struct timespec){0}), SIGXFSZ);
    CHECK_FAILS(ftruncate(file, LARGE + 1), EFBIG);
}

TEST(a_shared_mapping_and_the_calls_agree)
{
    int file = open_with("a", "abcd");
    char *bytes = (char *)CHECK_OK(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    bytes[0] = 'X';
    CHECK_EQUAL(pwrite(file, "Y", 1, 1), 1);
    CHECK_OK(close(file));
    bytes[2] = 'Z';
    CHECK_STRING(bytes, "XYZd");
    CHECK_STRING(text_of("a"), "XYZd");
}

TEST(flushing_and_advice)
{
    int file = open_with("a", "text");
    int ends[2];
    CHECK_OK(pipe(ends));
    CHECK_OK(fsync(file));
    CHECK_OK(fdatasync(CHECK_OK(open(".", O_RDONLY))));
    CHECK_FAILS(fsync(ends[0]), EINVAL);
    CHECK_FAILS(syncfs(-1), EBADF);
    CHECK_OK(sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE));
    CHECK_FAILS(sync_file_range(file, 0, 0, 8), EINVAL);
    CHECK_FAILS(sync_file_range(ends[0], 0, 0, 0), ESPIPE);
    CHECK_EQUAL(posix_fadvise(file, 0, 0, POSIX_FADV_SEQUENTIAL), 0);
    CHECK_EQUAL(posix_fadvise(file, 0, 0, 9), EINVAL);
    CHECK_EQUAL(posix_fadvise(ends[0], 0, 0, POSIX_FADV_NORMAL), ESPIPE);
    CHECK_FAILS(readahead(ends[0], 0, 1), EINVAL);
}

TEST(seals)
{
    int plain = CHECK_OK(memfd_create("plain", 0));
    CHECK_EQUAL(fcntl(plain, F_GET_SEALS), F_SEAL_SEAL);
    CHECK_FAILS(fcntl(plain, F_ADD_SEALS, F_SEAL_GROW), EPERM);
    char name[32] = "";
    CHECK_OK(readlink(path_of(plain), name, sizeof(name) - 1));
    CHECK_STRING(name, "/memfd:plain (deleted)");

    int file = CHECK_OK(memfd_create("sealed", MFD_ALLOW_SEALING));
    put_text(file, "text");
    CHECK_OK(fcntl(file, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK));
    CHECK_FAILS(ftruncate(file, 2), EPERM);
    CHECK_FAILS(write(file, "x", 1), EPERM);
    void *mapped = (void *)CHECK_OK(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, file, 0));
    CHECK_FAILS(fcntl(file, F_ADD_SEALS, F_SEAL_WRITE), EBUSY);
    CHECK_OK(munmap(mapped, PAGE));
    CHECK_OK(fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SEAL));
    CHECK_FAILS(pwrite(file, "x", 1, 0), EPERM);
    CHECK_FAILS(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, file, 0), EPERM);
    CHECK_STRING(text_of(path_of(file)), "text");
    CHECK_FAILS(memfd_create("bad", 1 << 10), EINVAL);
}
