/*
 * A guest's output on its way to the terminal. interpose parses none of it: the first byte that is
 * not plain text starts interpose-terminal, which is confined. So plain output costs nothing.
 */
#pragma once

#include "wire/terminal_filter.h"

#include <sys/types.h>

struct terminal_filter {
    const char *program;
    uint32_t flags; /* that every request has */
    pid_t pid;      /* or 0 */
    int channel;
    bool unfinished;
    uint8_t *reply;
    bool refused_clipboard;
    const char *failure; /* why control characters had to be shown as question marks, or NULL */
};

struct filtered {
    struct filter_header header;
    uint8_t *bytes; /* valid until the next call; they may be the ones given */
};

/* flags may hold FILTER_CLIPBOARD and FILTER_SUMMARY. */
struct terminal_filter terminal_filter_create(uint32_t flags);
/* flags may hold FILTER_LISTENING, and FILTER_END for the last call. */
struct filtered terminal_filter_run(struct terminal_filter *filter, uint32_t flags, uint8_t *bytes,
                                    size_t length);
