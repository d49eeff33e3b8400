/* execve: scripts, limits, errors, and what a new program keeps. */
#include "tests/guest/harness.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

static void write_program(const char *path, const char *bytes, size_t length)
{
    int descriptor = CHECK_OK(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755));
    CHECK_EQUAL(write(descriptor, bytes, length), length);
    close(descriptor);
}

static void write_script(const char *path, const char *text)
{
    write_program(path, text, strlen(text));
}

static const char *output_of(const char *path)
{
    static char output[256];
    int ends[2];
    pid_t child;
    CHECK_OK(pipe2(ends, O_CLOEXEC));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], 1);
    CHECK_EQUAL(
        posix_spawn(&child, path, &actions, NULL, (char *[]){"name", "last", NULL}, environ), 0);
    close(ends[1]);
    CHECK_EQUAL(test_wait(child), 0);
    output[CHECK_OK(read(ends[0], output, sizeof(output) - 1))] = 0;
    return output;
}

TEST(scripts_pass_one_argument_and_nest)
{
    write_script("inner", "#!  /bin/echo  two  words \t\nignored");
    write_script("outer", "#!./inner");
    CHECK_STRING(output_of("./inner"), "two  words ./inner last\n");
    CHECK_STRING(output_of("./outer"), "two  words ./inner ./outer last\n");
}

TEST(failures_leave_the_old_program_running)
{
    char *arguments[] = {"name", NULL};
    CHECK_FAILS(execv("missing", arguments), ENOENT);
    CHECK_FAILS(execv(".", arguments), EACCES);
    CHECK_FAILS(execv(test_program, test_bad_address()), EFAULT);
    CHECK_FAILS(execv(test_program, (char *[]){test_bad_address(), NULL}), EFAULT);
    static const struct {
        const char *text;
        int error;
    } files[] = {{"plain text", ENOEXEC},
                 {"#!\n", ENOEXEC},
                 {"#!/missing\n", ENOENT},
                 {"#!./file\n", ELOOP},
                 {"\177ELF", ENOEXEC}};
    for (size_t i = 0; i < sizeof(files) / sizeof(files[0]); i++) {
        write_script("file", files[i].text);
        CHECK_FAILS(execv("file", arguments), files[i].error);
    }
}

TEST(long_arguments_pass_up_to_the_limit)
{
    static char word[131073];
    memset(word, 'x', sizeof(word) - 1);
    CHECK_FAILS(execl("/bin/true", "true", word, NULL), E2BIG);
    word[sizeof(word) - 2] = 0;
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(execl("/bin/sh", "sh", "-c", "test ${#0}${#3} = 131071131071", word, word, word, word,
                    NULL));
    CHECK_EQUAL(test_wait(child), 0);
}

HELPER(inspect)
{
    struct sigaction action;
    sigset_t set;
    const char *expected = getenv("EXPECTED_PID");
    CHECK(expected);
    CHECK_EQUAL(getpid(), strtol(expected, NULL, 10));
    CHECK_EQUAL(gettid(), getpid());
    CHECK_OK(fcntl(20, F_GETFD));
    CHECK_FAILS(fcntl(21, F_GETFD), EBADF);
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_handler == SIG_IGN);
    CHECK(sigaction(SIGUSR2, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    CHECK(sigpending(&set) == 0 && sigismember(&set, SIGTERM));
    CHECK_EQUAL(getauxval(AT_UID), getuid());
    CHECK_STRING((const char *)getauxval(AT_EXECFN), test_program);
}

static void *become_inspector(void *unused)
{
    char variable[64];
    snprintf(variable, sizeof(variable), "EXPECTED_PID=%d", getpid());
    CHECK_OK(
        execle(test_program, test_program, "helper_inspect", NULL, (char *[]){variable, NULL}));
    return unused;
}

TEST(exec_from_a_second_thread_keeps_the_process)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGTERM);
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, _exit);
    CHECK_OK(dup3(0, 20, 0));
    CHECK_OK(dup3(0, 21, O_CLOEXEC));
    pthread_t thread;
    pthread_create(&thread, NULL, become_inspector, NULL);
    pthread_join(thread, NULL);
    CHECK(!"the exec came back");
}

TEST(a_program_runs_from_memory)
{
    int source = CHECK_OK(open("/bin/false", O_RDONLY));
    int copy = CHECK_OK(memfd_create("program", MFD_CLOEXEC));
    CHECK_OK(sendfile(copy, source, NULL, 1 << 24));
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(100 + fexecve(copy, (char *[]){"false", NULL}, environ));
    CHECK_EQUAL(test_wait(child), W_EXITCODE(1, 0));
}
