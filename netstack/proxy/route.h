/* Where one connection goes, and what is known about it. */
#pragma once

#include "config.h"
#include "events.h"

struct route {
    struct subject subject;
    struct proxy_decision decision;
    const struct secret *secret; /* one that goes to this host, or NULL */
    bool tls;                    /* the proxy ended the guest's TLS, and owes the server its own */
    bool named;                  /* the guest's TLS hello had a server name */
    bool forwarding;             /* requests go to a company proxy whole, not through a tunnel */
};
