#pragma once

#include <stdint.h>

/* The options of prctl that read or change credentials. arguments are the four after the option. */
long capabilities_control(int option, const uint64_t arguments[4]);
