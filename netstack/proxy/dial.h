/*
 * The only code that looks names up and opens network connections. It runs after the rules have
 * allowed the name: it resolves once, judges each address, and dials those same addresses.
 */
#pragma once

#include "peer.h"
#include "route.h"

/*
 * Connects the server, directly or through the company proxy. plain_http says that only HTTP
 * without TLS will follow, which that proxy takes without a tunnel: then route->forwarding is set.
 */
MUST_CHECK bool dial_route(struct route *route, bool plain_http, struct peer *server,
                           struct problem *problem);
/* For a socket of either side of the relay: small writes go out at once, and dead peers are
 * noticed. */
void dial_tune(int descriptor);
