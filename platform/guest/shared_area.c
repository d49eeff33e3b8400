/*
 * The memory that each space shares with the sentry.
 *
 * Making it and freeing it cost a short process a tenth of its life, so it is zeroed and used again
 * where nobody else can still have it: only the space's own host process was ever lent it, that
 * process has been reaped, and it never forked.
 */
#include "exchange.h"
#include "platform/host_call.h"

#include <string.h>
#include <unistd.h>

#define SPARES_MAX 8
#define KEPT_DESCRIPTORS_MAX 32
#define REUSED_BYTES_MAX ((int64_t)(96 * KIB))

static struct spare {
    struct commons *commons;
    int descriptor;
} spares[SPARES_MAX];
static size_t spare_count;
static size_t kept_count;

int commons_create(struct space *space)
{
    struct spare spare;
    if (spare_count)
        spare = spares[--spare_count];
    else
        spare.descriptor =
            host_shared_memory("commons", sizeof(struct commons), (void **)&spare.commons);
    if (spare.descriptor < 0)
        return -ENOMEM;
    space->commons = spare.commons;
    space->commons_descriptor = spare.descriptor;
    space->commons_are_reusable = kept_count < KEPT_DESCRIPTORS_MAX;
    kept_count += space->commons_are_reusable;
    return 0;
}

void commons_note_birth(struct space *space)
{
    if (space->commons_are_reusable || space->commons_descriptor < 0)
        return;
    host_close(space->commons_descriptor);
    space->commons_descriptor = -1;
}

void commons_forbid_reuse(struct space *space)
{
    kept_count -= space->commons_are_reusable;
    space->commons_are_reusable = false;
    if (space->is_born)
        commons_note_birth(space);
}

/* Zeroes every page that exists. Returns false if there are too many to be worth keeping. */
static bool wipe(struct commons *commons, int descriptor)
{
    for (int64_t end = 0, total = 0;;) {
        int64_t start = host_seek(descriptor, end, SEEK_DATA);
        if (start < 0)
            return start == -ENXIO;
        end = host_seek(descriptor, start, SEEK_HOLE);
        total += end - start;
        if (end <= start || total > REUSED_BYTES_MAX)
            return false;
        memset((char *)commons + start, 0, end - start);
    }
}

void commons_release(struct space *space)
{
    kept_count -= space->commons_are_reusable;
    if (space->commons_are_reusable && space->reaped && spare_count < SPARES_MAX &&
        wipe(space->commons, space->commons_descriptor)) {
        spares[spare_count++] = (struct spare){space->commons, space->commons_descriptor};
        return;
    }
    if (space->commons_descriptor >= 0)
        host_close(space->commons_descriptor);
    host_unmap(space->commons, sizeof(struct commons));
}
