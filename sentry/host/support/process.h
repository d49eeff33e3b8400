/* Starting interpose's other programs. */
#pragma once

#include "wire/launch.h"

#include <sys/types.h>

/* Starts a program in a new session, with no environment and only these descriptors (-1: none). */
MUST_CHECK pid_t process_spawn(const char *program, const int descriptors[LAUNCH_FIRST_FREE]);
