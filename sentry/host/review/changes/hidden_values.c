/*
 * Putting the host's secrets back into a file that the guest edited with placeholders in it.
 *
 * The edit goes in only if every secret has its one place, and would be hidden there too. So a
 * guest can neither destroy a value, nor move it to where the next run would show it.
 */
#include "changes.h"

#include <stdlib.h>
#include <string.h>

struct marked {
    struct buffer text;
    bool *marks;
};

static void marked_free(struct marked *file)
{
    buffer_free(&file->text);
    free(file->marks);
}

static bool mark(const struct secret_search *search, struct marked *file)
{
    file->marks = calloc(file->text.length + 1, sizeof(*file->marks));
    return file->marks &&
           secrets_mark(search, buffer_string(&file->text), file->text.length, file->marks);
}

static const char *find_only(const struct buffer *text, const char *part, size_t length)
{
    const char *end = text->bytes + text->length;
    const char *found = memmem(text->bytes, text->length, part, length);
    return found && !memmem(found + 1, end - found - 1, part, length) ? found : NULL;
}

static bool restore(const struct secret_search *search, const struct marked *host,
                    const struct buffer *shown, const struct buffer *guest, struct marked *result)
{
    buffer_append(&result->text, guest->bytes, guest->length);
    size_t size;
    for (size_t at = 0; (size = secrets_next(host->marks, shown->length, &at)); at += size) {
        const char *place = find_only(guest, shown->bytes + at, size);
        if (!place)
            return false;
        memcpy(result->text.bytes + (place - guest->bytes), host->text.bytes + at, size);
    }
    if (!mark(search, result))
        return false;
    for (size_t i = 0; i < guest->length; i++) {
        if (result->text.bytes[i] != guest->bytes[i] && !result->marks[i])
            return false;
    }
    return true;
}

void change_restore_values(struct changes *set, struct change *change)
{
    if (!S_ISREG(change->mode) || !S_ISREG(change->host.mode) || change->conflict)
        return;
    const char *path = path_join(set->place.host, change->path);
    struct secret_search search;
    CLEANUP(marked_free) struct marked host = {0};
    BUFFER(guest);
    if (!set->place.plan_search(set->place.mask_context, path, &search) ||
        tree_read(&set->host, change->path, MASK_FILTER_BYTES_MAX, &host.text) < 0 ||
        tree_read(&set->upper, change->path, MASK_FILTER_BYTES_MAX, &guest) < 0 || !guest.length ||
        !mark(&search, &host))
        return;
    BUFFER(shown);
    buffer_append(&shown, host.text.bytes, host.text.length);
    secrets_replace(shown.bytes, shown.length, host.marks);
    CLEANUP(marked_free) struct marked result = {0};
    if (buffers_equal(&shown, &guest) &&
        mode_permissions(change->mode) == mode_permissions(change->host.mode)) {
        change->kind = CHANGE_NONE;
    } else if (restore(&search, &host, &shown, &guest, &result)) {
        change->content = buffer_keep(&result.text);
        change->shown = buffer_keep(&shown);
        change->masked = false;
    }
}
