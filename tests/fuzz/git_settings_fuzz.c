/*
 * Merging a guest's git config into the host's: the input is the two files, with a NUL between.
 * The result must parse, have the guest's values for the harmless keys, and the host's for all
 * else.
 *
 * Links: review_core
 */
#include "sentry/host/review/git_settings.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_merge(const struct git_settings *host, const struct git_settings *guest)
{
    struct strings differing = {0};
    struct strings taken = {0};
    git_settings_compare(host, guest, &differing);
    for (size_t i = 0; i < differing.count; i++) {
        if (git_settings_is_harmless(host, guest, differing.items[i]))
            strings_add(&taken, differing.items[i]);
    }
    BUFFER(text);
    git_settings_merge(host, guest, &taken, &text);
    struct git_settings merged;
    if (git_settings_parse(&merged, buffer_string(&text), text.length) != 0)
        abort();
    struct strings changed = {0};
    git_settings_compare(host, &merged, &changed);
    if (changed.count != taken.count)
        abort();
    for (size_t i = 0; i < taken.count; i++) {
        if (!git_settings_same(&merged, guest, taken.items[i]))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    size_t first = strnlen(bytes, size);
    struct git_settings host;
    struct git_settings guest;
    if (first < size && git_settings_parse(&host, bytes, first) == 0 &&
        git_settings_parse(&guest, bytes + first + 1, size - first - 1) == 0)
        check_merge(&host, &guest);
    allocations_release();
    return 0;
}
