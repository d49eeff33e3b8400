/*
 * The administrator's ceiling binds whatever the proxy would dial: the hosts of the rules, the
 * addresses that --add-host puts in their place, and an upstream proxy.
 */
#pragma once

#include "network_options.h"

/* Gives the allow rules the ceiling's limits. Fails if one, or an --add-host, goes beyond it. */
void ceiling_hold(struct proxy_rules *rules, const struct settings *settings);
/* Whether this proxy may be used. Fails if an --add-host would replace the administrator's own. */
bool ceiling_admits_upstream(const struct settings *settings,
                             const struct network_upstream *upstream);
