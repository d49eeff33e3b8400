/*
 * HTTP between a guest and a server. It works on the peers' queues alone, and does no I/O.
 *
 * One exchange is under way at a time: a pipelined request waits until the response before it is
 * complete, so every response is known to answer a request that was judged.
 */
#pragma once

#include "http_request.h"
#include "netstack/proxy/peer.h"
#include "websocket.h"

enum http_relay_state {
    HTTP_RELAY_MESSAGES,
    HTTP_RELAY_SWITCHED, /* to another protocol */
    HTTP_RELAY_FINISHED, /* the guest gets what is queued, and then an orderly end */
    HTTP_RELAY_ABORTED,  /* the guest gets what is queued, and then a reset */
};

struct http_relay {
    /* Zero the rest, set these, and call http_relay_start. */
    struct route *route;
    struct peer *guest;
    struct peer *server;
    /* Called before each allowed request, to connect the server if that has not been done. */
    bool (*reach_server)(struct route *route, struct peer *server, struct problem *problem);

    enum http_relay_state state;
    bool asked;     /* the head of a request went to the server */
    bool answering; /* the head of its final response went to the guest */
    struct http_message request;
    struct http_message response;
    struct http_request judged;
    struct buffer unscrubbed;
    struct websocket websocket;
};

void http_relay_start(struct http_relay *relay);
/* Returns whether anything changed. */
bool http_relay_step(struct http_relay *relay);
void http_relay_free(struct http_relay *relay);
