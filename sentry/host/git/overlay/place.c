/*
 * See place.h. The git directory may have come with a hostile workspace, so no symlink in it is
 * followed, and a work tree counts only if it is in the workspace and points back.
 */
#include "place.h"

#include "sentry/host/git/describe.h"
#include "sentry/host/git/layout.h"
#include "sentry/host/review/files/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define STATE_BYTES_MAX GIB
#define MODULE_DEPTH_MAX 32

const struct git_place *git_place_find(const struct workspace *workspace, const struct store *store)
{
    const char *common = workspace_git_mount(workspace);
    if (!common)
        return NULL;
    workspace = memcpy(allocate(1, sizeof(*workspace)), workspace, sizeof(*workspace));
    store = memcpy(allocate(1, sizeof(*store)), store, sizeof(*store));
    struct git_place *place = allocate(1, sizeof(*place));
    bool outside = workspace->git_is_outside;
    *place = (struct git_place){
        workspace,
        store,
        common,
        .layer = path_join(store->layers, outside ? STORE_LAYER_GIT : STORE_LAYER_WORKSPACE),
        .within = outside ? "" : path_name(common),
        .home = path_join(store->path, "git")};
    place->lower = path_join(place->home, "base");
    place->base = path_join(place->lower, path_name(common));
    place->state = path_join(place->home, "state");
    return place;
}

int git_lock_directory(const char *directory)
{
    if (directory_create(directory) < 0)
        return -1;
    int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX) == 0)
        return lock;
    error_set_errno("lock", directory);
    close_if_open(&lock);
    return -1;
}

int git_state_load(const char *path, struct git_state *state)
{
    size_t length;
    const char *bytes = file_load(AT_FDCWD, path, O_NOFOLLOW, STATE_BYTES_MAX, &length);
    if (!bytes)
        return -1;
    errno = EBADMSG;
    return git_state_decode(state, bytes, length);
}

int git_state_store(const char *path, const struct git_state *state)
{
    size_t length;
    const char *bytes = git_state_encode(state, &length);
    return file_store(AT_FDCWD, path, bytes, length) < 0 ? error_set_errno("write", path) : 0;
}

static mode_t type_of(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

static bool is_git_directory(const char *path)
{
    return S_ISDIR(type_of(path)) && S_ISREG(type_of(path_join(path, "HEAD")));
}

static void add_checkout(const struct git_place *place, struct git_repository *repository,
                         const char *directory)
{
    const struct workspace *workspace = place->workspace;
    const char *path = git_path(place->common, directory);
    const char *own = workspace_git_directory(workspace->path);
    const char *work_tree = own && text_equal(path, own) ? workspace->path : workspace_of_git(path);
    const char *back = work_tree ? workspace_git_directory(work_tree) : NULL;
    struct git_checkout *checkout = git_repository_add(repository, directory);
    checkout->work_tree = work_tree ? work_tree : "";
    checkout->is_inside =
        back && text_equal(back, path) && path_is_within(work_tree, workspace->path);
}

static void add_repository(const struct git_place *place, struct git_state *state,
                           const char *directory, int depth);

static void add_modules(const struct git_place *place, struct git_state *state,
                        const char *directory, int depth)
{
    const char *path = path_join(place->common, directory);
    if (depth > MODULE_DEPTH_MAX || !S_ISDIR(type_of(path)))
        return;
    if (is_git_directory(path)) {
        add_repository(place, state, directory, depth);
        return;
    }
    struct strings names = directory_names(path);
    for (size_t i = 0; i < names.count; i++)
        add_modules(place, state, path_join(directory, names.items[i]), depth + 1);
}

static bool is_partial(const char *directory)
{
    struct strings names = directory_names(path_join(directory, "objects/pack"));
    for (size_t i = 0; i < names.count; i++) {
        if (text_ends_with(names.items[i], ".promisor"))
            return true;
    }
    return false;
}

static void add_repository(const struct git_place *place, struct git_state *state,
                           const char *directory, int depth)
{
    const char *path = git_path(place->common, directory);
    struct git_repository *repository = git_state_add(state, directory);
    repository->is_partial = is_partial(path);
    add_checkout(place, repository, directory);
    struct strings names = directory_names(path_join(path, "worktrees"));
    for (size_t i = 0; i < names.count; i++) {
        const char *within = path_join("worktrees", names.items[i]);
        const char *common = workspace_git_common(path_join(path, within));
        if (is_git_directory(path_join(path, within)) && common && text_equal(common, path))
            add_checkout(place, repository, git_path(directory, within));
    }
    const struct git_repository found = *repository; /* which the next ones move */
    for (size_t i = 0; i < found.checkout_count; i++) {
        if (found.checkouts[i].is_inside)
            add_modules(place, state, git_path(found.checkouts[i].directory, "modules"), depth + 1);
    }
}

struct git_state git_survey(const struct git_place *place)
{
    struct git_state state = {0};
    if (is_git_directory(place->common))
        add_repository(place, &state, "", 0);
    return state;
}

static int refuse_symlinks(struct tree *tree, const char *directory, const char *top)
{
    struct tree_listing listing = {0};
    if (tree_list(tree, directory, &listing) < 0)
        return error_set_errno("list", git_path(top, directory));
    for (size_t i = 0; i < listing.count; i++) {
        const char *path = path_child(directory, listing.items[i].name);
        bool matters = *directory || name_matches_any(path, "refs reftable logs objects index "
                                                            "packed-refs shallow worktrees");
        if (matters && S_ISLNK(listing.items[i].type))
            return error_set("%s is a symlink, which could lead to another repository; work in a "
                             "clone, or in a git worktree",
                             path_join(top, path));
        if (S_ISDIR(listing.items[i].type) && name_matches_any(path, "refs refs/* reftable") &&
            refuse_symlinks(tree, path, top) < 0)
            return -1;
    }
    return 0;
}

/* Or a workspace could have another of the user's repositories copied into its sandbox. */
static int check_is_whole(const char *path, bool is_repository)
{
    if (is_repository && type_of(path_join(path, "commondir")))
        return error_set("%s has a file commondir, which leads to another repository", path);
    CLEANUP(tree_close) struct tree tree;
    tree_start(&tree, open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
    return refuse_symlinks(&tree, "", path);
}

int git_describe_host(const struct git_place *place, struct git_state *state)
{
    for (size_t i = 0; i < state->count; i++) {
        struct git_repository *repository = &state->repositories[i];
        for (size_t j = 0; j < repository->checkout_count; j++) {
            if (check_is_whole(git_path(place->common, repository->checkouts[j].directory), !j) < 0)
                return -1;
        }
        if (git_describe(place->common, repository) < 0)
            return -1;
    }
    return 0;
}
