/* See refine.h. */
#include "refine.h"

#include "sentry/host/support/document.h"

#include <string.h>

/* What cannot be read, or holds a NUL, is "", which is not JSON either. */
static const char *read_manifest(struct changes *set, enum side side, const char *path,
                                 struct buffer *content)
{
    if (!changes_type(set, side, path))
        return "{}";
    if (changes_read(set, side, path, MANIFEST_BYTES_MAX, content) < 0)
        return "";
    return strlen(buffer_string(content)) == content->length ? buffer_string(content) : "";
}

static void judge_manifest(struct changes *set, struct change *change)
{
    BUFFER(host);
    BUFFER(guest);
    const char *before = read_manifest(set, SIDE_HOST, change->path, &host);
    const char *after = read_manifest(set, SIDE_GUEST, change->path, &guest);
    struct manifest_changes changed;
    if (document_compare_manifests(before, after, change->path, &changed) < 0) {
        notice("%s", error_message());
        change->risk =
            (struct risk){RISK_FLAGGED, "its scripts may have changed, and npm runs them"};
    } else if (changed.hooks) {
        change->risk = (struct risk){RISK_FLAGGED, "a hook manager takes commands from it"};
    } else if (changed.scripts) {
        change->risk = (struct risk){RISK_FLAGGED, "its scripts changed, and npm runs them"};
    }
}

void changes_refine(struct changes *set)
{
    documents_begin();
    CHANGES_FOR_EACH(change, set) {
        if (change->kind == CHANGE_NONE || !change->mode || change->masked ||
            change->risk.level != RISK_NONE)
            continue;
        if (!change->git_directory && text_equal(path_name(change->path), "package.json"))
            judge_manifest(set, change);
    }
    documents_end();
}
