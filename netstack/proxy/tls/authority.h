/* The CA of one run. Its key is made in the proxy's memory and is never written anywhere. */
#pragma once

#include "netstack/proxy/buffer.h"
#include "wire/proxy_rules.h"

#include <openssl/types.h>

/* Before any thread starts. Appends the CA's certificate in PEM, and a NUL. */
MUST_CHECK bool authority_create(struct buffer *certificate);
/* Gives a session a certificate for this host, and its key. */
MUST_CHECK bool authority_certify(SSL *session, const struct proxy_host *host);
