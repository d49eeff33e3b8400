/* Judges the head of one request, and writes the head that the server gets. */
#pragma once

#include "http_message.h"
#include "netstack/proxy/route.h"

struct http_request {
    char path[PROXY_PATH_MAX]; /* normalised */
    const char *target;        /* the path and query as the guest sent them */
    bool upgrade;              /* it may switch protocols */
    struct buffer headers;     /* as they go on */
};

/* Sets the method, the path and the decision in the route as well. */
MUST_CHECK bool http_request_judge(struct http_request *request, const struct http_message *message,
                                   struct route *route, struct problem *problem);
/* Once the server is connected, since a company proxy takes another form. */
void http_request_write(const struct http_request *request, const struct http_message *message,
                        const struct route *route, struct buffer *output);
