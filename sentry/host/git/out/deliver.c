/* See deliver.h. Objects go in first, so that nothing ever names one that is missing. */
#include "deliver.h"

#include "sentry/host/git/overlay/drop.h"
#include "sentry/host/git/overlay/durable.h"
#include "staging.h"

#include <string.h>

#define KEPT_MAX 10000

static bool is_approved(const struct item *item, const struct incoming_repository *repository,
                        enum item_kind kind)
{
    return item && item->repository == repository && item->kind == kind &&
           item->verdict == VERDICT_APPROVED;
}

/* In a checkout's own directory, a move of its branch is entered in its HEAD's reflog too. */
static struct git_step step_in(const struct incoming_repository *repository, enum step_kind kind)
{
    const struct incoming_checkout *checkout = repository->checkouts;
    bool has_own = repository->checkout_count && !checkout->is_new;
    return (struct git_step){kind,
                             has_own ? checkout->guest->directory : repository->guest->directory,
                             has_own ? checkout->work_tree : "/",
                             repository->guest->format,
                             "",
                             "",
                             ""};
}

static struct git host_git(const struct incoming_repository *repository)
{
    return (struct git){
        git_path(repository->incoming->place->common, step_in(repository, STEP_REF).directory),
        .work_tree = "/"};
}

static void plan_refs(const struct incoming_repository *repository, struct git_steps *steps)
{
    ITEMS_FOR_EACH(item, repository->incoming) {
        bool is_stash = is_approved(item, repository, ITEM_STASH);
        struct git_step step = step_in(repository, is_stash ? STEP_STASH : STEP_REF);
        step.name = is_stash ? item->message : item->target;
        step.before = item->before;
        step.after = item->after;
        if (is_stash || is_approved(item, repository, ITEM_REF))
            git_steps_add(steps, step);
    }
}

static int keep_staged(const struct incoming_repository *repository, const struct git_table *lost,
                       struct git_table *candidates)
{
    static const char message[] = "staged files that gave way to others";
    static const char *const names[] = {"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME",
                                        "GIT_COMMITTER_EMAIL"};
    struct git git = repository->objects;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        git = git_with_variable(&git, names[i], "interpose");
    const char *tree = staging_write_tree(repository, lost);
    const struct git_output *commit =
        tree ? GIT(&git, "commit-tree", "--no-gpg-sign", "-m", message, tree) : NULL;
    if (commit)
        git_table_add(candidates, text_trim(commit->bytes), message, "");
    return commit ? 0 : -1;
}

static int plan_checkout(struct delivery *delivery, const struct incoming_repository *repository,
                         const struct incoming_checkout *checkout, struct git_table *candidates)
{
    struct git_step step = {
        STEP_WORKTREE, checkout->guest->directory, checkout->work_tree,  repository->guest->format,
        "HEAD",        checkout->host->head,       checkout->guest->head};
    bool moves = is_approved(checkout->head, repository, ITEM_HEAD);
    if (!*checkout->host->head && !moves)
        return 0;
    if (!*checkout->host->head)
        git_steps_add(&delivery->steps, step);
    struct git_table lost = {0};
    if (staging_plan(repository, checkout, &delivery->steps, &lost) < 0 ||
        (lost.count && keep_staged(repository, &lost, candidates) < 0))
        return -1;
    for (size_t i = 0; i < lost.count; i++)
        strings_add(&delivery->displaced, git_path(checkout->prefix, lost.items[i].name));
    step.kind = STEP_HEAD;
    if (moves)
        git_steps_add(&delivery->steps, step);
    /* Such as an autostash, which only the operation's files name. */
    struct strings ids = {0};
    if (is_approved(checkout->index, repository, ITEM_INDEX))
        git_add_checkout_ids(&ids, &(struct git_checkout){.operation = checkout->host->operation});
    for (size_t i = 0; i < ids.count; i++)
        git_table_add(candidates, ids.items[i], "of an operation that the sandbox ended", "");
    return 0;
}

/* A branch's reflog goes with the branch. */
static int add_dropped(const struct incoming_repository *repository, struct git_table *candidates)
{
    const struct git git = host_git(repository);
    ITEMS_FOR_EACH(item, repository->incoming) {
        if (!is_approved(item, repository, ITEM_REF) || (*item->after && !item->rewinds))
            continue;
        if (!*item->after && text_after(item->name, "refs/heads/") &&
            git_read_reflog(&git, item->name, candidates) < 0)
            return -1;
        git_table_add(candidates, item->before,
                      text_format("%s, before the sandbox changed it", item->name), "");
    }
    return 0;
}

static struct strings tips_after(const struct incoming_repository *repository)
{
    struct strings tips = {0};
    const struct git_table *refs = &repository->host->refs;
    struct strings moved = {0};
    ITEMS_FOR_EACH(item, repository->incoming) {
        if (item->repository == repository && git_is_id(item->after) &&
            item->verdict != VERDICT_FAILED)
            strings_add(&tips, item->after);
        if (is_approved(item, repository, ITEM_REF))
            strings_add(&moved, item->target);
    }
    paths_sort(&moved);
    for (size_t i = 0; i < refs->count; i++) {
        if (git_is_id(refs->items[i].value) && !paths_contain(&moved, refs->items[i].name))
            strings_add(&tips, refs->items[i].value);
    }
    for (size_t i = 0; i < repository->host->stashes.count; i++)
        strings_add(&tips, repository->host->stashes.items[i].name);
    return tips;
}

static int list_whole_commits(const struct incoming_repository *repository,
                              const struct strings *ids, const struct strings *tips,
                              struct strings *commits)
{
    struct strings range = git_range(ids, tips);
    if (!range.count)
        return 0;
    struct git_output *output =
        GIT_FEED(&repository->objects, &range, '\n', "rev-list", "--stdin", "--objects",
                 repository->host->is_partial ? "--missing=allow-promisor" : "--missing=error");
    struct strings lines = output ? git_output_split(output, '\n') : (struct strings){0};
    for (size_t i = 0; i < lines.count; i++) {
        if (git_is_id(lines.items[i]))
            strings_add(commits, lines.items[i]);
    }
    return output ? 0 : -1;
}

/* Of the candidates, those that nothing will lead to. One that is damaged cannot be kept. */
static int choose_kept(const struct incoming_repository *repository,
                       const struct git_table *candidates, struct git_table *kept)
{
    struct strings tips = tips_after(repository);
    struct strings ids = {0};
    for (size_t i = 0; i < candidates->count; i++)
        strings_add(&ids, candidates->items[i].name);
    paths_sort(&ids);
    struct strings orphans = {0};
    bool are_whole = list_whole_commits(repository, &ids, &tips, &orphans) == 0;
    for (size_t i = 0; !are_whole && i < MIN(ids.count, KEPT_MAX); i++) {
        if (list_whole_commits(repository, &(struct strings){&ids.items[i], 1}, &tips, &orphans) <
            0)
            continue;
    }
    if (!orphans.count)
        return 0;
    paths_sort(&orphans);
    const struct git git = host_git(repository);
    struct git_table logged = {0};
    const struct git_output *exists =
        repository->is_new ? NULL
                           : GIT_ASK(&git, "rev-parse", "--quiet", "--verify", GIT_KEEPING_REF);
    if (exists && !exists->status && git_read_reflog(&git, GIT_KEEPING_REF, &logged) < 0)
        return -1;
    git_table_sort(&logged);
    struct strings taken = {0};
    for (const struct git_entry *entry = candidates->items;
         entry != candidates->items + candidates->count; entry++) {
        if (!paths_contain(&orphans, entry->name) || git_table_find(&logged, entry->name) ||
            strings_contain(&taken, entry->name))
            continue;
        if (taken.count == KEPT_MAX)
            return error_set("the sandbox's reflogs have over %d commits that are on no branch; "
                             "run git reflog expire in it",
                             KEPT_MAX);
        strings_add(&taken, entry->name);
        git_table_add(kept, entry->name, entry->value, "");
    }
    return 0;
}

static int plan_repository(struct delivery *delivery, const struct incoming_repository *repository,
                           struct git_table *kept)
{
    const struct git_repository *guest = repository->guest;
    if (repository->is_new) {
        struct git_step step = step_in(repository, STEP_REPOSITORY);
        step.work_tree = repository->host->checkouts->work_tree;
        step.after = repository->host->checkouts->head;
        git_steps_add(&delivery->steps, step);
    }
    struct git_table candidates = {0};
    for (size_t i = 0; i < guest->log.count; i++)
        git_table_add(&candidates, guest->log.items[i].name, guest->log.items[i].value, "");
    struct strings names = git_table_compare(&repository->base->refs, &guest->refs);
    for (size_t i = 0; i < names.count; i++) {
        const char *id = git_table_value(&guest->refs, names.items[i]);
        if (git_is_id(id))
            git_table_add(&candidates, id, text_format("the sandbox's %s", names.items[i]), "");
    }
    for (size_t i = 0; i < repository->checkout_count; i++) {
        if (plan_checkout(delivery, repository, &repository->checkouts[i], &candidates) < 0)
            return -1;
    }
    plan_refs(repository, &delivery->steps);
    return add_dropped(repository, &candidates) < 0 ? -1
                                                    : choose_kept(repository, &candidates, kept);
}

int delivery_plan(struct incoming *incoming, struct delivery *delivery)
{
    *delivery = (struct delivery){
        incoming, .kept = allocate(incoming->repository_count, sizeof(*delivery->kept))};
    for (size_t i = 0; i < incoming->repository_count; i++) {
        if (plan_repository(delivery, &incoming->repositories[i], &delivery->kept[i]) < 0)
            return -1;
        delivery->kept_count += delivery->kept[i].count;
    }
    return git_steps_check_locks(incoming->place, &delivery->steps);
}

/* The host may have pruned what the sandbox's commits rest on, so only its refs count as present.
 */
static int add_objects(const struct incoming_repository *repository, const struct git_table *kept)
{
    struct strings wanted = {0};
    ITEMS_FOR_EACH(item, repository->incoming) {
        if (item->repository != repository || item->verdict != VERDICT_APPROVED)
            continue;
        const char *tip = item->kind == ITEM_HEAD ? item->checkout->guest->commit : item->after;
        if (*tip)
            strings_add(&wanted, tip);
        if (item->kind == ITEM_INDEX)
            git_add_checkout_ids(&wanted, item->checkout->guest);
    }
    for (size_t i = 0; i < kept->count; i++)
        strings_add(&wanted, kept->items[i].name);
    struct strings present = {0};
    git_add_tips(&present, repository->host);
    struct strings range = git_range(&wanted, &present);
    const char *objects = path_join(
        git_path(repository->incoming->place->common, repository->guest->directory), "objects");
    struct git git = host_git(repository);
    git = git_with_objects(&git, objects, path_join(repository->objects.directory, "objects"));
    if (range.count &&
        !GIT_FEED(&git, &range, '\n', "pack-objects", "--quiet", "--revs", "--non-empty",
                  "--delta-base-offset",
                  repository->host->is_partial ? "--missing=allow-promisor" : "--missing=error",
                  path_join(objects, "pack/pack")))
        return -1;
    return durable_sync(path_join(objects, "pack"));
}

static int log_kept(const struct incoming_repository *repository, const struct git_table *kept)
{
    struct git git = host_git(repository);
    if (!kept->count)
        return 0;
    if (git_disable_drivers(&git) < 0)
        return -1;
    for (size_t i = 0; i < kept->count; i++) {
        const char *message = text_format("-m%s: %.1000s", repository->incoming->place->store->name,
                                          kept->items[i].value);
        if (!GIT(&git, "update-ref", "--create-reflog", "--no-deref", message, GIT_KEEPING_REF,
                 kept->items[i].name))
            return -1;
    }
    git_add_ref_to_sync(git.directory, GIT_KEEPING_REF);
    return durable_sync(git.directory);
}

static void rebase_checkout(const struct incoming_repository *repository,
                            const struct incoming_checkout *checkout)
{
    const struct git_checkout *guest = checkout->guest;
    const char *head = checkout_head_after(checkout);
    if (text_equal(head, guest->head) &&
        text_equal(refs_resolve_after(repository, head), guest->commit)) {
        checkout->base->head = guest->head;
        checkout->base->commit = guest->commit;
    }
    if (checkout->index && checkout->index->verdict == VERDICT_DONE) {
        checkout->base->staged = guest->staged;
        checkout->base->marks = guest->marks;
        checkout->base->operation = guest->operation;
    }
}

/* What has arrived is now common to both sides, and the host is free to change it. */
static int advance_base(struct incoming *incoming)
{
    ITEMS_FOR_EACH(item, incoming) {
        struct git_repository *base = item->repository->base;
        if (item->verdict != VERDICT_DONE || item_is_aside(item))
            continue;
        if (item->kind == ITEM_STASH)
            git_table_add(&base->stashes, item->after, item->message, "");
        if (item->kind != ITEM_REF)
            continue;
        struct git_table others = {0};
        for (const struct git_entry *ref = base->refs.items;
             ref != base->refs.items + base->refs.count; ref++) {
            if (!text_equal(ref->name, item->name))
                git_table_add(&others, ref->name, ref->value, "");
        }
        if (*item->after)
            git_table_add(&others, item->name, item->after, "");
        base->refs = others;
    }
    for (size_t i = 0; i < incoming->repository_count; i++) {
        for (size_t j = 0; j < incoming->repositories[i].checkout_count; j++)
            rebase_checkout(&incoming->repositories[i], &incoming->repositories[i].checkouts[j]);
    }
    return git_state_store(incoming->place->state, &incoming->base);
}

static int change_host(const struct delivery *delivery)
{
    const struct incoming *incoming = delivery->incoming;
    if (git_steps_take(incoming->place, &delivery->steps, STEP_REPOSITORY, STEP_REPOSITORY) < 0)
        return -1;
    for (size_t i = 0; i < incoming->repository_count; i++) {
        if (add_objects(&incoming->repositories[i], &delivery->kept[i]) < 0 ||
            log_kept(&incoming->repositories[i], &delivery->kept[i]) < 0)
            return -1;
    }
    return git_steps_take(incoming->place, &delivery->steps, STEP_WORKTREE, STEP_STASH);
}

int delivery_carry_out(const struct delivery *delivery, const char *keep)
{
    struct incoming *incoming = delivery->incoming;
    const struct git_place *place = incoming->place;
    if (!incoming->choices.is_selected || incoming->failure)
        return 0;
    if (keep && delivery->steps.count &&
        (directory_create(keep) < 0 ||
         git_steps_store(path_join(keep, GIT_KEPT_STEPS), &delivery->steps) < 0))
        return -1;
    const char *failure = change_host(delivery) < 0 ? error_message() : NULL;
    ITEMS_FOR_EACH(item, incoming) {
        if (item->verdict != VERDICT_APPROVED)
            continue;
        item->verdict = failure ? VERDICT_FAILED : VERDICT_DONE;
        item->reason = failure;
    }
    if (failure) {
        incoming->failure = incoming->count ? NULL : failure;
        return 0;
    }
    if (!incoming_stays(incoming))
        return git_unit_drop(place, delivery->steps.count || incoming->unit.has_refs ? keep : NULL);
    return git_unit_keep_state(place, delivery->steps.count ? keep : NULL) < 0
               ? -1
               : advance_base(incoming);
}
