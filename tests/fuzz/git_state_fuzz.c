/*
 * The sandbox's git state, as a guest may have written it. What is accepted has only names and
 * values that are safe to give to git, and comes out of its own encoding the same.
 *
 * Links: git_state
 */
#include "sentry/host/git/state.h"

#include <stdlib.h>
#include <string.h>

static void check_path(const char *path)
{
    const char *padded = text_format("/%s/", path);
    if (*path == '/' || strstr(padded, "/../") || strstr(padded, "/./"))
        abort();
}

static void check_repository(const struct git_repository *repository)
{
    check_path(repository->directory);
    for (size_t i = 0; i < repository->refs.count; i++) {
        const char *name = repository->refs.items[i].name;
        check_path(name);
        if (!text_after(name, "refs/") || strpbrk(name, " \n"))
            abort();
    }
    for (size_t i = 0; i < repository->checkout_count; i++) {
        const struct git_checkout *checkout = &repository->checkouts[i];
        check_path(checkout->directory);
        for (size_t j = 0; j < checkout->operation.count; j++)
            check_path(checkout->operation.items[j].name);
        struct strings ids = {0};
        git_add_checkout_ids(&ids, checkout);
        for (size_t j = 0; j < ids.count; j++) {
            if (!git_is_id(ids.items[j]))
                abort();
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct git_state state;
    if (git_state_decode(&state, (const char *)data, size) == 0) {
        for (size_t i = 0; i < state.count; i++)
            check_repository(&state.repositories[i]);
        size_t length;
        const char *bytes = git_state_encode(&state, &length);
        struct git_state again;
        if (git_state_decode(&again, bytes, length) < 0 ||
            !git_state_same_checkouts(&state, &again))
            abort();
    }
    allocations_release();
    return 0;
}
