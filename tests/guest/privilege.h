/* For cases that need root's rights, or the lack of them. */
#pragma once

#include "harness.h"

#include <grp.h>
#include <unistd.h>

#define ORDINARY_ID 4242

static inline void require_root(void)
{
    if (geteuid() != 0)
        test_skip("needs root");
}

static inline void leave_root(void)
{
    if (geteuid() != 0)
        return;
    CHECK_OK(setgroups(0, NULL));
    CHECK_OK(setresgid(ORDINARY_ID, ORDINARY_ID, ORDINARY_ID));
    CHECK_OK(setresuid(ORDINARY_ID, ORDINARY_ID, ORDINARY_ID));
}

static inline void in_child(void (*run)(void))
{
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        run();
        _exit(0);
    }
    CHECK_EQUAL(test_wait(child), 0);
}

static inline void become_helper(const char *name)
{
    CHECK_OK(execl(test_program, test_program, name, NULL));
}
