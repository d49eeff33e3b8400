/* See state.h. */
#include "state.h"

#include <stdlib.h>
#include <string.h>

#define SHA1_DIGITS 40
#define SHA256_DIGITS 64
#define SYMBOLIC_DEPTH_MAX 5
#define SUBMODULE_MODE "160000"

void git_table_add(struct git_table *table, const char *name, const char *value, const char *before)
{
    table->items = grow(table->items, table->count, sizeof(*table->items));
    table->items[table->count++] = (struct git_entry){name, value, before};
}

static int compare_entries(const void *one, const void *other)
{
    return strcmp(((const struct git_entry *)one)->name, ((const struct git_entry *)other)->name);
}

void git_table_sort(struct git_table *table)
{
    if (table->count)
        qsort(table->items, table->count, sizeof(*table->items), compare_entries);
}

struct git_entry *git_table_find(const struct git_table *table, const char *name)
{
    const struct git_entry key = {.name = name};
    return table->count ? bsearch(&key, table->items, table->count, sizeof(key), compare_entries)
                        : NULL;
}

const char *git_table_value(const struct git_table *table, const char *name)
{
    const struct git_entry *entry = git_table_find(table, name);
    return entry ? entry->value : "";
}

struct strings git_table_compare(const struct git_table *one, const struct git_table *other)
{
    struct strings names = {0};
    for (size_t i = 0; i < one->count; i++) {
        const struct git_entry *twin = git_table_find(other, one->items[i].name);
        if (!twin || !text_equal(one->items[i].value, twin->value))
            strings_add(&names, one->items[i].name);
    }
    for (size_t i = 0; i < other->count; i++) {
        if (!git_table_find(one, other->items[i].name))
            strings_add(&names, other->items[i].name);
    }
    return strings_sort(names);
}

struct git_repository *git_state_add(struct git_state *state, const char *directory)
{
    state->repositories = grow(state->repositories, state->count, sizeof(*state->repositories));
    state->repositories[state->count] = (struct git_repository){directory, .format = "sha1"};
    return &state->repositories[state->count++];
}

struct git_checkout *git_repository_add(struct git_repository *repository, const char *directory)
{
    size_t slot = repository->checkout_count++;
    repository->checkouts = grow(repository->checkouts, slot, sizeof(*repository->checkouts));
    repository->checkouts[slot] =
        (struct git_checkout){directory, .work_tree = "", .head = "", .commit = ""};
    return &repository->checkouts[slot];
}

struct git_repository *git_state_find(const struct git_state *state, const char *directory)
{
    for (size_t i = 0; i < state->count; i++) {
        if (text_equal(state->repositories[i].directory, directory))
            return &state->repositories[i];
    }
    return NULL;
}

struct git_checkout *git_repository_find(const struct git_repository *repository,
                                         const char *directory)
{
    for (size_t i = 0; i < repository->checkout_count; i++) {
        if (text_equal(repository->checkouts[i].directory, directory))
            return &repository->checkouts[i];
    }
    return NULL;
}

const char *git_resolve(const struct git_repository *repository, const char *value)
{
    for (int depth = 0; depth < SYMBOLIC_DEPTH_MAX && text_after(value, GIT_SYMBOLIC); depth++)
        value = git_table_value(&repository->refs, text_after(value, GIT_SYMBOLIC));
    return git_is_id(value) ? value : "";
}

bool git_is_id(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdef");
    return !text[digits] && (digits == SHA1_DIGITS || digits == SHA256_DIGITS);
}

void git_add_staged_ids(struct strings *ids, const char *value)
{
    struct strings stages = strings_split(value, ',');
    for (size_t i = 0; i < stages.count; i++) {
        struct strings words = strings_split(stages.items[i], ' ');
        if (words.count > 1 && !text_equal(words.items[0], SUBMODULE_MODE))
            strings_add(ids, words.items[1]);
    }
}

void git_add_checkout_ids(struct strings *ids, const struct git_checkout *checkout)
{
    for (size_t i = 0; i < checkout->staged.count; i++)
        git_add_staged_ids(ids, checkout->staged.items[i].value);
    for (size_t i = 0; i < checkout->operation.count; i++) {
        struct strings lines = strings_split(checkout->operation.items[i].value, '\n');
        for (size_t j = 0; j < lines.count && git_is_id(lines.items[j]); j++)
            strings_add(ids, lines.items[j]);
    }
}

static bool checkouts_equal(const struct git_checkout *one, const struct git_checkout *other)
{
    return other && text_equal(one->head, other->head) &&
           !git_table_compare(&one->staged, &other->staged).count &&
           !git_table_compare(&one->marks, &other->marks).count &&
           !git_table_compare(&one->operation, &other->operation).count;
}

bool git_state_same_checkouts(const struct git_state *base, const struct git_state *other)
{
    for (size_t i = 0; i < base->count; i++) {
        const struct git_repository *repository = &base->repositories[i];
        const struct git_repository *twin = git_state_find(other, repository->directory);
        for (size_t j = 0; j < repository->checkout_count; j++) {
            const struct git_checkout *checkout = &repository->checkouts[j];
            if (checkout->is_inside &&
                !(twin &&
                  checkouts_equal(checkout, git_repository_find(twin, checkout->directory))))
                return false;
        }
    }
    return true;
}
