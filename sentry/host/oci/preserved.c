/* --preserve-fds: descriptors from 3 on, which the guest gets as files or as pipes. */
#include "waiter.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int preserved_count(const struct invocation *invocation)
{
    char *rest;
    const char *text = flag_text(invocation, FLAG_PRESERVE_FDS, "0");
    long count = strtol(text, &rest, 10);
    if (rest == text || *rest || count < 0 || count > CONTROL_DESCRIPTORS_MAX)
        fail("--preserve-fds takes a number up to %d", CONTROL_DESCRIPTORS_MAX);
    for (int number = LAUNCH_STREAMS; number < LAUNCH_STREAMS + count; number++) {
        struct stat status;
        if (fstat(number, &status) < 0 || (fcntl(number, F_GETFL) & O_PATH) ||
            S_ISDIR(status.st_mode) || isatty(number))
            fail("--preserve-fds: descriptor %d must be an open file, pipe or socket", number);
    }
    return (int)count;
}
