/* For the targets of interpose-parse: any text gets a reply that interpose can read. */
#pragma once

#include "sentry/helpers/parse/parse.h"
#include "sentry/host/support/document.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The tree; or NULL for a refusal, which must name a line of the text. */
static inline const struct value *parse_checked(enum parse_format format, const uint8_t *data,
                                                size_t size)
{
    const char *text = memcpy(allocate(size + 1, 1), data, size);
    struct reply reply = reply_to(format, text, size);
    struct parse_record first;
    memcpy(&first, reply.bytes, sizeof(first));
    size_t lines = 1;
    for (size_t i = 0; i < size; i++)
        lines += text[i] == '\n';
    if (first.line < 1 || first.line > lines || reply.length > PARSE_REPLY_BYTES_MAX)
        abort();
    if (first.kind == PARSE_REFUSAL)
        return NULL;
    const struct value *root = document_decode(reply.bytes, reply.length, "input");
    if (!root)
        abort();
    return root;
}
