/* Where each of the sandbox's refs and stashes goes. */
#include "incoming.h"

#include <string.h>

#define REFS_MAX 10000

struct item *item_add(struct incoming_repository *repository, enum item_kind kind, const char *name)
{
    struct incoming *incoming = repository->incoming;
    struct item *item = allocate(1, sizeof(*item));
    *item = (struct item){kind,
                          repository,
                          .name = name,
                          .target = name,
                          .before = "",
                          .after = "",
                          .verdict = VERDICT_APPROVED};
    incoming->items = grow(incoming->items, incoming->count, sizeof(*incoming->items));
    return incoming->items[incoming->count++] = item;
}

struct item *item_of_ref(const struct incoming_repository *repository, const char *name)
{
    ITEMS_FOR_EACH(item, repository->incoming) {
        if (item->repository == repository && item->kind == ITEM_REF &&
            text_equal(item->name, name))
            return item;
    }
    return NULL;
}

/* If git cannot tell, the answer that keeps both sides is no. */
bool git_contains(const struct incoming_repository *repository, const char *commit,
                  const char *ancestor)
{
    if (!*ancestor || text_equal(commit, ancestor))
        return true;
    const struct git_output *output =
        *commit ? GIT_ASK(&repository->objects, "merge-base", "--is-ancestor", ancestor, commit)
                : NULL;
    return output && output->status == 0;
}

const char *refs_resolve_after(const struct incoming_repository *repository, const char *head)
{
    const char *name = text_after(head, GIT_SYMBOLIC);
    const struct item *item = name ? item_of_ref(repository, name) : NULL;
    bool moves = item && !item_is_aside(item) &&
                 (item->verdict == VERDICT_APPROVED || item->verdict == VERDICT_DONE);
    return moves ? item->after : git_resolve(repository->host, head);
}

/* git cannot have both refs/heads/a and refs/heads/a/b. */
static bool is_blocked(const struct incoming_repository *repository, const char *name)
{
    const struct git_table *refs = &repository->host->refs;
    for (size_t i = 0; i < refs->count; i++) {
        const char *other = refs->items[i].name;
        if (text_equal(other, name) || (!path_below(other, name) && !path_below(name, other)))
            continue;
        const struct item *item = item_of_ref(repository, other);
        if (!item || *item->after)
            return true;
    }
    return false;
}

static bool is_checked_out(const struct git_repository *host, const char *name)
{
    for (size_t i = 0; i < host->checkout_count; i++) {
        if (text_equal(host->checkouts[i].head, text_format(GIT_SYMBOLIC "%s", name)))
            return true;
    }
    return false;
}

static const char *name_aside(const struct item *item)
{
    char *overlay = text_format("%s", item->repository->incoming->place->store->name);
    bool is_unfit = strstr(overlay, "..") || text_ends_with(overlay, ".lock");
    for (char *dot; is_unfit && (dot = strchr(overlay, '.'));)
        *dot = '_';
    static const char *const kinds[] = {"refs/heads/", "refs/tags/", "refs/"};
    const char *const *kind = kinds;
    while (kind + 1 != kinds + ARRAY_SIZE(kinds) && !text_after(item->name, *kind))
        kind++;
    return text_format("%sinterpose/%s/%s", *kind, overlay, text_after(item->name, *kind));
}

/* An earlier one of that name is moved only forwards, since the user may not have merged it. */
void ref_set_aside(struct item *item)
{
    const struct incoming_repository *repository = item->repository;
    const char *name = name_aside(item);
    for (size_t number = 1;; number++) {
        item->target = number == 1 ? name : text_format("%s-%zu", name, number);
        item->before = git_table_value(&repository->host->refs, item->target);
        if (text_equal(item->before, item->after))
            return;
        if (*item->before ? text_after(name, "refs/heads/") &&
                                !is_checked_out(repository->host, item->target) &&
                                git_contains(repository, item->after, item->before)
                          : number > 1 || !is_blocked(repository, item->target))
            return;
    }
}

enum outcome {
    OUTCOME_NOTHING,
    OUTCOME_MOVE,
    OUTCOME_ASIDE,
};

static enum outcome judge_ref(const struct incoming_repository *repository, const char *name,
                              const char *base, const char *host, const char *guest)
{
    bool is_guess = repository->incoming->base.is_guess;
    if (text_equal(host, guest))
        return OUTCOME_NOTHING;
    if (text_equal(host, base) && (!is_guess || !*host))
        return OUTCOME_MOVE;
    if (!*guest)
        return OUTCOME_NOTHING;
    if (repository->incoming->choices.overwrites)
        return OUTCOME_MOVE;
    if (*host && !text_after(name, "refs/tags/")) {
        if (git_contains(repository, host, guest))
            return OUTCOME_NOTHING;
        /* Not if the host has dropped commits that the sandbox's would bring back. */
        if (git_contains(repository, guest, host) && git_contains(repository, host, base))
            return OUTCOME_MOVE;
    }
    /* The next fetch puts that right. */
    return text_after(name, "refs/remotes/") ? OUTCOME_NOTHING : OUTCOME_ASIDE;
}

static void plan_ref(struct incoming_repository *repository, const char *name)
{
    const char *base = git_table_value(&repository->base->refs, name);
    const char *host = git_table_value(&repository->host->refs, name);
    const char *guest = git_table_value(&repository->guest->refs, name);
    /* Such as origin/HEAD. Writing through one would move a ref that was not reviewed. */
    if (text_after(base, GIT_SYMBOLIC) || text_after(host, GIT_SYMBOLIC) ||
        text_after(guest, GIT_SYMBOLIC))
        return;
    enum outcome outcome = judge_ref(repository, name, base, host, guest);
    if (outcome == OUTCOME_NOTHING) {
        if (!text_equal(host, guest) && text_after(name, "refs/heads/") &&
            git_contains(repository, base, guest))
            strings_add(&repository->overruled, git_short_name(name));
        return;
    }
    struct item *item = item_add(repository, ITEM_REF, name);
    item->before = host;
    item->after = guest;
    if (outcome == OUTCOME_ASIDE)
        ref_set_aside(item);
}

static bool has_stash(const struct git_repository *repository, const char *id)
{
    for (size_t i = 0; i < repository->stashes.count; i++) {
        if (text_equal(repository->stashes.items[i].name, id))
            return true;
    }
    return false;
}

/* A stash that the sandbox dropped stays on the host. */
int refs_plan(struct incoming_repository *repository)
{
    const struct git_repository *guest = repository->guest;
    struct strings names = git_table_compare(&repository->base->refs, &guest->refs);
    if (names.count + guest->stashes.count > REFS_MAX)
        return error_set("the sandbox changed over %d refs; delete some in it", REFS_MAX);
    for (size_t i = 0; i < names.count; i++)
        plan_ref(repository, names.items[i]);
    ITEMS_FOR_EACH(item, repository->incoming) {
        if (item->repository == repository && !*item->before && !item_is_aside(item) &&
            is_blocked(repository, item->name))
            ref_set_aside(item);
    }
    for (size_t i = 0; i < guest->stashes.count; i++) {
        const struct git_entry *stash = &guest->stashes.items[i];
        if (has_stash(repository->base, stash->name) || has_stash(repository->host, stash->name))
            continue;
        struct item *item = item_add(repository, ITEM_STASH, "refs/stash");
        item->after = stash->name;
        item->message = stash->value;
    }
    return 0;
}
