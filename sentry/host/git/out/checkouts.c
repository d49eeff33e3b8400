/*
 * How each of the host's checkouts stands to the sandbox's.
 *
 * A branch that is checked out moves only together with its index and files. Otherwise the next
 * commit there would undo the sandbox's, so it arrives aside.
 */
#include "incoming.h"

#include "sentry/host/view/view.h"

#include <string.h>

static const struct git_checkout NO_CHECKOUT = {"", "", .head = "", .commit = ""};

static bool same_table(const struct git_table *one, const struct git_table *other)
{
    return git_table_compare(one, other).count == 0;
}

const char *checkout_head_after(const struct incoming_checkout *checkout)
{
    const struct item *head = checkout->head;
    bool moves = head && (head->verdict == VERDICT_APPROVED || head->verdict == VERDICT_DONE);
    return moves ? head->after : checkout->host->head;
}

static bool host_is_still(const struct incoming_repository *repository,
                          const struct incoming_checkout *checkout)
{
    const struct git_checkout *base = checkout->base;
    const struct git_checkout *host = checkout->host;
    const struct git_checkout *guest = checkout->guest;
    if (!same_table(&host->operation, &base->operation) &&
        !same_table(&host->operation, &guest->operation))
        return false;
    if (text_equal(host->head, guest->head))
        return true;
    if (repository->incoming->choices.overwrites || checkout->is_new)
        return true;
    /* The second is what an apply leaves that is killed before it has changed HEAD. */
    return !repository->incoming->base.is_guess && text_equal(host->head, base->head) &&
           (text_equal(host->commit, base->commit) ||
            text_equal(host->commit, git_resolve(repository->guest, host->head)));
}

static enum relation relate(const struct incoming_repository *repository,
                            const struct incoming_checkout *checkout)
{
    const struct git_checkout *base = checkout->base;
    const struct git_checkout *guest = checkout->guest;
    if (host_is_still(repository, checkout) &&
        text_equal(refs_resolve_after(repository, guest->head), guest->commit))
        return RELATION_TOGETHER;
    if (!same_table(&base->operation, &guest->operation) && guest->operation.count)
        return RELATION_APART;
    if (text_equal(guest->commit, base->commit))
        return RELATION_BEHIND;
    bool is_merged = git_contains(repository, checkout->host->commit, guest->commit) &&
                     !git_contains(repository, base->commit, guest->commit);
    return is_merged ? RELATION_BEHIND : RELATION_APART;
}

static const char *branch_in_use(const struct git_checkout *checkout)
{
    const char *rebased =
        text_format("%s%s", git_table_value(&checkout->operation, "rebase-merge/head-name"),
                    git_table_value(&checkout->operation, "rebase-apply/head-name"));
    return *rebased ? text_trim(rebased) : text_after(checkout->head, GIT_SYMBOLIC);
}

static bool goes_along(const struct incoming_repository *repository,
                       const struct git_checkout *host)
{
    for (size_t i = 0; i < repository->checkout_count; i++) {
        if (repository->checkouts[i].host == host)
            return repository->checkouts[i].relation == RELATION_TOGETHER;
    }
    return false;
}

static void withdraw(struct item *item)
{
    struct incoming *incoming = item->repository->incoming;
    size_t at = 0;
    while (incoming->items[at] != item)
        at++;
    memmove(incoming->items + at, incoming->items + at + 1,
            (--incoming->count - at) * sizeof(item));
}

/* Returns whether a ref had to be set aside. */
static bool protect_branches_in_use(struct incoming_repository *repository)
{
    bool any = false;
    for (size_t i = 0; i < repository->host->checkout_count; i++) {
        const struct git_checkout *host = &repository->host->checkouts[i];
        const char *name = branch_in_use(host);
        struct item *item = name && *host->work_tree ? item_of_ref(repository, name) : NULL;
        if (!item || item_is_aside(item) || goes_along(repository, host))
            continue;
        any = true;
        if (*item->after)
            ref_set_aside(item);
        else
            withdraw(item);
    }
    return any;
}

/* One that was in memory is gone, and the reflogs have its commits. */
static void add_worktree_outside(struct incoming_repository *repository,
                                 const struct git_checkout *guest)
{
    struct view view = view_build(&(struct settings){0}, repository->incoming->place->workspace);
    const struct mount *mount = view_find(&view, guest->work_tree);
    if (!mount || mount->kind != MOUNT_PRIVATE)
        return;
    struct item *item = item_add(repository, ITEM_WORKTREE, guest->work_tree);
    item->verdict = VERDICT_WAITING;
    item->reason = "a worktree outside the workspace: its commits come back, and its files stay in "
                   "the sandbox until you remove it there";
}

static void add_checkout(struct incoming_repository *repository, const struct git_checkout *guest)
{
    const char *workspace = repository->incoming->place->workspace->path;
    struct git_checkout *base = git_repository_find(repository->base, guest->directory);
    const struct git_checkout *host = git_repository_find(repository->host, guest->directory);
    const char *name =
        path_below(guest->directory, git_path(repository->guest->directory, "worktrees"));
    bool is_new = !base && name && *name && !strchr(name, '/');
    const char *prefix = path_below(guest->work_tree, workspace);
    if (is_new && !prefix)
        add_worktree_outside(repository, guest);
    bool is_inside =
        is_new ? prefix && *prefix &&
                     (host || changes_find(repository->incoming->files, path_join(prefix, ".git")))
               : base && base->is_inside && host;
    if (!is_inside)
        return;
    if (host && !(host->is_inside && (base || text_equal(host->work_tree, guest->work_tree))))
        return;
    struct git_checkout *empty = allocate(1, sizeof(*empty));
    *empty = NO_CHECKOUT;
    const char *work_tree = (host ? host : guest)->work_tree;
    repository->checkouts[repository->checkout_count++] = (struct incoming_checkout){
        base ? base : empty, host ? host : &NO_CHECKOUT,       guest,
        work_tree,           path_below(work_tree, workspace), .is_new = is_new};
}

static bool has_own_index(const struct incoming_checkout *checkout)
{
    const struct git_checkout *guest = checkout->guest;
    struct strings paths = git_table_compare(&checkout->base->staged, &guest->staged);
    bool unstages =
        checkout->relation != RELATION_APART && text_equal(guest->commit, checkout->base->commit);
    for (size_t i = 0; i < paths.count; i++) {
        const char *value = git_table_value(&guest->staged, paths.items[i]);
        if ((*value || unstages) &&
            !text_equal(value, git_table_value(&checkout->host->staged, paths.items[i])))
            return true;
    }
    return (!same_table(&checkout->base->marks, &guest->marks) &&
            !same_table(&checkout->host->marks, &guest->marks)) ||
           (!same_table(&checkout->base->operation, &guest->operation) &&
            !same_table(&checkout->host->operation, &guest->operation));
}

static void add_items(struct incoming_repository *repository, struct incoming_checkout *checkout)
{
    const struct git_checkout *guest = checkout->guest;
    const char *where = *checkout->prefix ? text_format(" of %s", checkout->prefix) : "";
    if (checkout->relation == RELATION_TOGETHER && !text_equal(guest->head, checkout->host->head)) {
        checkout->head = item_add(repository, ITEM_HEAD, text_format("HEAD%s", where));
        checkout->head->checkout = checkout;
        checkout->head->before = checkout->host->head;
        checkout->head->after = guest->head;
    }
    if (checkout->relation == RELATION_APART && git_is_id(guest->head) &&
        !git_contains(repository, checkout->base->commit, guest->commit)) {
        struct item *item = item_add(repository, ITEM_REF, "refs/heads/detached");
        item->after = guest->commit;
        ref_set_aside(item);
        item->name = text_format("HEAD%s", where);
    }
    if (!has_own_index(checkout))
        return;
    checkout->index = item_add(repository, ITEM_INDEX, text_format("index%s", where));
    checkout->index->checkout = checkout;
    if (checkout->relation == RELATION_APART) {
        checkout->index->verdict = VERDICT_WAITING;
        checkout->index->reason = "it belongs to a commit that is not checked out here";
    }
}

void checkouts_plan(struct incoming_repository *repository)
{
    const struct git_repository *guest = repository->guest;
    repository->checkouts = allocate(guest->checkout_count, sizeof(*repository->checkouts));
    for (size_t i = 0; i < guest->checkout_count; i++)
        add_checkout(repository, &guest->checkouts[i]);
    do {
        for (size_t i = 0; i < repository->checkout_count; i++)
            repository->checkouts[i].relation = relate(repository, &repository->checkouts[i]);
    } while (protect_branches_in_use(repository));
    for (size_t i = 0; i < repository->checkout_count; i++)
        add_items(repository, &repository->checkouts[i]);
    ITEMS_FOR_EACH(item, repository->incoming) {
        if (item->kind == ITEM_REF && text_equal(item->before, item->after))
            item->verdict = VERDICT_DONE;
    }
}
