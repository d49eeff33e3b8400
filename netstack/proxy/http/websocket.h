/*
 * Scrubs the frames that a WebSocket server sends. A secret can straddle two fragments of one
 * message, so the payload is taken out, scrubbed as a stream and framed again.
 */
#pragma once

#include "netstack/proxy/buffer.h"

struct websocket {
    struct buffer pending; /* of the current message */
    uint64_t remaining;    /* of the current frame's payload */
    bool in_frame;
    bool final;
    uint8_t opcode; /* for the next frame that goes out */
};

/* Moves what it can from input to output. Returns false for a frame that cannot be scanned. */
MUST_CHECK bool websocket_scrub(struct websocket *socket, struct buffer *input,
                                struct buffer *output);
