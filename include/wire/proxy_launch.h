/*
 * What interpose hands to a new proxy, and what the proxy reports back.
 *
 * The proxy starts with no arguments, no environment and the descriptors below. It reads no policy:
 * its launch records (launch.h) have been checked already.
 *
 *   rule allow|deny TEXT FLAGS WRITTEN   FLAGS has t for any_tcp, p for public_only, f for
 * fold_case secret NAME PLACEHOLDER VALUE        secret-host NAME HOST[:PORT] publish HOSTPORT PORT
 *   add-host NAME ADDRESS[:PORT]
 *   upstream HOST:PORT USER:PASSWORD     no-proxy ENTRY, as in NO_PROXY
 *   trusted PEM                          the CAs that servers are verified against
 *   option NAME                          authority (make a CA), log (report what is allowed too),
 *                                        no-landlock, no-namespaces, single-wall
 */
#pragma once

#include "proxy_rules.h"

enum proxy_descriptor {
    PROXY_RECORDS = 3, /* a memfd */
    PROXY_EVENTS,      /* SOCK_SEQPACKET to interpose; the proxy exits when it ends */
    PROXY_CHANNEL,     /* to the sentry (proxy_channel.h); blocking at this end */
    PROXY_FIRST_FREE,
};

/* How long the proxy goes on delivering what guests had sent, once the channel has ended. */
#define PROXY_DRAIN_SECONDS 5

enum proxy_event_kind {
    PROXY_EVENT_READY = 1, /* path holds the certificate of the run's CA, if there is one */
    PROXY_EVENT_FATAL,     /* reason says why the proxy cannot start */
    PROXY_EVENT_CONNECTION,
    PROXY_EVENT_INCOMING,
    PROXY_EVENT_REQUEST,
    PROXY_EVENT_UNLISTED, /* denied for want of an allow rule */
    PROXY_EVENT_REFUSED,  /* denied for the reason given */
    PROXY_EVENT_FAILED,   /* allowed, but it did not work, for the reason given */
};

/* A packet stops after the NUL of path. It holds no header's value, no query and no secret. */
struct proxy_event {
    uint32_t kind;
    uint16_t port;
    char host[PROXY_HOST_MAX + 1];
    char method[24];
    char reason[512];
    char path[PROXY_PATH_MAX];
};
