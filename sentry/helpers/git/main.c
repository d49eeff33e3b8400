/* interpose-git: see wire/git_export.h. It runs the user's own git, inside a sandbox. */
#include "sentry/host/git/describe.h"
#include "sentry/host/git/layout.h"
#include "wire/git_export.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define NO_FILES "/tmp" /* the sandbox's own, and empty */

static const char *common;

static void check(bool good)
{
    if (good)
        return;
    fputs(error_message(), stderr);
    _exit(1);
}

static int create(const char *name)
{
    const char *path = path_join(EXPORT_DIRECTORY, name);
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    check(file >= 0 || error_set_errno("create", path) == 0);
    return file;
}

static void write_out(const char *name, const char *bytes, size_t length)
{
    FILE *file = fdopen(create(name), "w");
    bool written = file && fwrite(bytes, 1, length, file) == length && fclose(file) == 0;
    check(written || error_set_errno("write", name) == 0);
}

static bool has_head(const char *directory)
{
    return access(path_join(git_path(common, directory), "HEAD"), F_OK) == 0;
}

static void add_checkout(struct git_repository *repository, const char *directory)
{
    if (!has_head(directory))
        return;
    struct git_checkout *checkout = git_repository_add(repository, directory);
    checkout->is_inside = true;
    checkout->work_tree = NO_FILES;
}

static void add_checkouts(struct git_repository *repository, const struct git_repository *base)
{
    for (size_t i = 0; i < base->checkout_count; i++) {
        if (base->checkouts[i].is_inside)
            add_checkout(repository, base->checkouts[i].directory);
    }
    const char *worktrees = git_path(repository->directory, "worktrees");
    struct strings names = directory_names(path_join(common, worktrees));
    for (size_t i = 0; i < names.count; i++) {
        if (!git_repository_find(base, path_join(worktrees, names.items[i])))
            add_checkout(repository, path_join(worktrees, names.items[i]));
    }
}

/* Of the others interpose knows it already. */
static void name_new_work_trees(struct git_repository *repository)
{
    for (size_t i = 0; i < repository->checkout_count; i++) {
        const char *directory = git_path(common, repository->checkouts[i].directory);
        const char *back = file_load(AT_FDCWD, path_join(directory, "gitdir"), 0, PATH_MAX, NULL);
        repository->checkouts[i].work_tree =
            back ? path_parent(path_absolute(text_trim(back), directory)) : "";
    }
}

static struct strings wanted_objects(const struct git_repository *repository)
{
    struct strings ids = {0};
    git_add_tips(&ids, repository);
    for (size_t i = 0; i < repository->stashes.count; i++)
        strings_add(&ids, repository->stashes.items[i].name);
    for (size_t i = 0; i < repository->log.count; i++)
        strings_add(&ids, repository->log.items[i].name);
    for (size_t i = 0; i < repository->checkout_count; i++)
        git_add_checkout_ids(&ids, &repository->checkouts[i]);
    return ids;
}

/* The history ends where it does in the base, even if the guest has fetched more of it. */
static struct git cut_as_base(const struct git *git, const struct git_repository *repository,
                              const struct git_repository *base, size_t number)
{
    struct strings ends = {0};
    strings_extend(&ends, &repository->shallow);
    strings_extend(&ends, &base->shallow);
    if (!ends.count)
        return *git;
    const char *name = text_format("%zu.shallow", number);
    size_t length;
    const char *text = strings_pack(&ends, '\n', &length);
    write_out(name, text, length);
    return git_with_variable(git, "GIT_SHALLOW_FILE", path_join(EXPORT_DIRECTORY, name));
}

/* What is missing is left out, and interpose finds out which ref needed it. */
static void pack(const struct git *git, const struct git_repository *repository,
                 const struct git_repository *base, size_t number)
{
    struct strings wanted = wanted_objects(repository);
    struct strings range = git_range(&wanted, &base->complete);
    const struct git cut = cut_as_base(git, repository, base, number);
    struct git_output *objects = GIT_FEED(&cut, &range, '\n', "rev-list", "--objects",
                                          "--missing=allow-any", "--ignore-missing", "--stdin");
    check(objects);
    if (!objects->length)
        return;
    struct git_call call = {GIT_WORDS("pack-objects", "--quiet", "--stdout", "--delta-base-offset"),
                            objects->bytes, .output_file = create(text_format("%zu.pack", number))};
    check(git_call(&cut, &call));
}

/* Where a reflog's first entry came from is in no entry of its own, once those have expired. */
static void read_reflogs(const struct git *git, struct git_repository *repository)
{
    check(git_read_reflog(git, "--all", &repository->log) == 0);
    struct git_table named = {0};
    for (size_t i = 0; i < repository->log.count; i++)
        git_table_add(&named, repository->log.items[i].name, "", "");
    git_table_sort(&named);
    struct git_output *output =
        GIT(git, "rev-list", "--no-walk", "--ignore-missing", "--reflog", "--stdin");
    check(output);
    struct strings ids = git_output_split(output, '\n');
    for (size_t i = 0; i < ids.count; i++) {
        if (git_is_id(ids.items[i]) && !git_table_find(&named, ids.items[i]))
            git_table_add(&repository->log, ids.items[i], "where a reflog began", "");
    }
}

static void export_repository(struct git_state *state, const struct git_repository *base)
{
    if (!has_head(base->directory))
        return;
    struct git_repository *repository = git_state_add(state, base->directory);
    add_checkouts(repository, base);
    const struct git git = git_in(common, repository, NULL);
    check(git_describe(common, repository) == 0);
    read_reflogs(&git, repository);
    name_new_work_trees(repository);
    pack(&git, repository, base, state->count - 1);
}

int main(int count, char **arguments)
{
    check(count == 3 || error_set("only interpose starts this program") == 0);
    git_use_inside(arguments[1]);
    common = arguments[2];
    size_t length;
    const char *bytes = file_load(AT_FDCWD, EXPORT_DIRECTORY "/" EXPORT_BASE, 0, GIB, &length);
    struct git_state base;
    check(bytes && git_state_decode(&base, bytes, length) == 0);
    if (!base.count)
        git_repository_add(git_state_add(&base, ""), "")->is_inside = true;
    struct git_state state = {0};
    for (size_t i = 0; i < base.count; i++)
        export_repository(&state, &base.repositories[i]);
    bytes = git_state_encode(&state, &length);
    write_out(EXPORT_STATE, bytes, length);
    return 0;
}
