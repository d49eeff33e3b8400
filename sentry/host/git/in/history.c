/* See history.h. The file "tips" names what the kept packs hold, and is written after them. */
#include "history.h"

#include "copy.h"
#include "sentry/host/git/overlay/stamp.h"
#include "tracked.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define TIPS_HEADER "interpose git history 1"
/* Newer commits are packed anew each time, until there are so many or they are so large. */
#define RECENT_COMMITS_MAX 500
#define RECENT_BYTES_MAX (16 * MIB)
#define KEPT_FILES_MAX 120
#define COMMITS_EXAMINED_MAX 10000
#define BYTES_WORTH_A_NOTICE (256 * MIB)

int history_open(struct history *history, const struct git *host, const char *directory,
                 const struct git_repository *repository, const struct masks *masks)
{
    *history =
        (struct history){git_with_objects(host, directory, path_join(host->directory, "objects")),
                         directory, repository, masks};
    return directory_create(path_join(directory, "pack"));
}

/* With no window git reuses the deltas that it has, and looks for no others. */
int history_pack(const struct history *history, const struct strings *range, const char *packs)
{
    if (!range->count)
        return 0;
    bool is_partial = history->repository->is_partial;
    const struct git_output *name = GIT_FEED(
        &history->git, range, '\n', "pack-objects", "--quiet", "--revs", "--non-empty",
        "--window=0", "--delta-base-offset",
        is_partial ? "--missing=allow-promisor" : "--missing=error", path_join(packs, "pack"));
    if (!name)
        return -1;
    if (!is_partial || !name->length)
        return 0;
    return file_replace(text_format("%s/pack-%s.promisor", packs, text_trim(name->bytes)), "");
}

static bool is_masked_somewhere(const struct history *history, const struct git_difference *file)
{
    const struct git_repository *repository = history->repository;
    for (size_t i = 0; i < repository->checkout_count; i++) {
        const struct git_checkout *checkout = &repository->checkouts[i];
        if (!checkout->is_inside)
            continue;
        const char *path = path_join(checkout->work_tree, file->path);
        if (masks_hide(history->masks, path) ||
            git_blob_has_secret(&history->git, history->masks, path, file->after))
            return true;
    }
    return false;
}

/* A tracked .env is shown again once its edits are stashed, and the stash must not be. */
static bool is_masked_by_name(const struct history *history, const char *name)
{
    const struct git_repository *repository = history->repository;
    for (size_t i = 0; i < repository->checkout_count && !git_names_example(name); i++) {
        const struct git_checkout *checkout = &repository->checkouts[i];
        const struct mask_rule *rule =
            checkout->is_inside ? masks_find(history->masks, path_join(checkout->work_tree, name))
                                : NULL;
        if (rule && rule->style == MASK_ALL)
            return true;
    }
    return false;
}

int history_has_secret(const struct history *history, const struct strings *range)
{
    struct strings commits;
    struct git_differences found;
    if (git_list_commits(&history->git, range, &commits) < 0)
        return -1;
    if (commits.count > COMMITS_EXAMINED_MAX)
        return 1;
    if (git_examine_commits(&history->git, &commits, &found) < 0)
        return -1;
    for (size_t i = 0; i < found.count; i++) {
        if (text_equal(found.items[i].after, GIT_NO_ENTRY))
            continue;
        if (is_masked_by_name(history, found.items[i].path) ||
            is_masked_somewhere(history, &found.items[i]))
            return 1;
    }
    return 0;
}

static uint64_t size_of_packs(const char *packs)
{
    uint64_t bytes = 0;
    struct strings names = directory_names(packs);
    struct stat status;
    for (size_t i = 0; i < names.count; i++)
        bytes += stat(path_join(packs, names.items[i]), &status) == 0 ? status.st_size : 0;
    return bytes;
}

/* A shallow or partial clone can gain objects below commits that it had already. */
static const char *extent_of(const struct history *history)
{
    struct stamp stamp = {0};
    stamp_add_text(&stamp, history->repository->format);
    stamp_add_text(&stamp, strings_join(&history->repository->shallow, " "));
    if (history->repository->is_partial) {
        struct strings packs = directory_names(path_join(history->git.directory, "objects/pack"));
        stamp_add_text(&stamp, strings_join(&packs, " "));
    }
    return text_format(TIPS_HEADER " %s", stamp_text(&stamp));
}

/* They must go once they hold a secret that the user has taken out of the history. */
static bool can_keep(const struct history *history, const struct strings *tips,
                     struct strings *kept)
{
    if (list_file_load(path_join(history->directory, "tips"), extent_of(history), kept) < 0 ||
        !kept->count ||
        directory_names(path_join(history->directory, "pack")).count > KEPT_FILES_MAX)
        return false;
    struct strings dropped = git_range(kept, tips);
    return history_has_secret(history, &dropped) == 0;
}

static int start_over(const struct history *history, const struct strings *tips)
{
    const char *kept = path_join(history->directory, "pack");
    uint64_t bytes = size_of_packs(path_join(history->git.directory, "objects/pack"));
    if (bytes > BYTES_WORTH_A_NOTICE)
        notice("copying %s of git's history for this repository's sandboxes, once",
               text_size(bytes));
    if (tree_remove(AT_FDCWD, history->directory) < 0 || directory_create(kept) < 0)
        return -1;
    return history_pack(history, tips, kept);
}

/* Returns 1 if the recent part has joined the kept one. */
static int pack_recent(const struct history *history, const struct strings *range,
                       const char *packs)
{
    struct strings commits;
    if (history_pack(history, range, packs) < 0 ||
        git_list_commits(&history->git, range, &commits) < 0)
        return -1;
    if (commits.count <= RECENT_COMMITS_MAX && size_of_packs(packs) <= RECENT_BYTES_MAX)
        return 0;
    return link_tree(packs, path_join(history->directory, "pack")) < 0 ? -1 : 1;
}

int history_pack_tips(const struct history *history, const struct strings *tips, const char *packs)
{
    struct strings kept;
    int grew = 1;
    if (can_keep(history, tips, &kept)) {
        struct strings range = git_range(tips, &kept);
        grew = pack_recent(history, &range, packs);
    } else if (start_over(history, tips) < 0) {
        return -1;
    }
    if (grew < 0 || (grew && list_file_write(path_join(history->directory, "tips"),
                                             extent_of(history), tips) < 0))
        return -1;
    return link_tree(path_join(history->directory, "pack"), packs);
}
