/* The company proxy, if there is one. It resolves the names that go through it. */
#pragma once

#include "events.h"
#include "peer.h"

/* Whether this destination goes through it, and if so where it listens. */
bool upstream_find(const struct proxy_host *host, uint16_t port, struct subject *proxy);
/* Whether one entry of NO_PROXY covers the destination. */
bool upstream_entry_exempts(const char *entry, const struct proxy_host *host, uint16_t port);
void upstream_write_credentials(struct buffer *output);
/* Asks the connected proxy for a tunnel. What follows its answer stays in the peer's input. */
MUST_CHECK bool upstream_tunnel(struct peer *proxy, const struct subject *destination,
                                struct problem *problem);
