/* The host's count of one guest's pages, kept so that each of its mappings can be asked about. */
#pragma once

#include <stdint.h>

/* Reads "smaps" in this /proc directory. If that fails, every count is 0. */
void usage_pages_load(int directory);
/* Adds the bytes of a range to values, by PAGES_LABELS. */
void usage_pages_add_up(uint64_t start, uint64_t end, int64_t values[8]);
