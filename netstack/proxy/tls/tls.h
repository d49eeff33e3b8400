/* TLS toward the guest and toward the server. Each call blocks its own thread only. */
#pragma once

#include "netstack/proxy/peer.h"
#include "netstack/proxy/route.h"

#define TLS_HANDSHAKE_RECORD 0x16

/* Ends the guest's TLS with a certificate of the run's CA. Nothing may have been read yet. */
MUST_CHECK bool tls_accept(struct route *route, struct peer *guest, struct problem *problem);
/* Starts TLS on a connected server, and verifies it. */
MUST_CHECK bool tls_connect(const struct route *route, struct peer *server,
                            struct problem *problem);
/* For TLS that passes through: reads the guest's hello, checks its name and leaves it in the input.
 */
MUST_CHECK bool tls_check_hello(struct route *route, struct peer *guest, struct problem *problem);
