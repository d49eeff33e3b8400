/*
 * Between interpose and interpose-terminal, over the stream socket that is the filter's descriptor
 * 0. Each request, a header and a guest's output, gets one reply, a header and what may be shown.
 * The guest shaped what the filter reads, so interpose checks the reply's length.
 */
#pragma once

#include "base.h"

#define FILTER_REQUEST_MAX (16 * KIB)
#define FILTER_CLIPBOARD_MAX MIB /* of base64 */
/* A reply may end a sequence that earlier requests began, and a bad byte grows to three. */
#define FILTER_REPLY_MAX (FILTER_CLIPBOARD_MAX + 8 * FILTER_REQUEST_MAX)

/* A terminal answers its queries in order, so the answer to this one says that none is pending. */
#define STATUS_QUERY "\033[5n"
#define STATUS_ANSWER "\033[0n"

enum filter_request_flag {
    FILTER_CLIPBOARD = 1 << 0, /* the guest may write to it */
    FILTER_EIGHT_BIT = 1 << 1, /* the terminal does not speak UTF-8 */
    FILTER_LISTENING = 1 << 2, /* the terminal's input goes to the guest; until then queries wait */
    FILTER_END = 1 << 3,       /* add what undoes the guest's modes */
    FILTER_SUMMARY = 1 << 4,   /* with the end: lines of ours will follow */
};

enum filter_reply_flag {
    FILTER_UNFINISHED = 1 << 0, /* the output stopped within a sequence or a character */
    FILTER_PROMPTS = 1 << 1,    /* the reply makes the terminal send something */
    FILTER_CLIPBOARD_REFUSED = 1 << 2,
};

struct filter_header {
    uint32_t length;
    uint32_t flags;
    uint32_t status_queries; /* in a reply, how many STATUS_QUERY it holds */
};
