/*
 * JSON with comments, as in a policy file.
 *
 * Links: parsers
 */
#include "parse_case.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse_checked(PARSE_JSON, data, size);
    allocations_release();
    return 0;
}
