/* The judgements that need a library, and so are left out of a run's summary. */
#pragma once

#include "sentry/host/review/changes/changes.h"

void changes_refine(struct changes *set);
