/* See moved.h. */
#include "moved.h"

#include "sentry/host/review/files/entry.h"
#include "sentry/host/view/masks.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define SUGGESTIONS_MAX 3

static const char *links_directory(void)
{
    return path_join(state_directory(), "workspaces");
}

/* NULL without a birth time, since another directory may be given the same number. */
static const char *link_of(const char *workspace)
{
    struct statx status;
    if (statx(AT_FDCWD, workspace, 0, STATX_INO | STATX_BTIME, &status) < 0 ||
        !(status.stx_mask & STATX_BTIME))
        return NULL;
    return text_format("%s/%llx-%llx-%x", links_directory(), status.stx_ino,
                       status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

static const char *remembered_path(const char *link)
{
    char path[PATH_MAX];
    ssize_t length = link ? readlink(link, path, sizeof path) : -1;
    return length > 0 ? text_copy(path, length) : NULL;
}

/* Without the link there is still the message, so failure is no error. */
void moved_remember(const char *workspace)
{
    const char *link = link_of(workspace);
    const char *known = remembered_path(link);
    if (!link || (known && text_equal(known, workspace)))
        return;
    mkdir(path_parent(link), S_IRWXU);
    unlink(link);
    int failed UNUSED = symlink(workspace, link);
}

/* A symlink that the user left at the old path is no workspace of its own. */
static bool is_gone(const char *workspace)
{
    const char *real = path_real(workspace);
    return real ? !text_equal(real, workspace) : errno == ENOENT || errno == ENOTDIR;
}

static bool was_at(const char *workspace, const char *earlier)
{
    const char *known = remembered_path(link_of(workspace));
    return known && text_equal(known, earlier);
}

/* Another directory may have the old name by now, such as a fresh clone. */
static bool has_left(const char *workspace, const char *earlier)
{
    return is_gone(earlier) || (was_at(workspace, earlier) && !was_at(earlier, earlier));
}

void moved_follow(const char *workspace)
{
    const char *earlier = workspace ? remembered_path(link_of(workspace)) : NULL;
    if (earlier && has_left(workspace, earlier) && store_has_record(earlier) &&
        !store_has_record(workspace))
        moved_adopt(workspace, earlier);
}

void moved_adopt(const char *workspace, const char *earlier)
{
    if (!store_has_record(earlier))
        fail("%s has no overlays; interpose list shows them all", earlier);
    if (!has_left(workspace, earlier))
        fail("%s is still there, so its overlays stay with it", earlier);
    const char *from = store_directory_of(earlier);
    const char *to = store_directory_of(workspace);
    struct strings names = directory_names(from);
    for (size_t i = 0; i < names.count; i++) {
        if (names.items[i][0] != '.' && path_is_directory(path_join(to, names.items[i])))
            fail("%s has an overlay named %s of its own; apply and discard that one first",
                 workspace, names.items[i]);
    }
    if (directory_create(to) < 0)
        fail("%s", error_message());
    /* The records go last, so that the next command goes on after a kill. */
    masks_follow_workspace(earlier, workspace);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!text_equal(name, STORE_RECORD) &&
            entry_move((struct entry){AT_FDCWD, path_join(from, name)},
                       (struct entry){AT_FDCWD, path_join(to, name)}) < 0 &&
            errno != EEXIST)
            fail("cannot move %s to %s: %m", path_join(from, name), to);
    }
    store_write_record(workspace);
    moved_remember(workspace);
    if (tree_remove(AT_FDCWD, from) < 0)
        notice("%s", error_message());
    notice("this workspace was at %s; its overlays have followed it", earlier);
}

void moved_forget_others(void)
{
    struct strings names = directory_names(links_directory());
    for (size_t i = 0; i < names.count; i++) {
        const char *link = path_join(links_directory(), names.items[i]);
        const char *workspace = remembered_path(link);
        if (workspace && !store_has_record(workspace))
            unlink(link);
    }
}

void moved_suggest(void)
{
    struct store_list stores = store_list_all();
    struct strings gone = {0};
    for (const struct store *store = stores.items; store < stores.items + stores.count; store++) {
        if (gone.count < SUGGESTIONS_MAX && store_exists(store) && is_gone(store->workspace) &&
            !strings_contain(&gone, store->workspace))
            strings_add(&gone, store->workspace);
    }
    for (size_t i = 0; i < gone.count; i++)
        notice("%s is gone and has an overlay; if it was moved, run this in its new place: "
               "interpose diff --stat --moved-from %s",
               gone.items[i], text_quote(gone.items[i]));
}
