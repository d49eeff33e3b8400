/* A confined helper's end of its stream socket to interpose. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#define CHANNEL 0

/* This and the next end the process once interpose has gone. */
static inline void receive(void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = read(CHANNEL, (char *)bytes + done, length - done);
        if (count <= 0)
            _exit(EXIT_SUCCESS);
        done += count;
    }
}

static inline void transmit(const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = write(CHANNEL, (const char *)bytes + done, length - done);
        if (count <= 0)
            _exit(EXIT_FAILURE);
        done += count;
    }
}
