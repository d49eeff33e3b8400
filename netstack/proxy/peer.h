/*
 * One end of a relayed connection: a non-blocking socket, perhaps TLS over it, and a queue each
 * way. A peer belongs to one thread.
 */
#pragma once

#include "buffer.h"

#include <openssl/types.h>

struct peer {
    int descriptor; /* -1 until it is connected */
    SSL *tls;
    struct buffer input;
    struct buffer output;
    size_t read_size; /* grows while reads come back full */
    bool has_pipe;
    int pipe[2];
    size_t piped; /* bytes that wait in it; no more input is read until they have gone */
    bool ended;   /* no more input will come */
    bool closing; /* a FIN is to follow the output */
    bool closed;  /* it did, or nothing more can be sent */
    bool broken;  /* by a reset or another error, in either direction */
    bool hung_up; /* the other side has closed both directions */
    short waits;  /* the poll events that the last attempts were short of */
};

/* Each does what it can without waiting, and returns whether anything changed. */
bool peer_fill(struct peer *peer);
bool peer_flush(struct peer *peer);
/* Whether more output should wait. */
bool peer_is_congested(const struct peer *peer);
/* Moves input to the other's output, and passes an orderly end on. */
bool peer_forward(struct peer *from, struct peer *to);

/*
 * For bytes that pass unread: peer_fill, except that a busy stream goes straight on to the other
 * peer, through a pipe and so with no copy.
 */
bool peer_pass(struct peer *from, struct peer *to);

/* Waits for what either peer is short of. Returns false after that many seconds; -1 is forever. */
bool peer_wait(struct peer *one, struct peer *other, int seconds);
/* Runs the handshake of peer->tls to its end. */
MUST_CHECK bool peer_handshake(struct peer *peer);
void peer_close(struct peer *peer);
