/*
 * A git_state as bytes: a header, then records of a key and three fields, each ending in a NUL. A
 * record belongs to the last repository or checkout before it.
 *
 * The sandbox's state arrives in this form, so every field is checked here for the shape that the
 * rest relies on. None can then be taken for an option, a second line or a path that climbs.
 */
#include "layout.h"
#include "state.h"

#include <string.h>

#define HEADER "interpose git 1"
#define FIELDS 4
#define REPOSITORIES_MAX 1000
#define CHECKOUTS_MAX 1000

static void put(struct strings *fields, const char *key, const char *first, const char *second,
                const char *third)
{
    const char *const record[FIELDS] = {key, first, second, third};
    for (size_t i = 0; i < FIELDS; i++)
        strings_add(fields, record[i] ? record[i] : "");
}

static void put_table(struct strings *fields, const char *key, const struct git_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        put(fields, key, table->items[i].name, table->items[i].value, table->items[i].before);
}

static void put_repository(struct strings *fields, const struct git_repository *repository)
{
    put(fields, "repository", repository->directory, repository->format,
        repository->is_partial ? "partial" : "");
    put_table(fields, "ref", &repository->refs);
    put_table(fields, "stash", &repository->stashes);
    put_table(fields, "log", &repository->log);
    for (size_t i = 0; i < repository->shallow.count; i++)
        put(fields, "shallow", repository->shallow.items[i], NULL, NULL);
    for (size_t i = 0; i < repository->complete.count; i++)
        put(fields, "complete", repository->complete.items[i], NULL, NULL);
    for (size_t i = 0; i < repository->checkout_count; i++) {
        const struct git_checkout *checkout = &repository->checkouts[i];
        put(fields, "checkout", checkout->directory, checkout->work_tree,
            checkout->is_inside ? "inside" : "");
        put(fields, "head", checkout->head, checkout->commit, NULL);
        put_table(fields, "staged", &checkout->staged);
        put_table(fields, "mark", &checkout->marks);
        put_table(fields, "operation", &checkout->operation);
        put_table(fields, "stale", &checkout->stale);
    }
}

char *git_state_encode(const struct git_state *state, size_t *length)
{
    struct strings fields = {0};
    put(&fields, HEADER, state->is_guess ? "guess" : "", NULL, NULL);
    for (size_t i = 0; i < state->count; i++)
        put_repository(&fields, &state->repositories[i]);
    return strings_pack(&fields, '\0', length);
}

static bool is_relative_path(const char *path)
{
    struct strings names = strings_split(path, '/');
    return text_equal(strings_join(&names, "/"), path) && !strings_contain(&names, ".") &&
           !strings_contain(&names, "..");
}

/* git checks the rest of a name when the ref is written. */
static bool is_ref_name(const char *name)
{
    for (const char *at = name; *at; at++) {
        if ((unsigned char)*at <= ' ' || strchr("~^:?*[\\\x7f", *at))
            return false;
    }
    return text_after(name, "refs/") && is_relative_path(name) && !strstr(name, "@{");
}

static bool is_ref_value(const char *value)
{
    const char *target = text_after(value, GIT_SYMBOLIC);
    return target ? is_ref_name(target) : git_is_id(value);
}

static bool is_staged_value(const char *value)
{
    static const char *modes[] = {"100644", "100755", "120000", "160000"};
    struct strings stages = strings_split(value, ',');
    bool good = stages.count > 0 && stages.count <= 3;
    for (size_t i = 0; good && i < stages.count; i++) {
        struct strings words = strings_split(stages.items[i], ' ');
        good = words.count == 3 && text_equal(strings_join(&words, " "), stages.items[i]) &&
               strings_contain(&(struct strings){modes, ARRAY_SIZE(modes)}, words.items[0]) &&
               git_is_id(words.items[1]) && strchr("0123", *words.items[2]) && !words.items[2][1];
    }
    return good || text_equal(value, GIT_NO_ENTRY);
}

static bool take_in_checkout(struct git_checkout *checkout, const char *const *record)
{
    const char *key = record[0];
    const char *name = record[1];
    const char *value = record[2];
    if (text_equal(key, "head")) {
        checkout->head = name;
        checkout->commit = value;
        return (!*name || is_ref_value(name)) && (!*value || git_is_id(value));
    }
    struct git_table *table = NULL;
    if (text_equal(key, "staged") && is_staged_value(value) && is_staged_value(record[3]))
        table = &checkout->staged;
    else if (text_equal(key, "mark") && *value && !value[strspn(value, "SAN")])
        table = &checkout->marks;
    else if (text_equal(key, "operation") && git_names_operation(name))
        table = &checkout->operation;
    else if (text_equal(key, "stale"))
        table = &checkout->stale;
    if (table)
        git_table_add(table, name, value, record[3]);
    return table && *name && is_relative_path(name);
}

static bool take_in_repository(struct git_repository *repository, const char *const *record)
{
    const char *key = record[0];
    const char *name = record[1];
    if (text_equal(key, "ref")) {
        git_table_add(&repository->refs, name, record[2], "");
        return is_ref_name(name) && is_ref_value(record[2]);
    }
    if (text_equal(key, "stash") || text_equal(key, "log")) {
        git_table_add(*key == 's' ? &repository->stashes : &repository->log, name, record[2], "");
        return git_is_id(name);
    }
    if (text_equal(key, "shallow") || text_equal(key, "complete")) {
        strings_add(*key == 's' ? &repository->shallow : &repository->complete, name);
        return git_is_id(name);
    }
    if (text_equal(key, "checkout")) {
        bool is_new = !git_repository_find(repository, name);
        struct git_checkout *checkout = git_repository_add(repository, name);
        checkout->work_tree = record[2];
        checkout->is_inside = *record[3];
        return is_new && repository->checkout_count <= CHECKOUTS_MAX && is_relative_path(name) &&
               (!*record[2] || (*record[2] == '/' && is_relative_path(record[2] + 1)));
    }
    return repository->checkout_count &&
           take_in_checkout(&repository->checkouts[repository->checkout_count - 1], record);
}

static bool take(struct git_state *state, const char *const *record)
{
    if (!text_equal(record[0], "repository"))
        return state->count && take_in_repository(&state->repositories[state->count - 1], record);
    bool is_new = !git_state_find(state, record[1]);
    struct git_repository *repository = git_state_add(state, record[1]);
    repository->format = record[2];
    repository->is_partial = *record[3];
    return is_new && state->count <= REPOSITORIES_MAX && is_relative_path(record[1]) &&
           (text_equal(record[2], "sha1") || text_equal(record[2], "sha256"));
}

/* A name that stood twice could be shown with one value, and applied with the other. */
static bool sorts_without_repeats(struct git_table *table)
{
    git_table_sort(table);
    for (size_t i = 1; i < table->count; i++) {
        if (text_equal(table->items[i - 1].name, table->items[i].name))
            return false;
    }
    return true;
}

static bool is_consistent(struct git_repository *repository)
{
    bool good = sorts_without_repeats(&repository->refs);
    for (size_t i = 0; good && i < repository->checkout_count; i++) {
        struct git_checkout *checkout = &repository->checkouts[i];
        good =
            sorts_without_repeats(&checkout->staged) && sorts_without_repeats(&checkout->marks) &&
            sorts_without_repeats(&checkout->operation) && sorts_without_repeats(&checkout->stale);
    }
    return good;
}

int git_state_decode(struct git_state *state, const char *bytes, size_t length)
{
    *state = (struct git_state){0};
    struct strings fields = {0};
    for (const char *at = bytes; at < bytes + length && !bytes[length - 1]; at += strlen(at) + 1)
        strings_add(&fields, at);
    if (!fields.count || fields.count % FIELDS || !text_equal(fields.items[0], HEADER))
        return error_set("the record of git's state is damaged, or from a newer interpose");
    state->is_guess = *fields.items[1];
    for (size_t i = FIELDS; i < fields.count; i += FIELDS) {
        if (!take(state, fields.items + i))
            return error_set("git's state has a malformed or surplus %.20s: %.200s",
                             fields.items[i], fields.items[i + 1]);
    }
    for (size_t i = 0; i < state->count; i++) {
        if (!is_consistent(&state->repositories[i]))
            return error_set("git's state contradicts itself");
    }
    return 0;
}
