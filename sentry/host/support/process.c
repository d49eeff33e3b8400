/* See process.h. */
#include "process.h"

#include "host/support.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

/* As posix_spawn, 0 or an errno. Copies come first, so that no move overwrites another's source. */
static int arrange(posix_spawn_file_actions_t *actions, const int descriptors[LAUNCH_FIRST_FREE],
                   int copies[LAUNCH_FIRST_FREE])
{
    int error = 0;
    for (int number = 0; number < LAUNCH_FIRST_FREE; number++) {
        copies[number] = -1;
        if (error)
            continue;
        if (descriptors[number] < 0) {
            error = posix_spawn_file_actions_addclose(actions, number);
            continue;
        }
        copies[number] = fcntl(descriptors[number], F_DUPFD_CLOEXEC, LAUNCH_FIRST_FREE);
        error = copies[number] < 0
                    ? errno
                    : posix_spawn_file_actions_adddup2(actions, copies[number], number);
    }
    return error ? error : posix_spawn_file_actions_addclosefrom_np(actions, LAUNCH_FIRST_FREE);
}

pid_t process_spawn(const char *program, const int descriptors[LAUNCH_FIRST_FREE])
{
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);

    pid_t child = 0;
    int copies[LAUNCH_FIRST_FREE];
    char *arguments[] = {(char *)path_name(program), NULL};
    char *environment[] = {NULL};
    int error = arrange(&actions, descriptors, copies);
    if (!error)
        error = posix_spawn(&child, program, &actions, &attributes, arguments, environment);
    for (int number = 0; number < LAUNCH_FIRST_FREE; number++) {
        if (copies[number] >= 0)
            close(copies[number]);
    }
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = error;
    return error ? error_set_errno("start", program) : child;
}
