/*
 * What undo needs: one directory, a record, for each apply and discard of an overlay.
 *
 *   WORKSPACE-HASH/.undo-NAME/NUMBER/   its mtime is when interpose last touched the host for it
 *       action, size    symlinks, which need no room on a full disk
 *       refused         another, once undo has refused a part
 *       workspace/ git/ each layer's part: layer_place.kept
 *       overlay/        or the whole overlay, as discard found it
 *
 * A record is put together in the overlay's own directory, at undo_store_pending, and one that has
 * nothing to undo is dropped. Any other name in it counts as something. Hold the overlay's lock.
 */
#pragma once

#include "store.h"

#define UNDO_DAYS 7
#define UNDO_BYTES_MAX (2 * GIB)
#define UNDO_OVERLAY "overlay"

#define ACTION_APPLY "apply"
#define ACTION_DISCARD "discard"
#define ACTION_NONE "none" /* it is only kept for a while */

struct undo_record {
    const char *path; /* NULL if there is none */
    const char *action;
    struct timespec time;
    uint64_t size;
};

const char *undo_store_pending(const struct store *store);
void undo_store_begin(const struct store *store, const char *action);
/* Files the pending record, if there is one. Returns whether it is kept. */
bool undo_store_commit(const struct store *store);
/* Moves the whole overlay into a record, or else drops it. Returns whether it is kept. */
bool undo_store_take_overlay(struct store *store);

struct undo_record undo_store_last(const struct store *store);
/* The last one that is older than the record at path. */
struct undo_record undo_store_before(const struct store *store, const char *path);
/* Whether the user has been told that some of the record cannot be undone. */
void undo_store_note_refusal(const struct undo_record *record);
bool undo_store_was_refused(const struct undo_record *record);
/* While an undo is unfinished, the overlay names its record. */
MUST_CHECK int undo_store_mark(const struct store *store, const struct undo_record *record);
struct undo_record undo_store_marked(const struct store *store);
/* Ends an undo. With is_spent, its record goes. */
MUST_CHECK int undo_store_unmark(const struct store *store, const struct undo_record *record,
                                 bool is_spent);
/* Keeps the record for its time, but not as something to undo. */
void undo_store_set_aside(const struct undo_record *record);

/* These need no lock. */
uint64_t undo_store_size(const struct store *store);
/* Drops every record. Returns the bytes that they took. */
uint64_t undo_store_forget(const struct store *store);
/* Drops the records of every overlay that are too old. */
void undo_store_expire(void);
/* The overlays that have records, whether or not they still exist. */
struct store_list undo_store_list_all(void);
