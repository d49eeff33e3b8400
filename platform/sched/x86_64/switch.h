#pragma once

#include "base.h"

void fiber_switch(void **save, void *load);

/* Lays out a stack so that switching to the returned pointer calls start. */
static inline void *fiber_first_frame(char *top, void (*start)(void))
{
    uint64_t *words = (uint64_t *)(void *)top - 8;
    for (int i = 0; i < 8; i++)
        words[i] = 0;
    words[6] = (uint64_t)start;
    return words;
}
