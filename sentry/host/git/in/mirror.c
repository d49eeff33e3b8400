/* See mirror.h. */
#include "mirror.h"

#include "copy.h"
#include "history.h"
#include "sentry/host/git/index.h"
#include "sentry/host/git/layout.h"
#include "sentry/host/review/files/tree.h"
#include "tracked.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define ATTEMPTS_MAX 5
#define STASHES_EXAMINED_MAX 20
#define UNUSED_SECONDS_MAX (30L * 24 * 60 * 60)
/* Other refs are tools' own, and some of those hold snapshots of every file. */
#define SHOWN_REFS "refs/heads/* refs/tags/* refs/remotes/* refs/notes/* refs/replace/*"

static void stamp_names(struct stamp *stamp, const char *directory, const char *names)
{
    struct strings list = strings_split(names, ' ');
    for (size_t i = 0; i < list.count; i++)
        stamp_add_tree(stamp, path_join(directory, list.items[i]), true);
}

/* git moves a ref by a rename, which shows in its directory. */
struct stamp mirror_stamp_host(const struct git_place *place)
{
    struct stamp stamp = {0};
    struct git_state host = git_survey(place);
    stamp_names(&stamp, place->common, GIT_PLAIN_NAMES);
    for (size_t i = 0; i < host.count; i++) {
        const struct git_repository *repository = &host.repositories[i];
        const char *path = git_path(place->common, repository->directory);
        stamp_add_tree(&stamp, path_join(path, "refs"), false);
        stamp_names(&stamp, path, "packed-refs shallow logs/refs/stash");
        for (size_t j = 0; j < repository->checkout_count; j++) {
            const struct git_checkout *checkout = &repository->checkouts[j];
            path = git_path(place->common, checkout->directory);
            stamp_add_text(&stamp, checkout->work_tree);
            stamp_names(&stamp, path, "HEAD reftable/tables.list");
            if (checkout->is_inside)
                stamp_names(&stamp, path, "index " GIT_OPERATION_NAMES);
            if (i || j)
                stamp_names(&stamp, path, GIT_PLAIN_NAMES);
        }
    }
    return stamp;
}

/* What is still in use is linked from a base, so any of this may go. */
static void remove_unused(const char *directory, bool locks)
{
    struct strings names = directory_names(directory);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(directory, names.items[i]);
        const char *origin = file_load(AT_FDCWD, path_join(path, "origin"), 0, PAGE_BYTES, NULL);
        struct stat status;
        if (!origin || stat(path_join(path, "origin"), &status) < 0 ||
            (path_is_directory(origin) && time(NULL) - status.st_mtime < UNUSED_SECONDS_MAX))
            continue;
        CLOSED int lock = locks ? git_lock_directory(path) : -1;
        if (tree_remove(AT_FDCWD, path) < 0)
            notice("%s", error_message());
    }
}

static int mark_used(const char *directory, const char *origin)
{
    const char *path = path_join(directory, "origin");
    if (utimensat(AT_FDCWD, path, NULL, 0) == 0)
        return 0;
    return directory_create(directory) < 0 ? -1 : file_replace(path, origin);
}

int mirror_open(struct mirror *mirror, const struct git_place *place, const struct masks *masks)
{
    const char *caches = path_join(state_directory(), "git");
    const char *workspace = place->workspace->path;
    mirror->cache = text_format("%s/%016lx", caches, text_hash(place->common));
    mirror->path = text_format("%s/mirror-%016lx-%016lx", mirror->cache, text_hash(workspace),
                               masks_hash(masks));
    bool is_new = !path_is_directory(mirror->path);
    if (is_new)
        remove_unused(caches, true);
    mirror->lock = git_lock_directory(mirror->cache);
    if (mirror->lock < 0 || mark_used(mirror->cache, place->common) < 0)
        return -1;
    if (is_new)
        remove_unused(mirror->cache, false);
    return mark_used(mirror->path, workspace);
}

void mirror_close(struct mirror *mirror)
{
    close_if_open(&mirror->lock);
}

struct build {
    const struct git_place *place;
    struct git_repository *repository;
    const char *top; /* the copy of the common directory */
    struct history history;
};

static void keep_shown_refs(struct git_repository *repository)
{
    struct git_table shown = {0};
    for (size_t i = 0; i < repository->refs.count; i++) {
        const struct git_entry *ref = &repository->refs.items[i];
        bool is_wanted = name_matches_any(ref->name, SHOWN_REFS);
        for (size_t j = 0; !is_wanted && j < repository->checkout_count; j++)
            is_wanted =
                text_ends_with(repository->checkouts[j].head, text_format(" %s", ref->name));
        if (is_wanted)
            git_table_add(&shown, ref->name, ref->value, "");
    }
    repository->refs = shown;
}

static int stashes_have_secret(const struct build *build, const struct git_table *stashes)
{
    struct strings ids = {0};
    for (size_t i = 0; i < stashes->count; i++)
        strings_add(&ids, stashes->items[i].name);
    struct strings range = git_range(&ids, &build->repository->complete);
    return history_has_secret(&build->history, &range);
}

static void keep_harmless_stashes(const struct build *build)
{
    const struct git_table all = build->repository->stashes;
    if (stashes_have_secret(build, &all) == 0)
        return;
    build->repository->stashes = (struct git_table){0};
    for (size_t i = all.count - MIN(all.count, STASHES_EXAMINED_MAX); i < all.count; i++) {
        if (stashes_have_secret(build, &(struct git_table){&all.items[i], 1}) == 0)
            git_table_add(&build->repository->stashes, all.items[i].name, all.items[i].value, "");
    }
}

static int write_stashes(const struct git_repository *repository, const char *directory)
{
    struct strings lines = {0};
    const char *previous = git_zero_id(repository->format);
    for (size_t i = 0; i < repository->stashes.count; i++) {
        const struct git_entry *stash = &repository->stashes.items[i];
        strings_add(&lines, text_format("%s %s host <host> %ld +0000\t%s\n", previous, stash->name,
                                        time(NULL), stash->value));
        previous = stash->name;
    }
    if (!lines.count)
        return 0;
    if (write_text(path_join(directory, "logs/refs/stash"), strings_join(&lines, "")) < 0)
        return -1;
    return write_text(path_join(directory, "refs/stash"), text_format("%s\n", previous));
}

static int write_refs(const struct git_repository *repository, const char *directory)
{
    struct strings lines = {0};
    for (size_t i = 0; i < repository->refs.count; i++) {
        const struct git_entry *ref = &repository->refs.items[i];
        if (git_is_id(ref->value))
            strings_add(&lines, text_format("%s %s\n", ref->value, ref->name));
        else if (write_text(path_join(directory, ref->name), text_format("%s\n", ref->value)) < 0)
            return -1;
    }
    if (make_directories(path_join(directory, "refs/heads")) < 0 ||
        make_directories(path_join(directory, "refs/tags")) < 0 ||
        write_text(path_join(directory, "packed-refs"), strings_join(&lines, "")) < 0)
        return -1;
    return write_stashes(repository, directory);
}

/* Takes the masked files out of what is staged. Returns the entries that say so. */
static struct git_table unstage_masked(const struct masks *masks, struct git_checkout *checkout)
{
    struct git_table kept = {0};
    struct git_table restored = {0};
    for (size_t i = 0; i < checkout->staged.count; i++) {
        const struct git_entry *entry = &checkout->staged.items[i];
        const char *path = path_join(checkout->work_tree, entry->name);
        struct git git = {.work_tree = checkout->work_tree};
        git = git_with_setting(&git, "safe.directory", "*");
        if (!text_equal(entry->value, GIT_NO_ENTRY) &&
            (masks_hide(masks, path) || git_blob_has_secret(&git, masks, path, entry->value)))
            git_table_add(&restored, entry->name, entry->before, "");
        else
            git_table_add(&kept, entry->name, entry->value, entry->before);
    }
    checkout->staged = kept;
    return restored;
}

/* To the guest's git a tracked file that is masked would look edited, and be committed empty. */
static int skip_masked(const struct git *git, const struct masks *masks,
                       struct git_checkout *checkout)
{
    struct git_output *output = GIT(git, "ls-files", "-z", "-t");
    if (!output)
        return -1;
    struct strings lines = git_output_split(output, '\0');
    struct git_table marks = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *name = text_after(lines.items[i], "H ");
        const char *path =
            name && masks_may_hide(masks, name) ? path_join(checkout->work_tree, name) : NULL;
        if (path && access(path, F_OK) == 0 && masks_hide(masks, path))
            git_table_add(&marks, name, "S", "");
    }
    return git_index_set_marks(git, &marks) < 0 ? -1 : marks.count > 0;
}

static bool has_split_index(const char *directory)
{
    struct strings names = directory_names(directory);
    for (size_t i = 0; i < names.count; i++) {
        if (text_after(names.items[i], "sharedindex."))
            return true;
    }
    return false;
}

/* After git reset --soft the index names trees that no ref has. Setting an entry drops them. */
static struct git_table settled_entries(const struct git_checkout *checkout)
{
    struct git_table entries = {0};
    for (size_t i = 0; i < checkout->staged.count; i++) {
        const struct git_entry *entry = &checkout->staged.items[i];
        if (!git_table_find(&checkout->marks, entry->name))
            git_table_add(&entries, entry->name, entry->value, "");
    }
    return entries;
}

/* It is the host's own file where it can be, so that git need not read the work tree anew. */
static int write_index(const struct build *build, struct git_checkout *checkout, const char *copy)
{
    struct git git = git_in(build->place->common, build->repository, checkout);
    const char *original = path_join(git.directory, "index");
    if (access(original, F_OK) < 0)
        return 0;
    git = git_with_variable(&git, "GIT_INDEX_FILE", copy);
    git = git_with_setting(&git, "core.splitIndex", "false");
    const struct masks *masks = build->history.masks;
    const char *format = build->repository->format;
    struct git_table restored = unstage_masked(masks, checkout);
    struct git_table staged = settled_entries(checkout);
    if (git_copy_tree(original, copy) < 0 || git_disable_drivers(&git) < 0 ||
        (has_split_index(git.directory) && !GIT(&git, "update-index", "--no-split-index")) ||
        git_index_set_entries(&git, format, &restored) < 0 ||
        git_index_set_entries(&git, format, &staged) < 0)
        return -1;
    int skipped = skip_masked(&git, masks, checkout);
    if (skipped < 0 ||
        ((skipped || restored.count) && git_describe_index(&git, format, checkout) < 0))
        return -1;
    CLOSED int file = open(copy, O_RDONLY | O_CLOEXEC);
    return file < 0 || fsync(file) < 0 ? error_set_errno("write", copy) : 0;
}

/* An autostash, like any stash, may hold a masked file. */
static void keep_harmless_operation(const struct build *build, struct git_checkout *checkout)
{
    const struct git_table all = checkout->operation;
    checkout->operation = (struct git_table){0};
    for (size_t i = 0; checkout->is_inside && i < all.count; i++) {
        struct strings ids = {0};
        git_add_checkout_ids(&ids, &(struct git_checkout){.operation = {&all.items[i], 1}});
        bool is_known = !ids.count || git_keep_existing(&build->history.git, &ids) == 0;
        struct strings range = git_range(&ids, &build->repository->complete);
        if (is_known && (!ids.count || history_has_secret(&build->history, &range) == 0))
            git_table_add(&checkout->operation, all.items[i].name, all.items[i].value, "");
    }
}

static int write_checkout(const struct build *build, struct git_checkout *checkout)
{
    const char *from = git_path(build->place->common, checkout->directory);
    const char *to = git_path(build->top, checkout->directory);
    if (!*checkout->head)
        return 0;
    if (write_text(path_join(to, "HEAD"), text_format("%s\n", checkout->head)) < 0)
        return -1;
    /* The guest's git does not see another work tree, and would prune it. */
    if (!text_equal(checkout->directory, build->repository->directory) &&
        (git_copy_tree(path_join(from, "gitdir"), path_join(to, "gitdir")) < 0 ||
         write_text(path_join(to, "commondir"), "../..\n") < 0 ||
         (checkout->is_inside ? git_copy_tree(path_join(from, "locked"), path_join(to, "locked"))
                              : write_text(path_join(to, "locked"), "outside the sandbox")) < 0))
        return -1;
    keep_harmless_operation(build, checkout);
    for (size_t i = 0; i < checkout->operation.count; i++) {
        const struct git_entry *file = &checkout->operation.items[i];
        if (write_text(path_join(to, file->name), file->value) < 0)
            return -1;
    }
    return checkout->is_inside ? write_index(build, checkout, path_join(to, "index")) : 0;
}

static int write_repository(struct build *build)
{
    struct git_repository *repository = build->repository;
    const char *directory = git_path(build->top, repository->directory);
    const char *packs = path_join(directory, "objects/pack");
    keep_shown_refs(repository);
    git_add_tips(&repository->complete, repository);
    if (make_directories(packs) < 0 || make_directories(path_join(directory, "objects/info")) < 0 ||
        history_pack_tips(&build->history, &repository->complete, packs) < 0)
        return -1;
    keep_harmless_stashes(build);
    struct strings more = {0};
    for (size_t i = 0; i < repository->stashes.count; i++)
        strings_add(&more, repository->stashes.items[i].name);
    for (size_t i = 0; i < repository->checkout_count; i++) {
        if (write_checkout(build, &repository->checkouts[i]) < 0)
            return -1;
        git_add_checkout_ids(&more, &repository->checkouts[i]);
    }
    if (git_keep_existing(&build->history.git, &more) < 0)
        return -1;
    struct strings range = git_range(&more, &repository->complete);
    if (history_pack(&build->history, &range, packs) < 0 || write_refs(repository, directory) < 0)
        return -1;
    if (!repository->shallow.count)
        return 0;
    return write_text(path_join(directory, "shallow"),
                      text_format("%s\n", strings_join(&repository->shallow, "\n")));
}

static int build_mirror(const struct mirror *mirror, const struct git_place *place,
                        const struct masks *masks)
{
    struct build build = {place, .top = path_join(mirror->path, "git")};
    struct git_state state = git_survey(place);
    if (tree_remove(AT_FDCWD, path_join(mirror->path, "stamp")) < 0 ||
        tree_remove(AT_FDCWD, build.top) < 0 || git_describe_host(place, &state) < 0)
        return -1;
    for (size_t i = 0; i < state.count; i++) {
        build.repository = &state.repositories[i];
        const struct git host = git_in(place->common, build.repository, NULL);
        const char *kept =
            text_format("%s/history-%016lx", mirror->cache, text_hash(host.directory));
        if (history_open(&build.history, &host, kept, build.repository, masks) < 0 ||
            write_repository(&build) < 0)
            return -1;
    }
    return git_state_store(path_join(mirror->path, "state"), &state);
}

/* The host's git may be at work meanwhile, and an index must not be paired with another's HEAD. */
const char *mirror_update(const struct mirror *mirror, const struct git_place *place,
                          const struct masks *masks)
{
    const char *path = path_join(mirror->path, "stamp");
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        struct stamp before = mirror_stamp_host(place);
        const char *text = stamp_text(&before);
        if (stamp_is_stored(path, text))
            return text;
        int result = build_mirror(mirror, place, masks);
        if (mirror_stamp_host(place).hash == before.hash)
            return result < 0 || file_replace(path, text) < 0 ? NULL : text;
    }
    error_set("%s keeps changing", place->common);
    return NULL;
}
