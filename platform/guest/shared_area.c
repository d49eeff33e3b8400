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
    struct shared_area *shared_area;
    int descriptor;
} spares[SPARES_MAX];
static size_t spare_count;
static size_t kept_count;

int shared_area_create(struct space *space)
{
    struct spare spare;
    if (spare_count)
        spare = spares[--spare_count];
    else
        spare.descriptor = host_shared_memory("shared_area", sizeof(struct shared_area),
                                              (void **)&spare.shared_area);
    if (spare.descriptor < 0)
        return -ENOMEM;
    space->shared_area = spare.shared_area;
    space->shared_area_descriptor = spare.descriptor;
    space->shared_area_is_reusable = kept_count < KEPT_DESCRIPTORS_MAX;
    kept_count += space->shared_area_is_reusable;
    return 0;
}

void shared_area_note_birth(struct space *space)
{
    if (space->shared_area_is_reusable || space->shared_area_descriptor < 0)
        return;
    host_close(space->shared_area_descriptor);
    space->shared_area_descriptor = -1;
}

void shared_area_forbid_reuse(struct space *space)
{
    kept_count -= space->shared_area_is_reusable;
    space->shared_area_is_reusable = false;
    if (space->is_born)
        shared_area_note_birth(space);
}

/* Zeroes every page that exists. Returns false if there are too many to be worth keeping. */
static bool wipe(struct shared_area *shared_area, int descriptor)
{
    for (int64_t end = 0, total = 0;;) {
        int64_t start = host_seek(descriptor, end, SEEK_DATA);
        if (start < 0)
            return start == -ENXIO;
        end = host_seek(descriptor, start, SEEK_HOLE);
        total += end - start;
        if (end <= start || total > REUSED_BYTES_MAX)
            return false;
        memset((char *)shared_area + start, 0, end - start);
    }
}

void shared_area_release(struct space *space)
{
    kept_count -= space->shared_area_is_reusable;
    if (space->shared_area_is_reusable && space->reaped && spare_count < SPARES_MAX &&
        wipe(space->shared_area, space->shared_area_descriptor)) {
        spares[spare_count++] = (struct spare){space->shared_area, space->shared_area_descriptor};
        return;
    }
    if (space->shared_area_descriptor >= 0)
        host_close(space->shared_area_descriptor);
    host_unmap(space->shared_area, sizeof(struct shared_area));
}
