/* apply -i: asking on the terminal about each approved change, with the keys of git add -p. */
#pragma once

#include "sentry/host/git/out/incoming.h"
#include "sentry/host/review/report/rows.h"

/* Unselects what is turned down, or takes it in part. Returns how many changes that leaves out. */
size_t ask_about_changes(const struct rows *rows, struct incoming *incoming);
