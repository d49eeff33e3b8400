/*
 * What is mounted where. A host path is shown at its own real path or not at all, and the state
 * directory never is: it holds other sandboxes' work and the record of what the user trusts.
 */
#include "view.h"

#include "sentry/host/policy/profile.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYMLINKS_MAX 40

struct mount *view_add(struct view *view, const char *target, enum mount_kind kind,
                       const char *text, const char *reason)
{
    size_t slot = 0;
    while (slot < view->count && !text_equal(view->mounts[slot].target, target))
        slot++;
    if (slot == view->count)
        view->mounts = grow(view->mounts, view->count++, sizeof(*view->mounts));
    view->mounts[slot] =
        (struct mount){target, kind, text, reason, kind == MOUNT_OVERLAY ? ROLE_DATA : ROLE_SYSTEM};
    return &view->mounts[slot];
}

const struct mount *view_find(const struct view *view, const char *path)
{
    const struct mount *best = NULL;
    for (size_t i = 0; i < view->count; i++) {
        const struct mount *mount = &view->mounts[i];
        if (path_is_within(path, mount->target) &&
            (!best || strlen(mount->target) > strlen(best->target)))
            best = mount;
    }
    return best;
}

bool mount_comes_from_host(const struct mount *mount)
{
    return mount->kind == MOUNT_READ_ONLY || mount->kind == MOUNT_WRITE_THROUGH ||
           mount->kind == MOUNT_OVERLAY;
}

bool view_shows(const struct view *view, const char *path)
{
    const struct mount *mount = view_find(view, path);
    return mount && mount_comes_from_host(mount);
}

/* A path without symlinks, and the symlinks that were met on the way to it. */
struct route {
    const char *real;
    struct strings links;
    struct strings texts;
    bool through_workspace; /* one of the links lies in the workspace */
    struct stat status;
};

/* Returns false with errno set. */
static bool follow(const struct view *view, struct route *route, const char *path)
{
    if (path[0] == '/')
        route->real = "/";
    struct strings names = strings_split(path, '/');
    for (size_t i = 0; i < names.count; i++) {
        if (text_equal(names.items[i], "."))
            continue;
        const char *next = text_equal(names.items[i], "..")
                               ? path_parent(route->real)
                               : path_join(route->real, names.items[i]);
        char text[PATH_MAX];
        ssize_t length = readlink(next, text, sizeof(text));
        if (length < 0 && errno != EINVAL)
            return false;
        if (length < 0) {
            route->real = next;
            continue;
        }
        errno = ELOOP;
        route->through_workspace |= path_is_within(next, view->workspace->path);
        strings_add(&route->links, next);
        strings_add(&route->texts, text_copy(text, length));
        if (route->links.count > SYMLINKS_MAX || !follow(view, route, text_copy(text, length)))
            return false;
    }
    return lstat(route->real, &route->status) == 0;
}

static void add_links(struct view *view, const struct route *route, const char *reason)
{
    for (size_t i = 0; i < route->links.count; i++) {
        if (!view_shows(view, route->links.items[i]))
            view_add(view, route->links.items[i], MOUNT_SYMLINK, route->texts.items[i], reason);
    }
}

/* Why this place can never be shown, or NULL. */
static const char *obstacle(const struct route *route)
{
    if (!S_ISDIR(route->status.st_mode) && !S_ISREG(route->status.st_mode))
        return "only files and directories can be shown, not sockets, devices or FIFOs";
    if (text_equal(route->real, "/"))
        return "name the directories that the command needs, not the whole machine";
    if (path_is_within(route->real, "/proc") || path_is_within(route->real, "/sys") ||
        text_equal(route->real, "/dev"))
        return "the sandbox has its own /dev, /proc and /sys";
    if (path_is_within(route->real, state_directory()))
        return "interpose keeps its own state there";
    return NULL;
}

void view_show(struct view *view, const char *path, const char *reason)
{
    struct route route = {.real = "/"};
    if (!follow(view, &route, path) || route.through_workspace || obstacle(&route) ||
        path_is_within(view->home, route.real))
        return;
    add_links(view, &route, reason);
    if (!view_shows(view, route.real))
        view_add(view, route.real, MOUNT_READ_ONLY, NULL, reason)->role = ROLE_TOOLCHAIN;
}

static void add_named(struct view *view, const struct settings *settings, enum option_id option,
                      enum mount_kind kind)
{
    SETTINGS_FOR_EACH(setting, settings, option) {
        const char *label = setting_label(option, setting);
        struct route route = {.real = "/"};
        if (!follow(view, &route, setting->text))
            fail("%s: %m", label);
        if (obstacle(&route))
            fail("%s: %s", label, obstacle(&route));
        if (route.through_workspace && !path_is_within(route.real, view->workspace->path))
            fail("%s: a symlink in the workspace leads out to %s; name that if you mean it", label,
                 route.real);
        add_links(view, &route, label);
        view_add(view, route.real, kind, NULL, label)->role = ROLE_DATA;
    }
}

static void add_system(struct view *view)
{
    static const char *const directories[] = {"/usr",   "/bin",   "/sbin",   "/lib",
                                              "/lib32", "/lib64", "/libx32", "/nix/store"};
    for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
        view_show(view, directories[i], "the system's programs and libraries");
    for (size_t i = 0; i < view->count; i++)
        view->mounts[i].role = ROLE_SYSTEM;
    view_add(view, "/dev", MOUNT_KERNEL, "dev", "the sandbox's own devices");
    view_add(view, "/proc", MOUNT_KERNEL, "proc", "the sandbox's own /proc");
    view_add(view, "/sys", MOUNT_KERNEL, "sys", "the sandbox's own /sys");
    static const char *const scratch[] = {"/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < ARRAY_SIZE(scratch); i++)
        view_add(view, scratch[i], MOUNT_TMPFS, "1777", "the sandbox's own scratch space");
    view_add(view, "/run", MOUNT_TMPFS, "755", "the sandbox's own /run");
    view_add(view, "/var/run", MOUNT_SYMLINK, "../run", "the sandbox's own /run");
}

/* Accounts such as nobody and daemon have a home that is missing or is a system directory. */
static const char *choose_home(void)
{
    const char *home = path_home();
    if (!home || text_equal(home, "/") || path_is_within(home, "/usr") ||
        path_is_within(home, "/dev") || text_equal(home, "/bin"))
        return "/home/user";
    return home;
}

static void add_workspace_and_home(struct view *view)
{
    const struct workspace *workspace = view->workspace;
    view_add(view, view->home, MOUNT_PRIVATE, STORE_LAYER_HOME, "the sandbox's private home");
    /* Or the files of git worktree add ../NAME would be gone at exit. */
    const char *parent = path_parent(workspace->path);
    const struct mount *around = view_find(view, parent);
    if (workspace->git_common && around && around->kind == MOUNT_TMPFS &&
        !text_equal(around->target, parent))
        view_add(view, parent, MOUNT_PRIVATE, STORE_LAYER_PARENT,
                 "the sandbox's own, for worktrees beside the workspace");
    view_add(view, workspace->path, MOUNT_OVERLAY, STORE_LAYER_WORKSPACE, "the workspace");
    if (workspace->git_is_outside)
        view_add(view, workspace->git_common, MOUNT_OVERLAY, STORE_LAYER_GIT,
                 "the workspace's git directory");
    /* Scripts that were installed under another spelling of the home directory still name it. */
    const char *spelling = getenv("HOME");
    struct route route = {.real = "/"};
    if (spelling && spelling[0] == '/' && !text_equal(spelling, view->home) &&
        follow(view, &route, spelling))
        add_links(view, &route, "a link to the home directory");
}

static int compare_mounts(const void *one, const void *other)
{
    return strcmp(((const struct mount *)one)->target, ((const struct mount *)other)->target);
}

/* A read-only mount or a link that the user's own, wider mount now provides adds nothing. */
static bool is_redundant(const struct view *kept, const struct mount *mount)
{
    const struct mount *parent = view_find(kept, mount->target);
    if (!parent)
        return false;
    if (parent->kind == MOUNT_SYMLINK || parent->kind == MOUNT_FILE)
        return true;
    return (mount->kind == MOUNT_READ_ONLY && parent->kind == MOUNT_READ_ONLY &&
            mount->role != ROLE_DATA) ||
           (mount->kind == MOUNT_SYMLINK && mount_comes_from_host(parent));
}

static void put_in_order(struct view *view)
{
    qsort(view->mounts, view->count, sizeof(*view->mounts), compare_mounts);
    size_t total = view->count;
    view->count = 0;
    for (size_t i = 0; i < total; i++) {
        if (!is_redundant(view, &view->mounts[i]))
            view->mounts[view->count++] = view->mounts[i];
    }
}

struct view view_build(const struct settings *settings, const struct workspace *workspace)
{
    struct view view = {.workspace = workspace, .home = choose_home()};
    add_system(&view);
    view_add_etc(&view);
    add_workspace_and_home(&view);
    view_add_git_identity(&view, settings);
    view_add_toolchains(&view, settings);
    const struct profile *profile = profile_find(settings);
    if (profile)
        view_add(&view, profile->file, MOUNT_FILE, profile->content, "the profile's settings");
    /* Where both name one path, the narrower right wins. */
    add_named(&view, settings, OPTION_RW, MOUNT_WRITE_THROUGH);
    add_named(&view, settings, OPTION_RO, MOUNT_READ_ONLY);
    if (view_shows(&view, state_directory()))
        view_add(&view, state_directory(), MOUNT_TMPFS, "755", "interpose's own state is hidden");
    put_in_order(&view);
    return view;
}
