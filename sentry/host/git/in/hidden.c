/* See hidden.h. */
#include "hidden.h"

#include "sentry/host/git/describe.h"
#include "sentry/host/git/layout.h"
#include "sentry/host/review/changes/records.h"
#include "sentry/host/store/review.h"

#include <string.h>

struct search {
    const struct git_place *place;
    struct changes files;
    bool is_open;
};

static void search_end(struct search *search)
{
    if (search->is_open)
        changes_close(&search->files);
}

static struct changes *files_of(struct search *search)
{
    if (!search->is_open) {
        struct review review = review_describe(search->place->workspace, search->place->store);
        search->is_open = true;
        if (changes_open(&search->files, &review.places[0], SCAN_HIDDEN_EDITS) < 0)
            search->files.count = 0;
    }
    return &search->files;
}

/* Sorted, and from the checkout's top. */
static struct strings hidden_in(struct search *search, const struct git_checkout *checkout)
{
    struct strings paths = {0};
    const char *prefix = path_below(checkout->work_tree, search->place->workspace->path);
    if (!checkout->is_inside || !prefix)
        return paths;
    struct changes *files = files_of(search);
    CHANGES_FOR_EACH(change, files) {
        const char *path = change->conflict ? path_below(change->path, prefix) : NULL;
        if (path && *path && !change->git_directory && !S_ISDIR(change->mode))
            strings_add(&paths, path);
    }
    paths_sort(&paths);
    return paths;
}

static bool changes_hidden_file(struct search *search, const struct git_repository *repository,
                                const struct git_checkout *old, const struct git_checkout *new)
{
    if (!old || text_equal(old->commit, new->commit))
        return false;
    const struct git_place *place = search->place;
    struct strings hidden = hidden_in(search, new);
    struct git git = git_in(place->common, repository, NULL);
    git = git_with_objects(&git, path_join(git.directory, "objects"),
                           git_path(place->base, git_path(repository->directory, "objects")));
    struct git_differences found;
    if (!hidden.count ||
        git_compare_commits(&git, repository->format, old->commit, new->commit, &found) < 0)
        return false;
    for (size_t i = 0; i < found.count; i++) {
        if (paths_contain(&hidden, found.items[i].path))
            return true;
    }
    return false;
}

bool hidden_commit_between(const struct git_place *place, const struct git_state *base,
                           const struct git_state *next)
{
    CLEANUP(search_end) struct search search = {.place = place};
    for (size_t i = 0; i < next->count; i++) {
        const struct git_repository *repository = &next->repositories[i];
        const struct git_repository *old = git_state_find(base, repository->directory);
        for (size_t j = 0; old && j < repository->checkout_count; j++) {
            const struct git_checkout *new = &repository->checkouts[j];
            if (changes_hidden_file(&search, repository, git_repository_find(old, new->directory),
                                    new))
                return true;
        }
    }
    return false;
}

static const struct change *change_at(struct search *search, const struct git_checkout *checkout,
                                      const char *path)
{
    return changes_find(&search->files, path_below(path_join(checkout->work_tree, path),
                                                   search->place->workspace->path));
}

/* The object of each name, or "". If git cannot say, as without a reflog, there are none. */
static struct strings look_up(const struct git *git, const struct strings *names)
{
    struct git_output *output =
        GIT_FEED(git, names, '\n', "cat-file", "--batch-check=%(objectname)");
    struct strings ids = output ? git_output_split(output, '\n') : (struct strings){0};
    for (size_t i = 0; i < ids.count; i++)
        ids.items[i] = git_is_id(ids.items[i]) ? ids.items[i] : "";
    return ids.count < names->count ? (struct strings){0} : ids;
}

static bool guest_started_from(struct search *search, const struct git *git,
                               const struct change *change, const char *blob)
{
    if (!change->base || !*blob)
        return !change->base && !*blob;
    BUFFER(start);
    const struct git_output *text = base_read(search->files.layer, change->base, &start)
                                        ? GIT(git, "cat-file", "blob", blob)
                                        : NULL;
    return text && buffers_equal(&start, &(struct buffer){text->bytes, text->length, 0});
}

/*
 * The host's edit is in a commit unless the file is the same in HEAD as when the host wrote the
 * version that the guest took, or is that version. The reflog counts in whole seconds.
 */
static void mark_committed(struct search *search, const struct git_repository *repository,
                           struct git_checkout *checkout, const struct strings *hidden)
{
    struct strings now = {0};
    struct strings then = {0};
    for (size_t i = 0; i < hidden->count; i++) {
        const struct change *change = change_at(search, checkout, hidden->items[i]);
        const char *path = strchr(hidden->items[i], '\n') ? "" : hidden->items[i];
        strings_add(&now, text_format("%s:%s", checkout->commit, path));
        strings_add(&then, change->base
                               ? text_format("HEAD@{%ld}:%s",
                                             (long)change->base->other_time.seconds - 1, path)
                               : "none:");
    }
    const struct git git = git_in(search->place->common, repository, checkout);
    now = look_up(&git, &now);
    then = look_up(&git, &then);
    for (size_t i = 0; i < hidden->count; i++) {
        const struct change *change = change_at(search, checkout, hidden->items[i]);
        if (!now.count || !((then.count && text_equal(now.items[i], then.items[i])) ||
                            guest_started_from(search, &git, change, now.items[i])))
            git_table_add(&checkout->stale, hidden->items[i], "", "");
    }
}

static void mark_checkout(struct search *search, const struct git_state *base,
                          const struct git_repository *repository, struct git_checkout *checkout)
{
    const struct git_repository *before = base ? git_state_find(base, repository->directory) : NULL;
    const struct git_checkout *old =
        before ? git_repository_find(before, checkout->directory) : NULL;
    if (!*checkout->commit || (old && !old->stale.count))
        return;
    struct strings hidden = hidden_in(search, checkout);
    if (!old && hidden.count)
        mark_committed(search, repository, checkout, &hidden);
    for (size_t i = 0; old && i < hidden.count; i++) {
        if (git_table_find(&old->stale, hidden.items[i]))
            git_table_add(&checkout->stale, hidden.items[i], "", "");
    }
}

bool hidden_mark_stale(const struct git_place *place, const struct git_state *base,
                       struct git_state *next)
{
    CLEANUP(search_end) struct search search = {.place = place};
    bool any = false;
    for (size_t i = 0; i < next->count; i++) {
        struct git_repository *repository = &next->repositories[i];
        for (size_t j = 0; j < repository->checkout_count; j++) {
            mark_checkout(&search, base, repository, &repository->checkouts[j]);
            any |= repository->checkouts[j].stale.count > 0;
        }
    }
    return any;
}
