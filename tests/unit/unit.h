/*
 * The frame of a Check program. Include it once. Each test registers itself, so none can be left
 * out, and runs in a process of its own, so it starts with the module's globals untouched.
 */
#pragma once

#include "base.h"

#include <check.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNIT_TIMEOUT_SECONDS 60

static inline TCase *unit_tests(void)
{
    static TCase *tests;
    if (!tests)
        tests = tcase_create("all");
    return tests;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare functions. */

/* The body runs count times, and _i counts them. */
#define LOOP_TEST(name, count) \
    static const TTest *name; \
    __attribute__((constructor)) static void register_##name(void) \
    { \
        tcase_add_loop_test(unit_tests(), name, 0, count); \
    } \
    START_TEST(name)

#define TEST(name) LOOP_TEST(name, 1)

/* Runs around every test of the program. Either may be NULL. */
#define FIXTURE(before, after) \
    __attribute__((constructor)) static void register_fixture_##before##after(void) \
    { \
        tcase_add_checked_fixture(unit_tests(), before, after); \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

/* A string literal that may hold NULs, as two arguments. */
#define BYTES(literal) literal, sizeof(literal) - 1

int main(void)
{
    /* Check would keep its messages in the working directory, which may be someone else's. */
    setenv("TEMP", P_tmpdir, false);
    tcase_set_timeout(unit_tests(), UNIT_TIMEOUT_SECONDS);
    Suite *suite = suite_create(program_invocation_short_name);
    suite_add_tcase(suite, unit_tests());
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return !passed;
}
