/*
 * TOML, as in the settings of Codex.
 *
 * Links: parsers
 */
#include "parse_case.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse_checked(PARSE_TOML, data, size);
    allocations_release();
    return 0;
}
