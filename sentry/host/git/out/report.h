/* The review of git's state, for people and for scripts. */
#pragma once

#include "incoming.h"
#include "sentry/host/review/report/patch.h"

/* Whether something is yet to arrive, or waits for the user. */
bool incoming_has_news(const struct incoming *incoming);
/* The items under a heading; with remaining, only those that have not arrived. */
void incoming_print(const struct output *output, const char *margin,
                    const struct incoming *incoming, bool remaining);
void item_print(const struct output *output, const char *margin, const struct item *item);
/*
 * As comments, the files that arrive in git and that the working tree's patch does not show. Fails,
 * having said why, if some had to be left out.
 */
MUST_CHECK int item_print_files(const struct output *output, const struct item *item);
/* The members of the list "refs". */
struct strings incoming_json(const struct incoming *incoming);
/* After an apply: what has changed under the user, and what is left for the user to do. */
void incoming_advise(const struct incoming *incoming);
