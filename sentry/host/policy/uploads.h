/* Hosts that it is a risk to allow. The audit reports them, so the summary does not advise them. */
#pragma once

#include "host/support.h"

/* For a host, or "*.domain": what anyone can upload there ("gists"), or NULL. */
const char *host_takes_uploads(const char *host);
bool host_serves_git(const char *host);
/* Whether it is a cloud's metadata service, which hands out the machine's credentials. */
bool host_serves_metadata(const char *host);
