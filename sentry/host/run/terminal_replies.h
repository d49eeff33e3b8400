/* Tells what the terminal sends by itself from what the user types. */
#pragma once

#include "base.h"

/* Start with a zeroed one. */
struct terminal_replies {
    bool prompted;       /* the terminal may still have something to send */
    uint64_t statuses;   /* answers to STATUS_QUERY that are owed */
    uint64_t last_bytes; /* the latest is lowest */
    enum {
        AMONG_KEYS,
        AFTER_ESCAPE,
        IN_REPORT,
        IN_REPORT_STRING,
        IN_CLIPBOARD
    } state;
    unsigned mouse_bytes; /* that follow the report's final one */
};

/*
 * For input on its way to the guest. Takes out the clipboard's content, which a guest can still
 * ask for through a pipe that ends at the terminal. Returns the new length.
 */
size_t terminal_replies_pass(struct terminal_replies *replies, uint8_t *bytes, size_t length);

/*
 * Reads a raw terminal up to the last status that it owes, and no further. Returns the length of
 * the text that was typed in between.
 */
size_t terminal_replies_drop(struct terminal_replies *replies, int terminal, uint8_t *typed,
                             size_t size);
