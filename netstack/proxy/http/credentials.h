/*
 * The credentials in a request toward a host that has a secret. Only that host's placeholders may
 * stand there: with any other credential a guest could upload to an account of its own.
 */
#pragma once

#include "http_message.h"
#include "netstack/proxy/route.h"

bool credentials_is_header(const char *name);
/* Writes each credential header, with the real secret in it. query starts at its '?', or is "". */
MUST_CHECK bool credentials_write(const struct route *route, const struct http_message *request,
                                  const char *query, struct buffer *output,
                                  struct problem *problem);
