/* See library.h. */
#include "library.h"

#include "host/support.h"

#include <git2.h>
#include <stdlib.h>

static void stop_library(void)
{
    git_libgit2_shutdown();
}

void git_library_start(void)
{
    static bool started;
    if (!started && (git_libgit2_init() < 0 || atexit(stop_library) != 0))
        fail("cannot start libgit2");
    started = true;
}
