/*
 * Two versions of a package.json, with a NUL between. They are never refused, and which comes first
 * makes no difference to the hooks.
 *
 * Links: parsers
 */
#include "parse_case.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct value *root = parse_checked(PARSE_MANIFESTS, data, size);
    const char *before = memcpy(allocate(size + 2, 1), data, size);
    const struct value *reversed = parse_manifests(before + strlen(before) + 1, before);
    if (!value_member(root, "scripts") || value_is_true(value_member(root, "hooks")) !=
                                              value_is_true(value_member(reversed, "hooks")))
        abort();
    allocations_release();
    return 0;
}
