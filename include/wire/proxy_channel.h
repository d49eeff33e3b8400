/*
 * The sentry's one way out: its channel to the proxy, on LAUNCH_PROXY.
 *
 * The channel is a non-blocking SOCK_SEQPACKET socket that carries one whole struct proxy_message
 * a packet. A connection is one end of a non-blocking Unix stream socket pair, which the proxy
 * relays. The sentry never holds a network socket, and the proxy believes nothing that it says.
 *
 * On a stream:
 *   - shutdown(SHUT_WR) is a FIN, in either direction.
 *   - Closing it is an orderly close: what was written is still delivered.
 *   - A reset is PROXY_RESET on the channel, written before the stream is closed. So whoever meets
 *     the end of a stream, or EPIPE, reads the channel dry before deciding which of the two it was.
 *     ECONNRESET from the stream itself (the other end was closed with data unread) is a reset too.
 * When the channel ends, the proxy is gone: every stream counts as reset, and every connect fails
 * with ENETUNREACH. The proxy always reads the channel, so EAGAIN on it soon passes.
 *
 * There is no lookup message. The netstack answers every well-formed name with a synthetic address,
 * and the name is judged, and only then resolved, when a guest connects to it.
 *
 * Launch records:
 *   proxy             LAUNCH_PROXY is open. Every TCP connect that leaves loopback is sent on it,
 *                     and the proxy reports its own denials. Without this record the netstack fails
 *                     such a connect with PROXY_DENIED and sends CONTROL_NETWORK_DENIED.
 *   host-port PORT    A connect to this loopback port, when no guest listens there, is sent with
 *                     the host "localhost". Other loopback ports are refused inside, and the first
 *                     few are sent as CONTROL_NETWORK_DENIED.
 */
#pragma once

#include "base.h"

#include <errno.h>

/* What a denied connect fails with. Clients such as npm retry ECONNREFUSED for over a minute. */
#define PROXY_DENIED ENETUNREACH

#define PROXY_HOST_MAX 255
/* Beyond this many at once, a connect fails with ENOBUFS. */
#define PROXY_CONNECTIONS_MAX 4096
/* Set in the ids that the proxy chooses, and clear in the sentry's. No id is used twice. */
#define PROXY_ID_INCOMING (1ULL << 63)

enum proxy_message_kind {
    /* From the sentry: id, port, and in host a name or an address as text, with no brackets. */
    PROXY_CONNECT = 1,
    /*
     * The answer, in any order: id and error. If error is 0, the stream comes with it as
     * SCM_RIGHTS; otherwise it is the positive errno for connect. An answer may cross a PROXY_RESET
     * for the same id: then close the stream.
     */
    PROXY_CONNECTED,
    /*
     * From the proxy, for --publish: id, the guest's port, and a stream. It goes to whoever listens
     * on that port, on loopback or on any address, in either family. If nobody does, reset it.
     */
    PROXY_INCOMING,
    /* Either way: id. Also gives up a connect that has no answer yet. An unknown id is ignored. */
    PROXY_RESET,
};

struct proxy_message {
    uint64_t id;
    uint32_t kind;
    int32_t error;
    uint16_t port;        /* in host byte order */
    uint16_t host_length; /* host has no NUL at its end */
    char host[PROXY_HOST_MAX + 5];
};
