/* The room that the sandbox leaves to the host on each file system that it writes to. */
#pragma once

#include "base.h"

enum reserve_use {
    RESERVE_FOR_CONTENT,
    /* May take half of it: removing a file can need a directory, and an error needs telling. */
    RESERVE_FOR_RECOVERY,
};

/*
 * 0, or -ENOSPC if so many more bytes would leave too little. The descriptor is of any file on the
 * device. A device of 0, as of a layer that is still being mounted, passes.
 */
MUST_CHECK int reserve_check(uint64_t device, int descriptor, uint64_t bytes, enum reserve_use use);
