/* Three-way merges of text files that both sides changed. libgit2 does the merging, on buffers. */
#pragma once

#include "sentry/host/review/changes/changes.h"

struct merge_inputs {
    struct buffer base; /* empty unless has_base */
    struct buffer host;
    struct buffer guest;
    bool has_base;
};

/* False unless the change is a conflict between two text files that may be shown. */
bool merge_read(struct changes *set, const struct change *change, struct merge_inputs *inputs);
void merge_release(struct merge_inputs *inputs);
/* Makes the text the change's content, and ends its conflict. */
void merge_accept(struct change *change, const struct buffer *text);

/* Merges what merges cleanly, but for the files that except names. Call it before judging them. */
void changes_merge(struct changes *set, const struct strings *except);
/* Each of these settles one conflict, or leaves a message. */
MUST_CHECK int merge_with_markers(struct changes *set, struct change *change);
MUST_CHECK int merge_with_tool(struct changes *set, struct change *change);
/* Judges a change anew, as one that the guest made to these bytes. Its verdict is the caller's. */
void merge_from_base(struct changes *set, struct change *change, const struct buffer *base);
