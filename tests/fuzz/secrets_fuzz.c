/*
 * The search for secrets, which the sentry runs on whatever a file holds. The first byte chooses
 * the scope. Only marked bytes may change, and a marked text keeps its lines.
 *
 * Links: vfs_rules
 */
#include "wire/secrets.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct secret_search search = {.scope = data[0] % (SCOPE_RANDOM + 1)};
    secret_search_add_known(&search, secret_fingerprint_of("known value"));
    const char *original = (const char *)data + 1;
    size_t length = size - 1;
    char *text = calloc(length + 1, 1);
    bool *marks = calloc(length, sizeof(*marks));
    if (!text || !marks)
        abort();
    memcpy(text, original, length);
    secret_scope_of(text);
    bool found = secrets_mark(&search, text, length, marks) != FOUND_NOTHING;
    if (found != (memchr(marks, true, length) != NULL))
        abort();
    secrets_replace(text, length, marks);
    for (size_t i = 0; i < length; i++) {
        if (marks[i] ? original[i] == '\n' : text[i] != original[i])
            abort();
    }
    free(marks);
    free(text);
    return 0;
}
