/* The proxy's own walls. It parses what guests and servers send, in C, and holds the secrets. */
#pragma once

#include "wire/proxy_rules.h"

/* Before any thread starts. Afterwards the process can read the resolver's files and no others. */
MUST_CHECK int confine_proxy(void);
