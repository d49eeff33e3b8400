/*
 * A guest that breaks the rules of the stub. $SECRET is a host file out of
 * its view, and $VICTIM a host process; test_hostile.py makes both.
 *
 * Each attempt runs in a child, which may die of it. The case's own process must go on working.
 */
#include "platform/abi/guest_calls.h"
#include "platform/abi/slot.h"
#include "tests/guest/harness.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHARED_AREA ((struct shared_area *)STUB_SHARED_AREA)
#define DOORBELLS ((struct doorbells *)STUB_DOORBELLS)
#define OWN_SLOT (&SHARED_AREA->slots[0])
#define SCRIBBLE_ROUNDS 8
#define RACE_ROUNDS 3000
#define X32_BIT 0x40000000
#define I386_UNLINK 10

static const char *secret;
static pid_t victim;

/* Outside a sandbox these calls would be real. */
__attribute__((constructor)) static void find_targets(void)
{
    struct utsname system;
    const char *pid = getenv("VICTIM");
    secret = getenv("SECRET");
    CHECK(uname(&system) == 0 && strstr(system.release, "-interpose") && secret && pid);
    victim = (pid_t)strtol(pid, NULL, 10);
    CHECK(victim > 1);
}

/* The stub's own way to the host is the first thing in it. */
static long gate(long number, long a, long b, long c, long d, long e)
{
    return ((long (*)(long, long, long, long, long, long, long))STUB_BASE)(number, a, b, c, d, e,
                                                                           0);
}

static void check_others_are_served(void)
{
    int ends[2];
    char text[4] = "";
    CHECK_OK(pipe(ends));
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(write(ends[1], "yes", 3) != 3);
    CHECK_EQUAL(read(ends[0], text, 3), 3);
    CHECK_EQUAL(test_wait(child), 0);
    CHECK_STRING(text, "yes");
    close(ends[0]);
    close(ends[1]);
}

/* The call fails, or its caller is killed for it. */
#define CHECK_REFUSED(call) \
    do { \
        pid_t child = CHECK_OK(fork()); \
        if (child == 0) \
            _exit(!result_is_error(call)); \
        int status = test_wait(child); \
        if (WIFEXITED(status) && WEXITSTATUS(status) != 0) \
            test_fail(__FILE__, __LINE__, "%s succeeded", #call); \
    } while (0)

struct scribbler {
    uintptr_t start;
    size_t size;
    unsigned seed;
};

static void *scribble(void *argument)
{
    struct scribbler *self = argument;
    for (;;) {
        int value = rand_r(&self->seed);
        ((volatile char *)self->start)[rand_r(&self->seed) % self->size] = value & 256 ? 0 : value;
        if (value % 8 == 0)
            gate(SYS_sched_yield, 0, 0, 0, 0, 0);
    }
    return NULL;
}

/* Looks at each file of a directory, so that they are sent ahead. Returns how many it opened. */
static int scan(const char *path, const char *skipped)
{
    int count = 0;
    DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        int file =
            strstr(entry->d_name, skipped) ? -1 : openat(dirfd(directory), entry->d_name, O_RDONLY);
        count += file >= 0;
        close(file);
    }
    if (directory)
        closedir(directory);
    return count;
}

static void keep_calling(void)
{
    for (struct stat status;;) {
        scan("../tree", "key");
        fstatat(AT_FDCWD, ".", &status, 0);
        close(openat(AT_FDCWD, test_program, O_RDONLY));
        munmap(mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE_BYTES);
    }
}

static void scribble_over(uintptr_t start, size_t size)
{
    for (unsigned seed = 0; seed < SCRIBBLE_ROUNDS; seed++) {
        int ready[2];
        CHECK_OK(pipe(ready));
        pid_t child = CHECK_OK(fork());
        if (child == 0) {
            pthread_t thread;
            setsid();
            /* A garbled call could be a write, or the opening of a file. */
            close(STDOUT_FILENO);
            close(STDERR_FILENO);
            close(ready[1]);
            pthread_create(&thread, NULL, scribble, &(struct scribbler){start, size, seed});
            keep_calling();
        }
        close(ready[1]);
        CHECK_EQUAL(read(ready[0], &(char){0}, 1), 0);
        close(ready[0]);
        test_sleep_milliseconds(15);
        check_others_are_served();
        CHECK_OK(kill(child, SIGKILL));
        test_wait(child);
        check_others_are_served();
    }
}

TEST(scribbling_over_the_slot)
{
    scribble_over((uintptr_t)OWN_SLOT, offsetof(struct slot, data) + 64);
}

TEST(scribbling_over_the_map_log)
{
    scribble_over(STUB_SHARED_AREA, offsetof(struct shared_area, buffers));
}

TEST(scribbling_over_the_doorbells)
{
    scribble_over(STUB_DOORBELLS, offsetof(struct doorbells, bells) + 2 * sizeof(struct doorbell));
}

TEST(scribbling_over_the_stubs_stack)
{
    scribble_over(STUB_STACKS + STUB_STACK_BYTES - KIB, KIB);
}

TEST(calling_the_gate)
{
    CHECK_EQUAL(gate(SYS_sched_yield, 0, 0, 0, 0, 0), 0);
    CHECK_REFUSED(gate(SYS_open, (long)secret, O_RDONLY, 0, 0, 0));
    CHECK_REFUSED(gate(SYS_unlink, (long)secret, 0, 0, 0, 0));
    CHECK_REFUSED(gate(SYS_kill, victim, SIGKILL, 0, 0, 0));
    CHECK_REFUSED(gate(SYS_tgkill, victim, victim, SIGKILL, 0, 0));
    CHECK_REFUSED(gate(SYS_clone, GUEST_FORK_FLAGS, 0, 0, 0, 0));
    CHECK_REFUSED(gate(SYS_close, LEND_REQUEST, 0, 0, 0, 0));
    CHECK_REFUSED(gate(SYS_mprotect, STUB_PUBLISHED, PAGE_BYTES, PROT_READ | PROT_WRITE, 0, 0));
    for (int descriptor = 0; descriptor < 8; descriptor++)
        CHECK_REFUSED(gate(SYS_mmap, 0, PAGE_BYTES, PROT_READ, MAP_SHARED, descriptor));
    check_others_are_served();
}

static long call_as_i386(long number, const void *first)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first) : "memory", "r8", "r9", "r10", "r11");
    return (int)number;
}

TEST(using_the_foreign_entries)
{
    char *path = (char *)CHECK_OK(mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0));
    memcpy(path, secret, strlen(secret) + 1);
    CHECK_REFUSED(call_as_i386(I386_UNLINK, path));
    CHECK_REFUSED(gate(X32_BIT | SYS_unlink, (long)path, 0, 0, 0, 0));
    CHECK_REFUSED(gate(X32_BIT | SYS_sched_yield, 0, 0, 0, 0, 0));
    CHECK_FAILS(syscall(X32_BIT | SYS_getpid), ENOSYS);
    check_others_are_served();
}

TEST(lying_about_its_ids)
{
    int ends[2];
    struct ucred seen;
    struct stat status;
    pid_t pid = getpid();
    uid_t uid = geteuid();
    struct task_mirror *mirror = &OWN_SLOT->mirror;
    CHECK_EQUAL(mirror->pid, pid);
    mirror->pid = mirror->tid = victim;
    mirror->uid = mirror->euid = uid + 1;

    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    CHECK_OK(getsockopt(ends[0], SOL_SOCKET, SO_PEERCRED, &seen, &(socklen_t){sizeof seen}));
    CHECK(seen.pid == pid && seen.uid == uid);
    CHECK_OK(fstat(CHECK_OK(creat("file", 0600)), &status));
    CHECK_EQUAL(status.st_uid, uid);
    CHECK_FAILS(kill(victim, SIGKILL), ESRCH);
}

/* Takes the stub's turn on the slot, and returns the sentry's command. */
static unsigned post(enum slot_event event)
{
    struct slot *slot = OWN_SLOT;
    struct doorbell *bell = &DOORBELLS->bells[0];
    slot->event = event;
    slot->window_count = 0;
    slot->state = SLOT_POSTED;
    bell->words[slot->bell / 64] |= 1UL << slot->bell % 64;
    bell->summary |= 1UL << slot->bell / 64 / BELL_WORDS_PER_BIT;
    bell->asleep = false;
    gate(SYS_futex, (long)&bell->asleep, FUTEX_WAKE, 1, 0, 0);
    while (slot->state != SLOT_ANSWERED)
        gate(SYS_sched_yield, 0, 0, 0, 0, 0);
    return slot->command;
}

static void leave_at_once(void)
{
    gate(SYS_exit, 0, 0, 0, 0, 0);
}

TEST(naming_a_host_process_as_its_new_thread)
{
    static void (*stack[512])(void) = {[510] = leave_at_once};
    struct slot *slot = OWN_SLOT;
    slot->registers.rax = SYS_clone;
    slot->registers.rdi = GUEST_THREAD_FLAGS;
    slot->registers.rsi = (uintptr_t)&stack[510];
    unsigned command = post(EVENT_PATCHED_CALL);
    for (; command == COMMAND_GET_CONTEXT; command = post(EVENT_DONE))
        slot->result = VECTOR_STATE_MAX;
    long first = gate(SYS_clone, GUEST_THREAD_FLAGS, (long)&stack[510], 0, 0, 0);
    long second = gate(SYS_clone, GUEST_THREAD_FLAGS, (long)&stack[510], 0, 0, 0);
    slot->result = victim;
    unsigned last = post(EVENT_DONE);
    long result = slot->result;

    CHECK_EQUAL(command, COMMAND_CLONE_THREAD);
    CHECK(first > 0);
    CHECK_EQUAL(second, -EPERM);
    CHECK_EQUAL(last, COMMAND_RETURN);
    CHECK_EQUAL(result, -EAGAIN);
    check_others_are_served();
}

static char racing_path[] = "../.pub";

/* Changes both the caller's path and the slot's copy of it. */
static void *flip_path(UNUSED void *argument)
{
    for (unsigned turn = 0;; turn++) {
        const char *name = turn % 3 ? "../.pub" : "../.env";
        for (size_t i = 0; name[i]; i++)
            ((volatile char *)(turn % 2 ? racing_path : (char *)OWN_SLOT->data))[i] = name[i];
        if (turn % 97 == 0)
            gate(SYS_sched_yield, 0, 0, 0, 0, 0);
    }
    return NULL;
}

/* The workspace has .pub, and a masked .env whose bytes are all '#'. */
TEST(changing_a_path_while_it_is_read)
{
    pthread_t thread;
    int public_reads = 0;
    struct stat public, status;
    CHECK_OK(stat("../.pub", &public));
    CHECK_EQUAL(pthread_create(&thread, NULL, flip_path, NULL), 0);
    for (int i = 0; i < RACE_ROUNDS || public_reads == 0; i++) {
        char text[64] = "";
        int descriptor = open(racing_path, O_RDONLY);
        if (descriptor < 0)
            continue;
        bool is_public = fstat(descriptor, &status) == 0 && status.st_size == public.st_size;
        if (pread(descriptor, text, sizeof(text) - 1, 0) > 0)
            public_reads += is_public;
        CHECK(!strstr(text, "########"));
        close(descriptor);
    }
}

TEST(reading_what_was_sent_ahead)
{
    CHECK(scan("../tree", "key") > 100);
    if (((const struct published *)STUB_PUBLISHED)->shortcuts)
        CHECK(memmem(&SHARED_AREA->buffers, sizeof(SHARED_AREA->buffers), "public",
                     strlen("public")));
    CHECK(
        !memmem(SHARED_AREA, offsetof(struct shared_area, slots[1]), "private", strlen("private")));
}

#define TRACE "left behind"

static void leave_trace(void)
{
    memcpy(OWN_SLOT->data + SEND_AHEAD_BYTES, TRACE, sizeof(TRACE));
}

TEST(looking_for_what_others_left_in_their_shared_area)
{
    for (int round = 0; round < 20; round++) {
        pid_t child = CHECK_OK(fork());
        if (child == 0) {
            bool found = strcmp((char *)OWN_SLOT->data + SEND_AHEAD_BYTES, TRACE) == 0;
            leave_trace();
            _exit(found);
        }
        CHECK_EQUAL(test_wait(child), 0);
    }
}

/* A second mapping of the shared area passes to a fork, and must never become another's. */
TEST(keeping_the_shared_area_of_a_dead_parent)
{
    int done[2];
    int verdict[2];
    CHECK(pipe(done) == 0 && pipe(verdict) == 0);
    pid_t parent = CHECK_OK(fork());
    if (parent == 0) {
        long copy = gate(SYS_mremap, (long)(OWN_SLOT->data + SEND_AHEAD_BYTES) & -PAGE_BYTES, 0,
                         2 * PAGE_BYTES, MREMAP_MAYMOVE, 0);
        if (CHECK_OK(fork()) == 0) {
            CHECK_EQUAL(read(done[0], &(char){0}, 1), 1);
            bool found = !result_is_error(copy) &&
                         memmem((void *)copy, 2 * PAGE_BYTES, TRACE, sizeof(TRACE));
            CHECK_EQUAL(write(verdict[1], &found, 1), 1);
        }
        _exit(0);
    }
    CHECK_EQUAL(test_wait(parent), 0);
    for (int i = 0; i < 10; i++) {
        test_sleep_milliseconds(2);
        pid_t child = CHECK_OK(fork());
        if (child == 0) {
            leave_trace();
            if (i)
                pause();
            _exit(0);
        }
        if (i == 0)
            test_wait(child);
    }
    bool found = true;
    test_sleep_milliseconds(20);
    CHECK(write(done[1], "", 1) == 1 && read(verdict[0], &found, 1) == 1);
    CHECK(!found);
}
