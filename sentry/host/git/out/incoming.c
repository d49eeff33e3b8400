/* See incoming.h. */
#include "incoming.h"

#include "sentry/host/git/in/follow.h"

#include <string.h>

#define SHORT_ID_DIGITS 12

const char *git_short_name(const char *value)
{
    const char *name = text_after(value, GIT_SYMBOLIC);
    name = name ? name : value;
    if (git_is_id(name))
        return text_copy(name, SHORT_ID_DIGITS);
    const char *branch = text_after(name, "refs/heads/");
    return branch ? branch : name;
}

bool item_is_aside(const struct item *item)
{
    return item->kind == ITEM_REF && !text_equal(item->name, item->target);
}

static int read_states(struct incoming *incoming)
{
    const struct git_place *place = incoming->place;
    CLOSED int lock = git_lock_directory(place->home);
    if (lock < 0 || git_unit_find(place, &incoming->unit) < 0 ||
        base_load(place, &incoming->base) < 0)
        return -1;
    if (git_export(place, &incoming->unit, &incoming->base, &incoming->export) < 0)
        return error_set("the sandbox's repository cannot be read: %s", error_message());
    if (!incoming->export.state.count)
        return error_set("the sandbox removed the repository or its HEAD, which apply never does");
    incoming->base.is_guess |= incoming->unit.is_replaced;
    incoming->host = git_survey(place);
    return git_describe_host(place, &incoming->host);
}

/* As if git init had been run there. */
static struct git_repository *add_empty(struct git_state *state, const struct incoming *incoming,
                                        const struct git_repository *guest)
{
    struct git_repository *repository = git_state_add(state, "");
    repository->format = guest->format;
    const struct git_checkout *own = git_repository_find(guest, "");
    struct git_checkout *checkout = git_repository_add(repository, "");
    checkout->work_tree = incoming->place->workspace->path;
    checkout->is_inside = true;
    checkout->head = own && !git_is_id(own->head) ? own->head : GIT_SYMBOLIC "refs/heads/master";
    return repository;
}

static int plan_repository(struct incoming *incoming, const struct git_repository *guest)
{
    struct incoming_repository *repository = &incoming->repositories[incoming->repository_count++];
    *repository = (struct incoming_repository){
        incoming, git_state_find(&incoming->base, guest->directory),
        git_state_find(&incoming->host, guest->directory), guest,
        .objects = git_export_open(&incoming->export, incoming->place, guest)};
    if (repository->base && !repository->host)
        return error_set("the host no longer has the repository %s",
                         path_join(incoming->place->common, guest->directory));
    if (!repository->base)
        repository->base = add_empty(&incoming->base, incoming, guest);
    repository->is_new = !repository->host;
    if (repository->is_new)
        repository->host = add_empty(&incoming->host, incoming, guest);
    if (!text_equal(repository->host->format, guest->format))
        return error_set("the host's repository uses %s, and the sandbox's %s",
                         repository->host->format, guest->format);
    if (refs_plan(repository) < 0)
        return -1;
    checkouts_plan(repository);
    arrivals_examine(repository);
    return 0;
}

static void wait_for(struct item *item, const struct item *other)
{
    if (!item || !other || item->verdict != VERDICT_APPROVED ||
        other->verdict == VERDICT_APPROVED || other->verdict == VERDICT_DONE)
        return;
    item->verdict = VERDICT_WAITING;
    item->reason = text_format("it waits for %s", other->name);
}

/* A new worktree is made only if its files arrive. */
static void wait_for_pointer(const struct incoming *incoming,
                             const struct incoming_checkout *checkout)
{
    const char *path = path_child(checkout->prefix, ".git");
    const struct change *pointer =
        *checkout->host->head ? NULL : changes_find(incoming->files, path);
    if (pointer)
        wait_for(checkout->head, &(struct item){.name = path, .verdict = pointer->verdict});
}

void incoming_settle(struct incoming *incoming)
{
    for (size_t i = 0; i < incoming->repository_count; i++) {
        const struct incoming_repository *repository = &incoming->repositories[i];
        for (size_t j = 0; j < repository->checkout_count; j++) {
            const struct incoming_checkout *checkout = &repository->checkouts[j];
            const char *branch = text_after(checkout->guest->head, GIT_SYMBOLIC);
            const char *left = text_after(checkout->host->head, GIT_SYMBOLIC);
            struct item *to = branch ? item_of_ref(repository, branch) : NULL;
            struct item *from = left ? item_of_ref(repository, left) : NULL;
            wait_for_pointer(incoming, checkout);
            wait_for(checkout->head, to);
            /* A rebase detaches HEAD, which means nothing without it. */
            if (git_is_id(checkout->guest->head) && checkout->guest->operation.count)
                wait_for(checkout->head, checkout->index);
            wait_for(checkout->index, to);
            wait_for(checkout->index, checkout->head);
            if (from != to)
                wait_for(from, checkout->head);
        }
    }
    enum verdict verdict = incoming_stays(incoming) ? VERDICT_UNSELECTED : VERDICT_DONE;
    for (size_t i = 0; i < incoming->committed_count; i++)
        incoming->committed[i]->verdict = verdict;
}

bool incoming_stays(const struct incoming *incoming)
{
    bool stays = incoming->failure || incoming->keeps_files || !incoming->choices.is_selected;
    ITEMS_FOR_EACH(item, incoming)
        stays |= item->verdict != VERDICT_APPROVED && item->verdict != VERDICT_DONE;
    return stays;
}

static int plan(struct incoming *incoming)
{
    if (read_states(incoming) < 0)
        return -1;
    const struct git_state *guest = &incoming->export.state;
    incoming->repositories = allocate(guest->count, sizeof(*incoming->repositories));
    for (size_t i = 0; i < guest->count; i++) {
        if (plan_repository(incoming, &guest->repositories[i]) < 0)
            return -1;
    }
    incoming_settle(incoming);
    for (size_t i = 0; i < incoming->repository_count; i++) {
        struct incoming_repository *repository = &incoming->repositories[i];
        for (size_t j = 0; j < repository->checkout_count; j++) {
            if (work_tree_decide(repository, &repository->checkouts[j]) < 0)
                return -1;
        }
    }
    incoming_settle(incoming);
    return 0;
}

struct incoming *incoming_review(const struct git_place *place, struct changes *files,
                                 const struct git_choices *choices)
{
    struct incoming *incoming = allocate(1, sizeof(*incoming));
    *incoming = (struct incoming){place, .choices = *choices, .files = files};
    incoming->choices.is_selected &= place != NULL;
    if (!incoming->choices.is_selected)
        return incoming;
    if (git_unit_find(place, &incoming->unit) < 0 ||
        (git_unit_exists(&incoming->unit) && plan(incoming) < 0)) {
        incoming->failure = error_message();
        incoming->count = incoming->repository_count = 0;
    }
    return incoming;
}
