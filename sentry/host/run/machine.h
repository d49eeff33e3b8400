/* Facts about the host for the guest's /proc and /sys, which the confined sentry cannot look up. */
#pragma once

#include "wire/launch.h"

/* Adds the "machine" records that sentry/proc/machine.h describes. */
void machine_describe(struct launch_builder *builder);
