/*
 * Calls that the stub may answer from memory: repeated lookups, and those on a delegated
 * descriptor. Each case changes something behind the answer, which must then change too.
 */
#include "tests/guest/harness.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REPEATS 40
#define PAGE 4096L
#define NUMBERS 2000
#define NUMBERS_PER_TURN 50

static void append(const char *path, const char *text)
{
    int descriptor = CHECK_OK(open(path, O_WRONLY | O_CREAT | O_APPEND, 0644));
    CHECK_EQUAL(write(descriptor, text, strlen(text)), strlen(text));
    close(descriptor);
}

/* With an access time in the future, a read leaves no trace, so the file is sent ahead. */
static int open_new(const char *text)
{
    append("file", text);
    CHECK_OK(utimensat(AT_FDCWD, "file",
                       (struct timespec[]){{time(NULL) + 100, 0}, {0, UTIME_OMIT}}, 0));
    return CHECK_OK(open("file", O_RDONLY));
}

static const char *read_text(int descriptor, size_t length)
{
    static char text[64];
    text[CHECK_OK(read(descriptor, text, length))] = 0;
    return text;
}

/* Processes that wait on it make no call that reaches the sentry. */
static _Atomic int *shared_counter(void)
{
    return (_Atomic int *)CHECK_OK(
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

/* The size, or minus the error: the same every time. */
static long size_of(const char *path)
{
    long first = 0;
    for (int i = 0; i < REPEATS; i++) {
        struct stat status;
        long size = stat(path, &status) == 0 ? status.st_size : -errno;
        first = i ? first : size;
        CHECK_EQUAL(size, first);
    }
    return first;
}

TEST(lookups_follow_changes_by_another_process)
{
    for (long step = 0; step < 4; step++) {
        CHECK_EQUAL(size_of("file"), step == 0 || step == 3 ? -ENOENT : step);
        pid_t child = CHECK_OK(fork());
        if (child == 0) {
            if (step == 2)
                rename("file", "other");
            else
                append("file", "x");
            _exit(0);
        }
        CHECK_EQUAL(test_wait(child), 0);
    }
}

TEST(lookups_follow_the_working_directory)
{
    append("file", "abc");
    CHECK_OK(mkdir("folder", 0755));
    CHECK_EQUAL(size_of("file"), 3);
    CHECK_OK(chdir("folder"));
    CHECK_EQUAL(size_of("file"), -ENOENT);
}

TEST(lookups_follow_ids_and_modes)
{
    CHECK_OK(mkdir("folder", 0700));
    append("folder/file", "abc");
    CHECK_EQUAL(size_of("folder/file"), 3);
    CHECK_OK(geteuid() == 0 ? seteuid(1) : chmod("folder", 0));
    CHECK_EQUAL(size_of("folder/file"), -EACCES);
    CHECK_OK(getuid() == 0 ? seteuid(0) : chmod("folder", 0700));
}

TEST(lookups_in_proc_are_never_kept)
{
    CHECK_EQUAL(size_of("/proc/self/fd/50"), -ENOENT);
    CHECK_OK(dup2(open_new("abc"), 50));
    CHECK_EQUAL(size_of("/proc/self/fd/50"), 3);
    close(50);
    CHECK_EQUAL(size_of("/proc/self/fd/50"), -ENOENT);
}

TEST(a_repeated_readlink_minds_its_buffer)
{
    char text[8];
    CHECK_OK(symlink("target", "link"));
    for (int i = 0; i < REPEATS; i++) {
        CHECK_EQUAL(readlink("link", text, sizeof(text)), 6);
        CHECK(memcmp(text, "target", 6) == 0);
        memset(text, 0, sizeof(text));
        CHECK_EQUAL(readlink("link", text, 3), 3);
        CHECK_STRING(text, "tar");
        CHECK_FAILS(readlink("link", test_bad_address(), sizeof(text)), EFAULT);
    }
}

TEST(an_open_file_shows_later_writes)
{
    struct stat status;
    int descriptor = open_new("abc");
    CHECK_STRING(read_text(descriptor, 2), "ab");
    append("file", "def");
    CHECK(fstat(descriptor, &status) == 0 && status.st_size == 6);
    CHECK_STRING(read_text(descriptor, 60), "cdef");
    CHECK_STRING(read_text(descriptor, 60), "");
    append("file", "g");
    CHECK_STRING(read_text(descriptor, 60), "g");
}

TEST(large_reads_follow_writes_and_truncation)
{
    static char piece[65536];
    int descriptor = open_new("");
    CHECK_OK(truncate("file", 40 << 20));
    for (int version = 0; version < 2; version++) {
        for (off_t offset = 0; offset < 39 << 20; offset += (1 << 20) - 1) {
            CHECK_EQUAL(pread(descriptor, piece, sizeof(piece), offset), sizeof(piece));
            CHECK_EQUAL(piece[0], offset == 0 ? version : 0);
        }
        int writer = CHECK_OK(open("file", O_WRONLY));
        CHECK_EQUAL(write(writer, "\1", 1), 1);
        close(writer);
    }
    CHECK_OK(truncate("file", 3 * sizeof(piece) + 5));
    for (int i = 0; i < 3; i++)
        CHECK_EQUAL(read(descriptor, piece, sizeof(piece)), sizeof(piece));
    CHECK_EQUAL(read(descriptor, piece, sizeof(piece)), 5);
    CHECK_EQUAL(read(descriptor, piece, sizeof(piece)), 0);
}

static void *read_two(void *descriptor)
{
    CHECK_STRING(read_text(*(int *)descriptor, 2), "cd");
    return NULL;
}

TEST(threads_copies_and_children_share_the_offset)
{
    pthread_t thread;
    int descriptor = open_new("abcdefghijkl");
    CHECK_STRING(read_text(descriptor, 2), "ab");
    pthread_create(&thread, NULL, read_two, &descriptor);
    pthread_join(thread, NULL);
    CHECK_EQUAL(lseek(descriptor, 1, SEEK_CUR), 5);
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(strcmp(read_text(descriptor, 2), "fg") != 0);
    CHECK_EQUAL(test_wait(child), 0);
    CHECK_STRING(read_text(CHECK_OK(dup(descriptor)), 2), "hi");
    CHECK_STRING(read_text(descriptor, 60), "jkl");
    CHECK_FAILS(lseek(descriptor, -100, SEEK_CUR), EINVAL);
}

TEST(a_close_frees_the_number_and_ends_no_later_lock)
{
    int descriptor = open_new("abc");
    CHECK_FAILS(read(descriptor, test_bad_address(), 1), EFAULT);
    CHECK_OK(close(descriptor));
    CHECK_FAILS(close(descriptor), EBADF);
    CHECK_EQUAL(open("file", O_RDONLY), descriptor);
    int other = CHECK_OK(open("file", O_RDONLY));
    CHECK_OK(close(other));
    CHECK_OK(fcntl(descriptor, F_SETLK, &(struct flock){.l_type = F_RDLCK}));
    CHECK_EQUAL(dup(0), other);
    struct flock probe = {.l_type = F_WRLCK};
    CHECK_OK(fcntl(descriptor, F_OFD_GETLK, &probe));
    CHECK_EQUAL(probe.l_type, F_RDLCK);
}

TEST(closing_the_last_duplicate_ends_a_whole_file_lock)
{
    int other = open_new("abc");
    _Atomic int *step = shared_counter();
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        int descriptor = CHECK_OK(open("file", O_RDONLY));
        int copy = CHECK_OK(fcntl(descriptor, F_DUPFD, 0));
        CHECK_OK(flock(descriptor, LOCK_EX));
        CHECK(close(descriptor) == 0 && close(copy) == 0);
        for (*step = 1; *step == 1;)
            sched_yield();
        _exit(0);
    }
    while (*step == 0)
        sched_yield();
    int result = flock(other, LOCK_EX | LOCK_NB);
    *step = 2;
    CHECK_EQUAL(result, 0);
    CHECK_EQUAL(test_wait(child), 0);
}

TEST(a_new_watch_sees_the_close)
{
    struct inotify_event event;
    int watcher = CHECK_OK(inotify_init1(IN_NONBLOCK));
    int descriptor = open_new("abc");
    CHECK_OK(inotify_add_watch(watcher, "file", IN_CLOSE_NOWRITE));
    CHECK_OK(close(descriptor));
    CHECK_EQUAL(read(watcher, &event, sizeof(event)), sizeof(event));
}

TEST(a_watch_sees_the_close_of_a_file_that_has_moved_under_it)
{
    char events[256];
    _Atomic int *step = shared_counter();
    int watcher = CHECK_OK(inotify_init1(IN_NONBLOCK));
    CHECK_OK(mkdir("watched", 0755));
    CHECK_OK(inotify_add_watch(watcher, "watched", IN_CLOSE_NOWRITE));
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        int descriptor = open_new("abc");
        CHECK(rename("file", "watched/file") == 0 && close(descriptor) == 0);
        for (*step = 1; *step == 1;)
            sched_yield();
        _exit(0);
    }
    while (*step == 0)
        sched_yield();
    ssize_t length = read(watcher, events, sizeof(events));
    *step = 2;
    CHECK(length > 0);
    CHECK_EQUAL(test_wait(child), 0);
}

TEST(dev_null_takes_writes_only_while_it_is_the_descriptor)
{
    int descriptor = CHECK_OK(open("/dev/null", O_WRONLY));
    for (int i = 0; i < REPEATS; i++)
        CHECK_EQUAL(write(descriptor, "abc", 3), 3);
    CHECK_OK(dup2(CHECK_OK(open("file", O_WRONLY | O_CREAT, 0644)), descriptor));
    CHECK_EQUAL(write(descriptor, "abc", 3), 3);
    CHECK_EQUAL(size_of("file"), 3);
}

TEST(opening_alone_moves_no_access_time)
{
    struct stat status;
    append("file", "abc");
    CHECK_OK(utimensat(AT_FDCWD, "file", (struct timespec[]){{1000, 0}, {0, UTIME_OMIT}}, 0));
    CHECK_OK(close(CHECK_OK(open("file", O_RDONLY))));
    CHECK_OK(chmod("file", 0600));
    CHECK(stat("file", &status) == 0 && status.st_atime == 1000);
}

static char *map_over(char *address, int protection, int descriptor, off_t offset)
{
    return (char *)CHECK_OK(mmap(address, PAGE, protection, MAP_PRIVATE | (address ? MAP_FIXED : 0),
                                 descriptor, offset));
}

TEST(mapping_a_file_over_itself_gives_its_bytes)
{
    int descriptor = CHECK_OK(open("file", O_WRONLY | O_CREAT, 0644));
    for (int page = 0; page < 4; page++)
        CHECK_EQUAL(pwrite(descriptor, &"abcd"[page], 1, page * PAGE), 1);
    close(descriptor);
    descriptor = open_new("");
    char *base = (char *)CHECK_OK(mmap(NULL, 4 * PAGE, PROT_READ, MAP_PRIVATE, descriptor, 0));
    for (int round = 0; round < 2; round++) {
        char *page = map_over(base + PAGE, PROT_READ | PROT_WRITE, descriptor, PAGE);
        CHECK_EQUAL((*page)++, 'b');
    }
    base = (char *)CHECK_OK(mmap(NULL, 4 * PAGE, PROT_READ, MAP_PRIVATE, descriptor, 0));
    CHECK_EQUAL(*map_over(base + PAGE, PROT_READ, descriptor, 3 * PAGE), 'd');

    base = (char *)CHECK_OK(mmap(NULL, 4 * PAGE, PROT_READ, MAP_PRIVATE, descriptor, 0));
    CHECK_OK(mmap(base, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0));
    CHECK_EQUAL(*map_over(base, PROT_READ, descriptor, 0), 'a');
}

/* Slowly enough for the reader to wait for each, and so to start coalescing its reads. */
static void write_in_turn(int pipe_end, _Atomic int *next, int own)
{
    for (int number; (number = *next) < NUMBERS;) {
        if (number / NUMBERS_PER_TURN % 2 != own) {
            sched_yield();
            continue;
        }
        for (volatile int delay = 0; delay < 5000; delay++)
            continue;
        if (number % 64 == 0)
            CHECK_FAILS(write(pipe_end, test_bad_address(), 1), EFAULT);
        CHECK_EQUAL(write(pipe_end, &number, sizeof(number)), sizeof(number));
        ++*next;
    }
}

TEST(short_writes_to_a_pipe_keep_their_order_and_outlive_the_writer)
{
    static int numbers[NUMBERS + 4096];
    int ends[2];
    _Atomic int *next = shared_counter();
    CHECK_OK(pipe(ends));
    for (int own = 0; own < 2; own++) {
        if (CHECK_OK(fork()) == 0) {
            write_in_turn(ends[1], next, own);
            raise(SIGKILL);
        }
    }
    close(ends[1]);
    size_t length = 0;
    for (ssize_t count; (count = CHECK_OK(read(ends[0], (char *)numbers + length, 2 * PAGE)));)
        length += count;
    CHECK_EQUAL(length, NUMBERS * sizeof(*numbers));
    for (int i = 0; i < NUMBERS; i++)
        CHECK_EQUAL(numbers[i], i);
}
