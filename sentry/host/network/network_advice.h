/* What to tell the user to allow. Nothing is advised that the audit would call serious. */
#pragma once

#include "host/support.h"
#include "wire/proxy_rules.h"

/* "*.example.com", or the host. */
const char *advice_rule_host(const struct proxy_rule *rule);
/* What the rule lets anyone upload, and where ("gists"), or NULL. */
const char *advice_rule_uploads(const struct proxy_rule *rule);
bool advice_rule_covers_host(const struct proxy_rule *rule);
/* Whether it is of the presets that the profiles use, for a model's API. */
bool advice_rule_serves_model(const struct proxy_rule *rule);

/*
 * The rules to allow in place of this one, which would admit what was denied: the same one,
 * narrower ones, a preset, or none. All are quoted for a shell.
 */
struct strings advice_for(const char *quoted_rule);
