#include "harness.h"

#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SKIPPED_STATUS 77
#define CASE_SECONDS 60

const char *test_program;
static struct test_case *first_case;
static struct test_case **last_case = &first_case;
static const char *running_case;

void test_register(struct test_case *test)
{
    *last_case = test;
    last_case = &test->next;
}

void test_fail(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(1);
}

/* tests/skips.py reads the lines that start with SKIP. */
void test_skip(const char *reason)
{
    dprintf(STDERR_FILENO, "SKIP %s: %s\n", running_case, reason);
    _exit(SKIPPED_STATUS);
}

long test_check_ok(long result, const char *text, const char *file, int line)
{
    if (result == -1)
        test_fail(file, line, "%s failed: %s", text, strerror(errno));
    return result;
}

void test_check_equal(long actual, long expected, const char *text, const char *file, int line)
{
    if (actual != expected)
        test_fail(file, line, "%s is %ld, not %ld (errno: %s)", text, actual, expected,
                  strerror(errno));
}

void test_check_fails(long result, int expected, const char *text, const char *file, int line)
{
    int actual = errno;
    if (result != -1)
        test_fail(file, line, "%s gave %ld, not \"%s\"", text, result, strerror(expected));
    if (actual != expected)
        test_fail(file, line, "%s failed with errno %d, not %d (%s)", text, actual, expected,
                  strerror(expected));
}

void test_check_string(const char *actual, const char *expected, const char *file, int line)
{
    if (!actual || strcmp(actual, expected) != 0)
        test_fail(file, line, "got \"%s\", not \"%s\"", actual ? actual : "(null)", expected);
}

int test_wait(int pid)
{
    int status = 0;
    while (waitpid(pid, &status, __WALL) < 0)
        CHECK_EQUAL(errno, EINTR);
    return status;
}

void test_sleep_milliseconds(int milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    while (nanosleep(&left, &left) < 0)
        CHECK_EQUAL(errno, EINTR);
}

void *test_bad_address(void)
{
    return (void *)CHECK_OK(mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

enum outcome {
    PASSED,
    FAILED,
    SKIPPED,
    OUTCOME_COUNT
};

static enum outcome report(const struct test_case *test, int status)
{
    if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED_STATUS) {
        /* Said again, since the case may have closed or redirected its standard error. */
        printf("SKIP %s:\n", test->name);
        return SKIPPED;
    }
    if (status != 0) {
        printf("FAIL %s (wait status %#x)\n", test->name, status);
        return FAILED;
    }
    printf("ok %s\n", test->name);
    return PASSED;
}

static enum outcome run_case(const struct test_case *test)
{
    char directory[] = "case-XXXXXX";
    CHECK(mkdtemp(directory));
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        CHECK_OK(chdir(directory));
        alarm(CASE_SECONDS);
        test->run();
        _exit(0);
    }
    int status = test_wait(child);
    nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);

    enum outcome outcome = report(test, status);
    fflush(stdout);
    return outcome;
}

int main(int count, char **arguments)
{
    static char program[PATH_MAX];
    test_program = realpath(arguments[0], program) ? program : arguments[0];

    int cases[OUTCOME_COUNT] = {0};
    for (const struct test_case *test = first_case; test; test = test->next) {
        running_case = test->name;
        bool named = false;
        for (int i = 1; i < count; i++)
            named |= strcmp(arguments[i], test->name) == 0;
        bool helper = strncmp(test->name, "helper_", strlen("helper_")) == 0;
        if (helper && named) {
            test->run();
            return 0;
        }
        if (named || (count <= 1 && !helper))
            cases[run_case(test)]++;
    }
    if (cases[FAILED] > 0 || cases[PASSED] > 0)
        return cases[FAILED] > 0;
    if (cases[SKIPPED] > 0)
        return SKIPPED_STATUS;
    fprintf(stderr, "no such case\n");
    return 1;
}
