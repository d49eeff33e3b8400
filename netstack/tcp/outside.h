/* TCP connections that leave the sandbox, through the channel of proxy_channel.h. */
#pragma once

#include "tcp.h"
#include "wire/proxy_channel.h"

/* outside_channel.c */

void outside_channel_start(void);
void outside_channel_stop(void);
enum outside_channel_state {
    CHANNEL_ABSENT, /* this run has no proxy */
    CHANNEL_OPEN,
    CHANNEL_LOST,
} outside_channel_state(void);
/* Never blocks: what the channel cannot take yet waits, in order. Fails with -ENOBUFS. */
int outside_channel_send(const struct proxy_message *message);
/* Hands every message that has arrived to outside_receive. */
void outside_channel_read(void);

/* outside.c */

/* Whether a connect to this address of the sandbox goes to the host's loopback. */
bool outside_has_host_port(const struct endpoint *remote);
/* Tells interpose that no guest listens on this loopback port, in case the host does. */
void outside_note_closed_port(uint16_t port);
/* Starts a connect, or fails at once. */
MUST_CHECK int outside_connect(struct tcp_socket *self);
/* Takes descriptor, which is the stream that came with the message, or -1. */
void outside_receive(const struct proxy_message *message, int descriptor);
void outside_reset_all(void);
/* Parks until no connection has data for the proxy, or until the deadline. */
void outside_drain(int64_t deadline);
