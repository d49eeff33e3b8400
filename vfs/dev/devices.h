/* Linux's numbers for the devices that the guest has. */
#pragma once

enum {
    MAJOR_MEMORY = 1,
    MINOR_NULL = 3,
    MINOR_ZERO = 5,
    MINOR_FULL = 7,
    MINOR_RANDOM = 8,
    MINOR_URANDOM = 9,
};

enum {
    MAJOR_TERMINAL = 5,
    MINOR_TTY = 0,
    MINOR_PTMX = 2,
};
