/*
 * The proxy's end of the channel, and the connections that it knows by id.
 *
 * Each connection has a thread of its own, so a slow lookup, handshake or peer holds up no other.
 * The channel's lock is taken before the lock of the list of connections, and neither is held
 * while a thread waits for the network.
 */
#pragma once

#include "list.h"
#include "wire/proxy_channel.h"

#include <stdatomic.h>

struct link {
    struct list_link all;
    struct proxy_message message; /* the sentry's request, or ours for a published port */
    int accepted;                 /* the socket of a published port's client, or -1 */
    int stream;                   /* our end, once there is one; set under the list's lock */
    atomic_bool reset;            /* by the sentry */
};

/* Acts on every message that waits. Returns false once the channel has ended. */
bool channel_read(void);
/* Starts to relay a client of a published port. Takes the socket. */
void channel_accept(int socket, uint16_t guest_port);
/* Waits until every open stream has been dealt with, for at most that long. */
void channel_drain(int seconds);

/* For a connection's own thread. Returns our end of a new stream, or -1 having refused. */
int channel_open(struct link *link);
void channel_refuse(const struct link *link, int error);
/* At the end of a stream: whether the sentry meant it as a reset. */
bool channel_was_reset(struct link *link);
/* Call it before closing the stream. */
void channel_release(struct link *link, bool reset);
