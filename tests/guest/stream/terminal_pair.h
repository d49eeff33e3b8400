/* A pty for one test case. Linux moves bytes across it a moment late, so expectations wait. */
#pragma once

#include "tests/guest/readiness.h"

#include <stdlib.h>
#include <termios.h>

static int master, slave;
static struct termios modes;

static inline void open_pair(void)
{
    master = CHECK_OK(posix_openpt(O_RDWR | O_NOCTTY));
    CHECK_OK(unlockpt(master));
    slave = CHECK_OK(open(ptsname(master), O_RDWR | O_NOCTTY));
    CHECK_OK(tcgetattr(slave, &modes));
}

static inline void apply_modes(void)
{
    CHECK_OK(tcsetattr(slave, TCSANOW, &modes));
}

static inline const char *next_shown(size_t length)
{
    static char text[8192];
    for (size_t done = 0; done < length;) {
        await_events(master, POLLIN);
        done += CHECK_OK(read(master, text + done, length - done));
    }
    text[length] = 0;
    return text;
}

#define CHECK_SHOWN(text) CHECK_STRING(next_shown(strlen(text)), text)
