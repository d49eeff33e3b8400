/* /proc and /sys, checked against what the syscalls say. */
#include "tests/guest/privilege.h"
#include "tests/guest/readiness.h"

#include <dirent.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

static char content[1 << 20];
static size_t content_length;

/* The result lasts for the next three calls. */
__attribute__((format(printf, 1, 2))) static const char *format(const char *pattern, ...)
{
    static char texts[4][PATH_MAX];
    static unsigned turn;
    va_list arguments;
    va_start(arguments, pattern);
    char *text = texts[turn++ % 4];
    vsnprintf(text, PATH_MAX, pattern, arguments);
    va_end(arguments);
    return text;
}

static const char *slurp(const char *path)
{
    int descriptor = CHECK_OK(open(path, O_RDONLY));
    content_length = 0;
    for (long count; (count = CHECK_OK(read(descriptor, content + content_length, 1000)));)
        content_length += count;
    content[content_length] = 0;
    close(descriptor);
    return content;
}

static const char *link_text(const char *path)
{
    content[CHECK_OK(readlink(path, content, PATH_MAX))] = 0;
    return content;
}

static long number_after(const char *path, const char *label, int base)
{
    const char *found = strstr(slurp(path), label);
    if (!found)
        test_fail(__FILE__, __LINE__, "%s lacks \"%s\"", path, label);
    return (long)strtoul(found + strlen(label), NULL, base);
}

/* Fields are numbered as in proc(5). */
static long stat_field(pid_t pid, int field)
{
    const char *position = strrchr(slurp(format("/proc/%d/stat", pid)), ')');
    for (int i = 2; i < field && position; i++)
        position = strchr(position + 1, ' ');
    CHECK(position);
    return strtol(position, NULL, 10);
}

static int times_listed(const char *path, const char *name)
{
    DIR *directory = opendir(path);
    int count = 0;
    CHECK(directory);
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += strcmp(entry->d_name, name) == 0;
    closedir(directory);
    return count;
}

static int lines_starting(const char *path, const char *start)
{
    int count = strncmp(slurp(path), start, strlen(start)) == 0;
    for (const char *at = content; (at = strstr(at, format("\n%s", start))); at++)
        count++;
    return count;
}

TEST(links_of_a_process)
{
    char directory[PATH_MAX];
    CHECK_STRING(link_text("/proc/self"), format("%d", getpid()));
    CHECK_STRING(link_text("/proc/thread-self"), format("%d/task/%d", getpid(), gettid()));
    CHECK_STRING(link_text("/proc/self/exe"), test_program);
    CHECK(getcwd(directory, sizeof directory));
    CHECK_STRING(link_text("/proc/self/cwd"), directory);
    CHECK_STRING(link_text("/proc/self/root"), "/");
    CHECK_FAILS(access(format("/proc/0%d", getpid()), F_OK), ENOENT);
    CHECK_FAILS(access("/proc/self/nothing", F_OK), ENOENT);
}

TEST(descriptors)
{
    struct stat status;
    int ends[2];
    CHECK_OK(pipe(ends));
    CHECK_OK(fstat(ends[0], &status));
    CHECK_STRING(link_text(format("/proc/self/fd/%d", ends[0])),
                 format("pipe:[%lu]", status.st_ino));
    CHECK_OK(lstat(format("/proc/self/fd/%d", ends[1]), &status));
    CHECK_EQUAL(status.st_mode, S_IFLNK | 0300);
    CHECK_EQUAL(times_listed("/proc/self/fd", format("%d", ends[1])), 1);

    int counter = CHECK_OK(eventfd(26, 0));
    CHECK_STRING(link_text(format("/proc/self/fd/%d", counter)), "anon_inode:[eventfd]");
    CHECK_EQUAL(number_after(format("/proc/self/fdinfo/%d", counter), "eventfd-count:", 16), 26);
    CHECK(open(format("/proc/self/fd/%d", counter), O_RDWR) < 0);
}

TEST(a_deleted_file_can_be_reopened)
{
    int file = CHECK_OK(open("file", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    send_text(file, "still here");
    CHECK_OK(unlink("file"));
    CHECK(strstr(link_text(format("/proc/self/fd/%d", file)), "/file (deleted)"));
    CHECK_STRING(slurp(format("/proc/self/fd/%d", file)), "still here");
    CHECK_EQUAL(number_after(format("/proc/self/fdinfo/%d", file), "pos:", 10), 10);
    CHECK(number_after(format("/proc/self/fdinfo/%d", file), "flags:", 8) & O_CLOEXEC);
}

TEST(stat_and_status)
{
    const char *status = "/proc/self/status";
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    CHECK_OK(sigprocmask(SIG_SETMASK, &blocked, NULL));
    CHECK_OK(kill(getpid(), SIGUSR2));
    umask(027);
    CHECK_OK(prctl(PR_SET_NAME, "a) b"));
    CHECK(strstr(slurp("/proc/self/stat"), format("%d (a) b) R ", getpid())) == content);
    CHECK_EQUAL(stat_field(getpid(), 4), getppid());
    CHECK_EQUAL(stat_field(getpid(), 5), getpgrp());
    CHECK_EQUAL(stat_field(getpid(), 20), 1);
    CHECK_EQUAL(stat_field(getpid(), 38), SIGCHLD);
    CHECK_EQUAL(stat_field(getpid(), 52), 0);
    CHECK_EQUAL(number_after(status, "\nPid:", 10), getpid());
    CHECK_EQUAL(number_after(status, "\nUid:", 10), getuid());
    CHECK_EQUAL(number_after(status, "Umask:", 8), 027);
    CHECK_EQUAL(number_after(status, "SigBlk:", 16), 1 << (SIGUSR2 - 1));
    CHECK_EQUAL(number_after(status, "ShdPnd:", 16), 1 << (SIGUSR2 - 1));
}

TEST(memory_use_follows_the_process)
{
    const long kibibytes = 32 * 1024;
    long size = number_after("/proc/self/status", "VmSize:", 10);
    long resident = number_after("/proc/self/status", "VmRSS:", 10);
    char *block = (char *)CHECK_OK(
        mmap(NULL, kibibytes * 1024, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    memset(block, 1, kibibytes * 1024);
    CHECK_EQUAL(number_after("/proc/self/status", "VmSize:", 10), size + kibibytes);
    CHECK(number_after("/proc/self/status", "VmRSS:", 10) > resident + kibibytes / 2);
    CHECK_EQUAL(atol(slurp("/proc/self/statm")), (size + kibibytes) / 4);
}

TEST(maps)
{
    int file = CHECK_OK(open("mapped", O_RDWR | O_CREAT, 0600));
    char *area = (char *)CHECK_OK(mmap(NULL, 8192, PROT_READ, MAP_SHARED, file, 4096));
    char *line = strstr(slurp("/proc/self/maps"),
                        format("%lx-%lx r--s 00001000 ", (long)area, (long)area + 8192));
    CHECK(line && strstr(line, "/mapped\n") + strlen("/mapped") == strchr(line, '\n'));

    line = strstr(content, "[stack]\n");
    CHECK(line);
    while (line[-1] != '\n')
        line--;
    CHECK(strtoul(line, &line, 16) <= (uintptr_t)&file);
    CHECK(strtoul(line + 1, NULL, 16) > (uintptr_t)&file);
    CHECK(strstr(content, test_program));
}

HELPER(report_and_wait)
{
    send_text(1, "started");
    pause();
}

TEST(a_process_sleeps_in_a_futex_but_not_in_calls_that_never_block)
{
    pid_t child = CHECK_OK(fork());
    while (child == 0)
        close(memfd_create("busy", 0));
    int seen_asleep = 0;
    for (int i = 0; i < 300; i++)
        seen_asleep += process_state(child) == 'S';
    CHECK_OK(kill(child, SIGKILL));
    test_wait(child);
    CHECK_EQUAL(seen_asleep, 0);

    child = CHECK_OK(fork());
    while (child == 0)
        syscall(SYS_futex, &child, FUTEX_WAIT_PRIVATE, 0, NULL);
    await_state(child, 'S');
    CHECK_OK(kill(child, SIGKILL));
    test_wait(child);
}

TEST(another_process_from_start_to_end)
{
    int ends[2];
    CHECK_OK(pipe(ends));
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        dup2(ends[1], 1);
        execle(test_program, "name", "helper_report_and_wait", NULL, (char *[]){"A=1", NULL});
        _exit(1);
    }
    CHECK_STRING(read_once(ends[0]), "started");
    await_state(child, 'S');
    CHECK_EQUAL(times_listed("/proc", format("%d", child)), 1);
    CHECK_STRING(slurp(format("/proc/%d/environ", child)), "A=1");
    CHECK_STRING(slurp(format("/proc/%d/cmdline", child)) + 5, "helper_report_and_wait");
    CHECK_EQUAL(content_length, sizeof "name helper_report_and_wait");

    int held = CHECK_OK(open(format("/proc/%d/status", child), O_RDONLY));
    CHECK_OK(kill(child, SIGKILL));
    await_state(child, 'Z');
    CHECK_STRING(slurp(format("/proc/%d/cmdline", child)), "");
    CHECK_EQUAL(number_after(format("/proc/%d/status", child), "PPid:", 10), getpid());
    CHECK(readlink(format("/proc/%d/exe", child), content, 1) < 0);
    test_wait(child);
    CHECK_FAILS(read(held, content, 1), ESRCH);
    CHECK_FAILS(access(format("/proc/%d", child), F_OK), ENOENT);
}

TEST(a_process_is_signalled_through_its_directory)
{
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(pause());
    int directory = CHECK_OK(open(format("/proc/%d", child), O_DIRECTORY));
    int other = CHECK_OK(open(format("/proc/%d/fd", child), O_DIRECTORY));
    CHECK_FAILS(syscall(SYS_pidfd_send_signal, other, SIGTERM, NULL, 0), EBADF);
    CHECK_OK(syscall(SYS_pidfd_send_signal, directory, SIGTERM, NULL, 0));
    CHECK_EQUAL(test_wait(child), SIGTERM);
    CHECK_FAILS(syscall(SYS_pidfd_send_signal, directory, 0, NULL, 0), ESRCH);
}

static void *report_tid(void *descriptor)
{
    CHECK_OK(dprintf(*(int *)descriptor, "%d", gettid()));
    pause();
    return NULL;
}

TEST(threads)
{
    struct stat status;
    pthread_t thread;
    int ends[2];
    CHECK_OK(pipe(ends));
    CHECK_EQUAL(pthread_create(&thread, NULL, report_tid, &ends[1]), 0);
    int tid = atoi(read_once(ends[0]));
    CHECK_EQUAL(times_listed("/proc/self/task", format("%d", tid)), 1);
    CHECK_EQUAL(times_listed("/proc", format("%d", tid)), 0);
    CHECK_EQUAL(number_after(format("/proc/%d/status", tid), "Tgid:", 10), getpid());
    CHECK_OK(stat("/proc/self/task", &status));
    CHECK_EQUAL(status.st_nlink, 4);
    CHECK_EQUAL(pthread_setname_np(thread, "worker"), 0);
    CHECK_STRING(slurp(format("/proc/self/task/%d/comm", tid)), "worker\n");
    CHECK_FAILS(access(format("/proc/self/task/%d/task", tid), F_OK), ENOENT);
    CHECK_FAILS(access(format("/proc/self/task/%d", getppid()), F_OK), ENOENT);
}

TEST(a_process_that_may_not_be_dumped_is_private)
{
    leave_root();
    CHECK_OK(prctl(PR_SET_DUMPABLE, 0));
    CHECK_EQUAL(times_listed("/proc/self/fd", "0"), 1);
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        CHECK_FAILS(open(format("/proc/%d/environ", getppid()), O_RDONLY), EACCES);
        CHECK_FAILS(open(format("/proc/%d/maps", getppid()), O_RDONLY), EACCES);
        CHECK_FAILS(open(format("/proc/%d/fd/0", getppid()), O_RDONLY), EACCES);
        CHECK_FAILS(readlink(format("/proc/%d/cwd", getppid()), content, 1), EACCES);
        _exit(0);
    }
    CHECK_CHILD(child);
}

TEST(settings_of_a_process)
{
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){77, 88}));
    CHECK_EQUAL(number_after("/proc/self/limits", "Max open files", 10), 77);
    int file = CHECK_OK(open("/proc/self/oom_score_adj", O_WRONLY | O_TRUNC));
    send_text(file, "1000\n");
    CHECK_FAILS(write(file, "1001", 4), EINVAL);
    CHECK_STRING(slurp("/proc/self/oom_score_adj"), "1000\n");

    unsigned long pair[] = {AT_ENTRY, getauxval(AT_ENTRY)};
    slurp("/proc/self/auxv");
    CHECK(memmem(content, content_length, pair, sizeof pair));
}

TEST(the_machine)
{
    struct utsname names;
    struct sysinfo totals;
    cpu_set_t cpus;
    CHECK_OK(uname(&names));
    CHECK_OK(sysinfo(&totals));
    CHECK_OK(sched_getaffinity(0, sizeof cpus, &cpus));
    CHECK_STRING(slurp("/proc/sys/kernel/osrelease"), format("%s\n", names.release));
    CHECK(strstr(slurp("/proc/version"), names.release));
    CHECK_EQUAL(number_after("/proc/meminfo", "MemTotal:", 10),
                totals.totalram * totals.mem_unit / 1024);
    CHECK(labs(atol(slurp("/proc/uptime")) - totals.uptime) < 30);
    CHECK(labs(number_after("/proc/stat", "btime", 10) + totals.uptime - time(NULL)) < 30);

    int online = get_nprocs();
    CHECK(online >= CPU_COUNT(&cpus));
    CHECK_EQUAL(lines_starting("/proc/cpuinfo", "processor"), online);
    CHECK(strstr(content, " sse2 "));
    CHECK_EQUAL(!!strstr(content, " avx2 "), !!__builtin_cpu_supports("avx2"));
    CHECK_EQUAL(lines_starting("/proc/stat", "cpu"), online + 1);
    CHECK_EQUAL(times_listed("/sys/devices/system/cpu", format("cpu%d", sched_getcpu())), 1);
    CHECK_EQUAL(times_listed("/proc/sys", "kernel"), 1);
    CHECK(strstr(slurp("/proc/mounts"), " /proc proc "));
    CHECK(strstr(slurp("/proc/self/mountinfo"), " - proc "));
}

static long mapping_figure(const void *start, const char *label)
{
    const char *mapping = strstr(slurp("/proc/self/smaps"), format("\n%lx-", (long)start));
    CHECK(mapping && strstr(mapping, label));
    return strtol(strstr(mapping, label) + strlen(label), NULL, 10);
}

TEST(smaps_counts_the_pages_that_were_touched)
{
    const long page = 4096;
    char *start = (char *)test_bad_address() + page;
    CHECK_OK(mprotect(start, 16 * page, PROT_READ | PROT_WRITE));
    CHECK_EQUAL(mapping_figure(start, "\nSize:"), 64);
    CHECK_EQUAL(mapping_figure(start, "\nRss:"), 0);
    memset(start, 1, 3 * page);
    CHECK_EQUAL(mapping_figure(start, "\nRss:"), 12);
    CHECK_EQUAL(mapping_figure(start, "\nPrivate_Dirty:"), 12);
    CHECK(number_after("/proc/self/smaps_rollup", "\nRss:", 10) > 12);
}

TEST(memory_is_a_file)
{
    static char text[] = "before";
    char copy[sizeof text];
    int memory = CHECK_OK(open("/proc/self/mem", O_RDWR));
    CHECK_EQUAL(pread(memory, copy, sizeof copy, (off_t)text), sizeof copy);
    CHECK_STRING(copy, "before");
    CHECK_EQUAL(lseek(memory, (off_t)text, SEEK_SET), text);
    CHECK_EQUAL(write(memory, "after", sizeof "after"), sizeof "after");
    CHECK_STRING(text, "after");
    CHECK_FAILS(pread(memory, copy, 1, 0), EIO);

    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(pause());
    memory = CHECK_OK(open(format("/proc/%d/mem", child), O_RDONLY));
    CHECK_OK(kill(child, SIGKILL));
    test_wait(child);
    CHECK_EQUAL(pread(memory, copy, 1, (off_t)text), 0);
}

TEST(namespaces_can_be_compared)
{
    struct stat pids, opened, mounts;
    CHECK_OK(stat("/proc/self/ns/pid", &pids));
    CHECK_OK(fstat(CHECK_OK(open("/proc/thread-self/ns/pid", O_RDONLY)), &opened));
    CHECK_OK(stat("/proc/self/ns/mnt", &mounts));
    CHECK(pids.st_ino == opened.st_ino && pids.st_ino != mounts.st_ino);
    CHECK_STRING(link_text("/proc/self/ns/pid"), format("pid:[%lu]", pids.st_ino));
}

TEST(the_oom_score_follows_its_adjustment)
{
    send_text(CHECK_OK(open("/proc/self/oom_score_adj", O_WRONLY)), "1000");
    CHECK(number_after("/proc/self/oom_score", "", 10) >= 1000);
}
