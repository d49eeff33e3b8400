/*
 * What a parser that was taken over could send to interpose. A tree that is accepted keeps to the
 * limits, has children only in arrays and objects, and has no string that runs past the reply.
 *
 * Links: support
 */
#include "sentry/host/support/document.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Returns the bytes that it took up in the reply. */
static size_t check(const struct value *value, size_t depth)
{
    if (depth > PARSE_DEPTH_MAX || value->kind > VALUE_OBJECT ||
        (value->first && value->kind != VALUE_ARRAY && value->kind != VALUE_OBJECT))
        abort();
    size_t bytes = sizeof(struct parse_record) + strlen(value->key) + 1 + strlen(value->text) + 1;
    VALUE_FOR_EACH(child, value) {
        bytes += check(child, depth + 1);
    }
    return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct value *root = document_decode((const char *)data, size, "input");
    if (root && (root->kind != VALUE_OBJECT || check(root, 0) != size))
        abort();
    allocations_release();
    return 0;
}
