/* The limits that the host puts on interpose, which its processes and the guests inherit. */
#pragma once

#include "sandbox.h"

/* For the summary: names those that are low enough to explain how the run ended. */
void host_limits_summarize(const struct outcome *outcome);
