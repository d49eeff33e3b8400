/*
 * Guest programs: each runs natively and inside the sandbox, and must pass in both.
 *
 * Every case runs in a process of its own, in a new empty directory below the current one.
 * With arguments, a program runs only the cases that they name. It exits with 77 if it skipped
 * them all.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <string.h>

struct test_case {
    const char *name;
    void (*run)(void);
    struct test_case *next;
};

void test_register(struct test_case *test);
__attribute__((format(printf, 3, 4))) _Noreturn void test_fail(const char *file, int line,
                                                               const char *format, ...);
/* Ends the case, and says that this user or this kernel cannot run it. */
_Noreturn void test_skip(const char *reason);
/* Reaps the child and returns its wait status. */
int test_wait(int pid);
void test_sleep_milliseconds(int milliseconds);
/* An address at which nothing can be read or written. */
void *test_bad_address(void);
/* This program's own path, for cases that exec it with the name of a HELPER. */
extern const char *test_program;

#define TEST(name) \
    static void test_case_##name(void); \
    __attribute__((constructor)) static void test_register_##name(void) \
    { \
        static struct test_case test = {#name, test_case_##name, NULL}; \
        test_register(&test); \
    } \
    static void test_case_##name(void)

/* Runs only when named, as "helper_NAME", and then in the program's own process. */
#define HELPER(name) TEST(helper_##name)

long test_check_ok(long result, const char *text, const char *file, int line);
void test_check_equal(long actual, long expected, const char *text, const char *file, int line);
void test_check_fails(long result, int expected, const char *text, const char *file, int line);
void test_check_string(const char *actual, const char *expected, const char *file, int line);

#define CHECK(condition) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, "%s", #condition))
/* The call does not return -1. Gives its result. */
#define CHECK_OK(call) test_check_ok((long)(call), #call, __FILE__, __LINE__)
#define CHECK_EQUAL(actual, expected) \
    test_check_equal((long)(actual), (long)(expected), #actual, __FILE__, __LINE__)
/* The call returns -1 with this errno. */
#define CHECK_FAILS(call, error) test_check_fails((long)(call), error, #call, __FILE__, __LINE__)
#define CHECK_STRING(actual, expected) test_check_string(actual, expected, __FILE__, __LINE__)
