/* What each item brings: its commits and their files, and whether any of that is held. */
#include "incoming.h"

#include "sentry/host/review/apply/plan.h"
#include "sentry/host/review/risk/chains/chains.h"
#include "sentry/host/review/risk/content.h"
#include "sentry/host/review/risk/links.h"
#include "sentry/host/support/document.h"

#include <stdlib.h>
#include <string.h>

#define SYMLINK_MODE "120000 "

struct examination {
    struct incoming_repository *repository;
    struct strings known; /* what the host has had in its history */
    struct aliases aliases;
    const struct chains *chains; /* NULL until it and the aliases are needed */
};

static void add_arrivals(struct item *item, const struct git_differences *found)
{
    for (size_t i = 0; i < found->count; i++) {
        item->arrivals = grow(item->arrivals, item->arrival_count, sizeof(*item->arrivals));
        item->arrivals[item->arrival_count++] =
            (struct arrival){found->items[i], .is_staged = item->kind == ITEM_INDEX};
    }
}

static int find_commits(const struct examination *examination, struct item *item,
                        const struct strings *tips)
{
    const struct git *git = &item->repository->objects;
    struct strings range = git_range(tips, &examination->known);
    if (!range.count)
        return 0;
    bool is_partial = item->repository->host->is_partial;
    /* Listing the objects is git's check that none is missing. */
    struct git_output *output =
        GIT_FEED(git, &range, '\n', "rev-list", "--stdin", "--objects", "--no-object-names",
                 "--topo-order", "--no-commit-header", "--format=%H %s",
                 is_partial ? "--missing=allow-promisor" : "--missing=error");
    if (!output)
        return -1;
    struct strings lines = git_output_split(output, '\n');
    struct strings ids = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *space = strchr(lines.items[i], ' ');
        if (!space)
            continue;
        strings_add(&item->commits, lines.items[i]);
        strings_add(&ids, text_copy(lines.items[i], space - lines.items[i]));
    }
    struct git_differences found;
    if (git_examine_commits(git, &ids, &found) < 0)
        return -1;
    add_arrivals(item, &found);
    return 0;
}

/* Whether the new commits, taken one by one, are all that lies between the two values. */
static bool is_plain_advance(const struct item *item, const char *before, const char *after)
{
    if (item->rewinds || item->commits.count == 0)
        return false;
    const struct git_output *count = GIT(&item->repository->objects, "rev-list", "--count",
                                         text_format("%s..%s", before, after));
    return count && strtoul(count->bytes, NULL, 10) == item->commits.count;
}

/* A move to commits that the host has anyway still changes what a checkout of it writes. */
static int find_move(struct item *item, const char *before, const char *after)
{
    const struct incoming_repository *repository = item->repository;
    struct git_differences found;
    if (!*before || !*after || is_plain_advance(item, before, after))
        return 0;
    if (git_compare_commits(&repository->objects, repository->guest->format, before, after,
                            &found) < 0)
        return -1;
    add_arrivals(item, &found);
    return 0;
}

static int find_staged(const struct examination *examination, struct item *item)
{
    const struct incoming_checkout *checkout = item->checkout;
    struct git_checkout own = {.operation = checkout->guest->operation};
    struct strings paths = git_table_compare(&checkout->base->staged, &checkout->guest->staged);
    for (size_t i = 0; i < paths.count; i++) {
        const struct git_entry *entry = git_table_find(&checkout->guest->staged, paths.items[i]);
        if (!entry)
            continue;
        git_table_add(&own.staged, entry->name, entry->value, entry->before);
        struct git_difference staged = {"", entry->name, entry->before, entry->value, false};
        add_arrivals(item, &(struct git_differences){&staged, 1});
    }
    struct strings ids = {0};
    git_add_checkout_ids(&ids, &own);
    return find_commits(examination, item, &ids);
}

static int find_arrivals(const struct examination *examination, struct item *item)
{
    if (item->kind == ITEM_INDEX)
        return find_staged(examination, item);
    const struct incoming_checkout *checkout = item->checkout;
    const char *before = checkout ? checkout->host->commit : item->before;
    const char *after = checkout ? checkout->guest->commit : item->after;
    if (git_is_id(item->after) && find_commits(examination, item, &(struct strings){&after, 1}) < 0)
        return -1;
    item->rewinds =
        item->kind == ITEM_REF && *after && !git_contains(item->repository, after, before);
    return text_after(item->name, "refs/tags/") ? 0 : find_move(item, before, after);
}

static const char *blob_of(const char *value)
{
    struct strings ids = {0};
    git_add_staged_ids(&ids, value);
    return ids.count == 1 ? ids.items[0] : NULL;
}

/* An earlier apply took it, or the sandbox has only rebased the host's commit. */
static bool host_has_the_same(const struct incoming_repository *repository, const char *path,
                              const char *value)
{
    struct changes *files = repository->incoming->files;
    mode_t type = changes_type(files, SIDE_HOST, path);
    const char *blob = blob_of(value);
    if (!type || !blob)
        return !type && text_equal(value, GIT_NO_ENTRY);
    BUFFER(content);
    const struct git_output *output = changes_read(files, SIDE_HOST, path, MIB, &content) == 0 &&
                                              S_ISLNK(type) == !!text_after(value, SYMLINK_MODE)
                                          ? GIT(&repository->objects, "cat-file", "blob", blob)
                                          : NULL;
    return output && output->length == content.length &&
           memcmp(output->bytes, buffer_string(&content), content.length) == 0;
}

static bool is_masked(const struct incoming_repository *repository, const char *name)
{
    struct changes *files = repository->incoming->files;
    for (size_t i = 0; i < repository->host->checkout_count; i++) {
        const char *work_tree = repository->host->checkouts[i].work_tree;
        if (*work_tree && changes_masks_host_file(files, path_join(work_tree, name)))
            return true;
    }
    return false;
}

/* An entry that is not there has no bytes. */
static int read_blob(const struct incoming_repository *repository, const char *value,
                     struct buffer *content)
{
    if (text_equal(value, GIT_NO_ENTRY))
        return 0;
    const char *blob = blob_of(value);
    const struct git_output *output =
        blob ? GIT(&repository->objects, "cat-file", "blob", blob) : NULL;
    if (!output)
        return -1;
    buffer_append(content, output->bytes, output->length);
    return 0;
}

/* What the host's file says already is no new danger, and nor is what the commit leaves alone. */
static const char *danger_of_content(const struct examination *examination, const char *path,
                                     const struct git_difference *difference)
{
    const struct incoming_repository *repository = examination->repository;
    BUFFER(host);
    BUFFER(before);
    BUFFER(after);
    if (strstr(difference->after, SYMLINK_MODE) ||
        read_blob(repository, difference->after, &after) < 0)
        return CONTENT_UNREAD_REASON;
    changes_read(repository->incoming->files, SIDE_HOST, path, CONTENT_BYTES_MAX, &host);
    const char *danger = content_danger(examination->chains, path, &host, &after);
    if (danger && read_blob(repository, difference->before, &before) == 0 && before.length &&
        !content_danger(examination->chains, path, &before, &after))
        return NULL;
    return danger;
}

static const char *danger_of(struct examination *examination, const char *prefix,
                             const struct git_difference *difference)
{
    const struct incoming_repository *repository = examination->repository;
    struct changes *files = repository->incoming->files;
    const char *path = git_path(prefix, difference->path);
    if (!examination->chains) {
        aliases_find(files, &examination->aliases);
        documents_begin();
        examination->chains = chains_find(files, &examination->aliases.starts);
        documents_end();
    }
    struct risk risk = classify_path(difference->path);
    const char *danger = risk.level == RISK_HELD ? risk.reason : NULL;
    if (!danger &&
        aliases_include(&examination->aliases, path, strstr(difference->after, SYMLINK_MODE)))
        danger = ALIAS_REASON;
    if (!danger && strstr(difference->after, SYMLINK_MODE)) {
        const char *blob = blob_of(difference->after);
        const struct git_output *text =
            blob ? GIT(&repository->objects, "cat-file", "blob", blob) : NULL;
        danger = classify_names(path).parent
                     ? PARENT_LINK_REASON
                     : link_text_danger(files, path, text ? text->bytes : NULL);
    }
    if (!danger)
        danger = chains_reason(examination->chains, path, strstr(difference->after, SYMLINK_MODE));
    if (!danger && content_matters(path))
        danger = danger_of_content(examination, path, difference);
    if (!danger && is_masked(repository, difference->path))
        danger = "it is masked on the host, where git would write over it";
    return danger && !host_has_the_same(repository, path, difference->after) ? danger : NULL;
}

static const char *danger_of_itself(const struct item *item)
{
    if (text_after(item->name, "refs/replace/"))
        return "it makes git show one object in place of another";
    if (item->kind != ITEM_INDEX)
        return NULL;
    const struct git_checkout *base = item->checkout->base;
    const struct git_checkout *guest = item->checkout->guest;
    struct strings names = git_table_compare(&base->marks, &guest->marks);
    for (size_t i = 0; i < names.count; i++) {
        if (strpbrk(git_table_value(&guest->marks, names.items[i]), "SA"))
            return text_format("a skip-worktree or assume-unchanged bit would hide changes to %s",
                               names.items[i]);
    }
    names = git_table_compare(&base->operation, &guest->operation);
    for (size_t i = 0; i < names.count; i++) {
        if (strchr(names.items[i], '/') && git_table_find(&guest->operation, names.items[i]))
            return "an unfinished rebase or cherry-pick can run commands when it goes on";
    }
    return NULL;
}

static void judge(struct examination *examination, struct item *item)
{
    const struct incoming_repository *repository = item->repository;
    const struct git_choices *choices = &repository->incoming->choices;
    const struct incoming_checkout *checkout =
        item->checkout ? item->checkout : repository->checkouts;
    const char *prefix = repository->checkout_count ? checkout->prefix : "";
    const char *reason = danger_of_itself(item);
    for (struct arrival *arrival = item->arrivals; arrival != item->arrivals + item->arrival_count;
         arrival++) {
        const char *path = arrival->difference.path;
        arrival->danger = danger_of(examination, prefix, &arrival->difference);
        if (!reason && arrival->danger &&
            !selection_covers(&choices->risky, git_path(prefix, path)))
            reason = text_format("it brings %s", git_path(prefix, path));
    }
    if (reason && !choices->allows_risk && item->verdict == VERDICT_APPROVED) {
        item->verdict = VERDICT_HELD;
        item->reason = reason;
    }
}

void arrivals_examine(struct incoming_repository *repository)
{
    struct examination examination = {.repository = repository};
    git_add_tips(&examination.known, repository->host);
    strings_extend(&examination.known, &repository->base->complete);
    ITEMS_FOR_EACH(item, repository->incoming) {
        if (item->repository != repository || item->kind == ITEM_WORKTREE ||
            item->verdict == VERDICT_DONE)
            continue;
        if (find_arrivals(&examination, item) == 0) {
            judge(&examination, item);
        } else {
            item->verdict = VERDICT_FAILED;
            item->reason = error_message();
        }
    }
    work_tree_match_arrivals(repository);
}
