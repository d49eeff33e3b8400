/* What the sandbox's commits mean for its files in the working tree. */
#include "incoming.h"

#include "sentry/host/review/apply/plan.h"

#include <limits.h>
#include <string.h>

static const char *link_value(const struct incoming_repository *repository, const char *path)
{
    BUFFER(text);
    if (changes_read(repository->incoming->files, SIDE_GUEST, path, PATH_MAX, &text) < 0)
        return "";
    struct git_call call = {GIT_WORDS("hash-object", "--stdin"), .input = buffer_string(&text)};
    const struct git_output *id = git_call(&repository->objects, &call);
    return id ? text_format("120000 %s 0", text_trim(id->bytes)) : "";
}

/*
 * Gives each path from the workspace the staged value of what the sandbox has changed it to, or "".
 * A file that git would convert seems to differ, which only shows it twice or keeps it longer.
 */
static void read_values(const struct incoming_repository *repository, struct git_table *paths)
{
    struct changes *files = repository->incoming->files;
    struct strings regular = {0};
    for (struct git_entry *entry = paths->items; entry != paths->items + paths->count; entry++) {
        const struct change *change = changes_find(files, entry->name);
        entry->value = "";
        if (!change || change->kind == CHANGE_NONE || change->masked)
            continue;
        if (!change->mode || S_ISDIR(change->mode))
            entry->value = GIT_NO_ENTRY;
        else if (S_ISLNK(change->mode))
            entry->value = link_value(repository, entry->name);
        else if (S_ISREG(change->mode))
            entry->value = NULL;
        if (!entry->value)
            strings_add(&regular, git_quote(text_format("%s/" OVERLAY_UPPER "/%s",
                                                        files->place.directory, entry->name)));
    }
    /* A sandbox that is running may remove one meanwhile. */
    struct git_output *output = regular.count
                                    ? GIT_FEED(&repository->objects, &regular, '\n', "hash-object",
                                               "--no-filters", "--stdin-paths")
                                    : NULL;
    struct strings ids = output ? git_output_split(output, '\n') : (struct strings){0};
    size_t next = 0;
    for (struct git_entry *entry = paths->items; entry != paths->items + paths->count; entry++) {
        if (entry->value)
            continue;
        const char *mode = changes_find(files, entry->name)->mode & S_IXUSR ? "100755" : "100644";
        entry->value = next < ids.count ? text_format("%s %s 0", mode, ids.items[next++]) : "";
    }
}

void work_tree_match_arrivals(const struct incoming_repository *repository)
{
    for (size_t i = 0; i < repository->checkout_count; i++) {
        const struct incoming_checkout *checkout = &repository->checkouts[i];
        struct strings names = {0};
        ITEMS_FOR_EACH(item, repository->incoming) {
            for (size_t j = 0; item->repository == repository && j < item->arrival_count; j++)
                strings_add(&names, git_path(checkout->prefix, item->arrivals[j].difference.path));
        }
        struct git_table paths = {0};
        paths_sort(&names);
        for (size_t j = 0; checkout->relation == RELATION_TOGETHER && j < names.count; j++)
            git_table_add(&paths, names.items[j], "", "");
        git_table_sort(&paths);
        read_values(repository, &paths);
        ITEMS_FOR_EACH(item, repository->incoming) {
            for (size_t j = 0; item->repository == repository && j < item->arrival_count; j++) {
                const struct git_difference *difference = &item->arrivals[j].difference;
                item->arrivals[j].is_in_patch |= text_equal(
                    difference->after,
                    git_table_value(&paths, git_path(checkout->prefix, difference->path)));
            }
        }
    }
}

/* Submodules and worktrees lie inside other checkouts, and their files are their own. */
static bool owns(const struct incoming *incoming, const struct incoming_checkout *checkout,
                 const struct change *change)
{
    if (change->git_directory || !path_below(change->path, checkout->prefix))
        return false;
    for (size_t i = 0; i < incoming->repository_count; i++) {
        for (size_t j = 0; j < incoming->repositories[i].checkout_count; j++) {
            const char *other = incoming->repositories[i].checkouts[j].prefix;
            if (strlen(other) > strlen(checkout->prefix) && path_below(change->path, other))
                return false;
        }
    }
    return true;
}

/* By path from the workspace: before is what the sandbox's commit has, where that differs. */
static int add_differences(const struct incoming_repository *repository,
                           const struct incoming_checkout *checkout, const char *other,
                           struct git_table *paths)
{
    struct git_differences found;
    if (git_compare_commits(&repository->objects, repository->guest->format, other,
                            checkout->guest->commit, &found) < 0)
        return -1;
    struct git_table earlier = *paths;
    for (size_t i = 0; i < found.count; i++) {
        const char *path = git_path(checkout->prefix, found.items[i].path);
        if (!git_table_find(&earlier, path) && changes_find(repository->incoming->files, path))
            git_table_add(paths, path, "", found.items[i].after);
    }
    git_table_sort(paths);
    return 0;
}

static bool is_committed(const struct changes *files, const struct git_table *paths,
                         const struct change *change)
{
    const struct git_entry *entry = git_table_find(paths, change->path);
    if (entry && !text_equal(entry->value, entry->before))
        return false;
    /* A directory comes and goes with its files. */
    bool is_directory = S_ISDIR(change->mode) || S_ISDIR(change->host.mode);
    for (size_t i = change->index + 1; is_directory && i < change->end; i = files->items[i]->end) {
        const struct change *child = files->items[i];
        if ((child->kind != CHANGE_NONE || child->changed_below) &&
            !is_committed(files, paths, child))
            return false;
    }
    return entry || (is_directory && change->changed_below);
}

static const char *advice_for(const struct incoming_repository *repository,
                              const struct incoming_checkout *checkout)
{
    const char *branch = text_after(checkout->guest->head, GIT_SYMBOLIC);
    const struct item *item = branch ? item_of_ref(repository, branch) : NULL;
    return text_format("uncommitted on %s, which is not merged or checked out here; after a squash "
                       "or a cherry-pick, discard .git",
                       git_short_name(item ? item->target : checkout->guest->head));
}

static bool arrives_aside(const struct incoming_repository *repository,
                          const struct incoming_checkout *checkout)
{
    const char *branch = text_after(checkout->guest->head, GIT_SYMBOLIC);
    const struct item *item = branch ? item_of_ref(repository, branch) : NULL;
    return item && item_is_aside(item);
}

/* All are judged before any is marked, since a directory is judged by its files. */
static bool *find_committed(const struct incoming *incoming,
                            const struct incoming_checkout *checkout, const struct git_table *paths)
{
    bool *found = allocate(incoming->files->count, sizeof(*found));
    CHANGES_FOR_EACH(change, incoming->files) {
        found[change->index] = change->kind != CHANGE_NONE && owns(incoming, checkout, change) &&
                               is_committed(incoming->files, paths, change);
    }
    return found;
}

/*
 * Apart, the committed files arrive in git alone. They stay in the overlay for as long as the
 * sandbox keeps its HEAD, or it would see them undone.
 */
static void decide_apart(struct incoming_repository *repository,
                         const struct incoming_checkout *checkout, const bool *committed)
{
    struct incoming *incoming = repository->incoming;
    const char *advice = advice_for(repository, checkout);
    incoming->keeps_files |= arrives_aside(repository, checkout);
    CHANGES_FOR_EACH(change, incoming->files) {
        if (change->kind == CHANGE_NONE || !owns(incoming, checkout, change))
            continue;
        if (committed[change->index]) {
            change_withdraw(change);
            incoming->committed =
                grow(incoming->committed, incoming->committed_count, sizeof(*incoming->committed));
            incoming->committed[incoming->committed_count++] = change;
            continue;
        }
        incoming->keeps_files |= !change->masked;
        if ((change->verdict == VERDICT_APPROVED || change->verdict == VERDICT_CONFLICT) &&
            !selection_covers(&incoming->choices.overwritten, change->path)) {
            change->verdict = VERDICT_WAITING;
            change->reason = advice;
        }
    }
}

/* The host has these commits, so what is left of a file is what the sandbox did to it after them.
 */
static void decide_merged(struct incoming_repository *repository,
                          const struct incoming_checkout *checkout, const struct git_table *paths,
                          const bool *committed)
{
    struct incoming *incoming = repository->incoming;
    CHANGES_FOR_EACH(change, incoming->files) {
        if (change->kind == CHANGE_NONE || !owns(incoming, checkout, change) ||
            (checkout->relation == RELATION_TOGETHER && !change_host_differs(change)))
            continue;
        if (committed[change->index]) {
            change_withdraw(change);
            change->verdict = VERDICT_DONE;
            continue;
        }
        const struct git_entry *entry = git_table_find(paths, change->path);
        struct strings ids = {0};
        /* Even if the host has not written since: the guest's git may have put its commit back. */
        if (entry && (S_ISREG(change->mode) || change_host_differs(change)))
            git_add_staged_ids(&ids, entry->before);
        const struct git_output *base =
            ids.count ? GIT(&repository->objects, "cat-file", "blob", ids.items[0]) : NULL;
        incoming->has_rebased |= ids.count > 0;
        if (!base || !incoming->choices.rebase ||
            selection_covers(&incoming->choices.overwritten, change->path))
            continue;
        incoming->choices.rebase(incoming->files, change,
                                 &(struct buffer){base->bytes, base->length, 0});
        if (change->verdict == VERDICT_APPROVED || change->verdict == VERDICT_CONFLICT)
            change->verdict = change->conflict ? VERDICT_CONFLICT
                              : change->kind   ? VERDICT_APPROVED
                                               : VERDICT_DONE;
    }
}

/* See in/hidden.h. */
static void refuse_stale_commits(struct incoming_repository *repository,
                                 const struct incoming_checkout *checkout)
{
    const struct git_choices *choices = &repository->incoming->choices;
    ITEMS_FOR_EACH(item, repository->incoming) {
        for (size_t i = 0; item->repository == repository && i < item->arrival_count; i++) {
            const char *name = item->arrivals[i].difference.path;
            const char *path = git_path(checkout->prefix, name);
            if (item->verdict != VERDICT_APPROVED ||
                !git_table_find(&checkout->base->stale, name) || choices->overwrites ||
                selection_covers(&choices->overwritten, path))
                continue;
            item->verdict = VERDICT_CONFLICT;
            item->reason = text_format("it undoes the host's commit of %s, which the overlay hid; "
                                       "discard .git drops it and keeps the files",
                                       path);
        }
    }
}

/* Another branch's files would pass for edits to the one that stays checked out. */
static void wait_for_head(const struct incoming_repository *repository,
                          const struct incoming_checkout *checkout)
{
    const struct incoming *incoming = repository->incoming;
    const struct item *head = checkout->head;
    if (!head || head->verdict == VERDICT_APPROVED || head->verdict == VERDICT_DONE)
        return;
    /* They are such edits if the sandbox made its branch from that one. */
    const char *branch = text_after(checkout->guest->head, GIT_SYMBOLIC);
    if (branch && item_of_ref(repository, branch) &&
        git_contains(repository, checkout->guest->commit, checkout->host->commit))
        return;
    CHANGES_FOR_EACH(change, incoming->files) {
        if (change->verdict != VERDICT_APPROVED || !owns(incoming, checkout, change))
            continue;
        change->verdict = VERDICT_WAITING;
        change->reason = text_format("it waits for %s", head->name);
    }
}

int work_tree_decide(struct incoming_repository *repository, struct incoming_checkout *checkout)
{
    refuse_stale_commits(repository, checkout);
    incoming_settle(repository->incoming);
    if (checkout->relation == RELATION_TOGETHER &&
        !text_equal(checkout->host->commit, checkout->guest->commit)) {
        wait_for_head(repository, checkout);
        return 0;
    }
    struct git_table paths = {0};
    if (add_differences(repository, checkout, checkout->base->commit, &paths) < 0 ||
        add_differences(repository, checkout, checkout->host->commit, &paths) < 0)
        return -1;
    read_values(repository, &paths);
    const bool *committed = find_committed(repository->incoming, checkout, &paths);
    if (checkout->relation == RELATION_APART)
        decide_apart(repository, checkout, committed);
    else
        decide_merged(repository, checkout, &paths, committed);
    return 0;
}
