/* The audit of this sandbox, one question a file. */
#pragma once

#include "inspection.h"
#include "sentry/host/audit/settings/findings.h"

/* What the probe is to look at. */
struct strings audit_inside_requests(const struct plan *plan);
void audit_inside(struct audit *audit, const struct plan *plan,
                  const struct inspection *inspection);
void audit_network(struct audit *audit, const struct plan *plan);
void audit_control(struct audit *audit, const struct plan *plan);
