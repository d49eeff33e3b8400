/* The judgements that need a library, and so are left out of a run's summary. */
#pragma once

#include "changes.h"

void changes_refine(struct changes *set);
