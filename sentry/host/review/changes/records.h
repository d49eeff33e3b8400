/* A layer's journal and merge bases, as the reviewer reads and writes them. */
#pragma once

#include "sentry/host/review/files/tree.h"
#include "wire/overlay_format.h"

/*
 * Loads the journal in an open directory. Returns 0, or 1 if it is missing or damaged and what is
 * intact was loaded, or what overlay_journal_load fails with.
 */
MUST_CHECK int records_load(int directory, struct overlay_journal *journal);
/*
 * Replaces the journal durably, or returns -1 with errno set. On a full disk, if it does not grow,
 * it is overwritten, under its other name too; that returns 1.
 */
MUST_CHECK int records_store(int layer, const struct overlay_journal *journal);

const char *base_path(const struct overlay_record *lower);
/* The bytes that the host's file had when the record was made. False if they were not kept. */
bool base_read(int layer, const struct overlay_record *lower, struct buffer *content);
/* Keeps the host's file, if it is the one of this record and could be merged. Best effort. */
void base_keep(int layer, const struct overlay_record *lower, struct tree *host, const char *path);
