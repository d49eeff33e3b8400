/*
 * The life of an overlay's directory. Whoever creates, writes or drops one holds its lock. The hash
 * in a workspace's directory name only spreads names out: ".workspace" says whose it is.
 */
#include "store.h"

#include "moved.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORD_HEADER "interpose overlays 1\n"
#define TEMPORARY_PREFIX ".temporary-"
#define NAME_LENGTH_MAX 64

const char *state_directory(void)
{
    static const char *directory;
    if (directory)
        return directory;
    const char *base = path_base_directory("XDG_STATE_HOME", ".local/state");
    if (!base)
        fail("nowhere to keep overlays: set HOME or XDG_STATE_HOME");
    const char *path = path_join(base, "interpose");
    struct stat status;
    if (directory_create(path) < 0 || stat(path, &status) < 0 || !(directory = path_real(path)))
        fail("cannot create %s: %m; set XDG_STATE_HOME to a directory of yours", path);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        fail("%s is not a directory of yours; set XDG_STATE_HOME to one", path);
    if ((status.st_mode & (S_IRWXG | S_IRWXO)) && chmod(path, S_IRWXU) < 0)
        fail("cannot make %s private: %m", path);
    return directory;
}

static bool is_name_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '-' || letter == '_' || letter == '.';
}

const char *store_directory_of(const char *workspace)
{
    char *label = text_format("%.24s", path_name(workspace));
    for (char *at = label; *at; at++) {
        if (!is_name_letter(*at))
            *at = '_';
    }
    return text_format("%s/overlays/%s-%016lx", state_directory(), label, text_hash(workspace));
}

/* The workspace that the directory belongs to, or NULL if it has no record. */
static const char *read_record(const char *directory)
{
    const char *path = path_join(directory, STORE_RECORD);
    const char *text = file_load(AT_FDCWD, path, O_NOFOLLOW, 2UL * PATH_MAX, NULL);
    /* A crash of the machine can leave a new file empty. */
    if (text ? !*text : errno == ENOENT || errno == ENOTDIR)
        return NULL;
    if (!text)
        fail("cannot read %s: %m", path);
    const char *workspace = text_after(text, RECORD_HEADER);
    if (!workspace)
        fail("%s is damaged, or from a newer interpose; upgrade, or move %s away", path, directory);
    return workspace;
}

bool store_has_record(const char *workspace)
{
    const char *owner = read_record(store_directory_of(workspace));
    return owner && text_equal(owner, workspace);
}

void store_write_record(const char *workspace)
{
    const char *path = path_join(store_directory_of(workspace), STORE_RECORD);
    if (file_replace(path, text_format(RECORD_HEADER "%s", workspace)) < 0)
        fail("%s", error_message());
}

static struct store describe(const char *directory, const char *workspace, const char *name)
{
    const char *path = path_join(directory, name);
    return (struct store){workspace, name, path, path_join(path, "layers"), -1};
}

static struct store locate(const struct workspace *workspace, const char *name)
{
    if (path_is_within(workspace->path, state_directory()) ||
        path_is_within(state_directory(), workspace->path))
        fail("the workspace %s overlaps %s, where overlays are kept; set XDG_STATE_HOME to a "
             "directory outside it",
             workspace->path, state_directory());
    const char *directory = store_directory_of(workspace->path);
    const char *owner = read_record(directory);
    if (owner && !text_equal(owner, workspace->path))
        fail("%s holds the overlays of %s; move it away", directory, owner);
    if (!owner)
        moved_follow(workspace->path);
    return describe(directory, workspace->path, name);
}

struct store store_find(const struct workspace *workspace, const struct settings *settings)
{
    const char *name = settings_text(settings, OPTION_NAME, "default");
    size_t length = 0;
    while (is_name_letter(name[length]))
        length++;
    if (name[length] || length > NAME_LENGTH_MAX || name[0] == '.' || name[0] == '-')
        fail("--name %s: use up to %d letters, digits, '.', '_' and '-', and start with neither "
             "'.' nor '-'",
             text_quote(name), NAME_LENGTH_MAX);
    const char *earlier = settings_text(settings, OPTION_MOVED_FROM, NULL);
    if (earlier)
        moved_adopt(workspace->path, earlier);
    return locate(workspace, name);
}

struct store store_find_profile_home(const struct store *store, const char *profile)
{
    const char *name = text_format(".home-%s-%s", profile, store->name);
    return describe(path_parent(store->path), store->workspace, name);
}

struct store_list store_list_named(const char *prefix)
{
    struct store_list list = {0};
    const char *top = path_join(state_directory(), "overlays");
    struct strings directories = directory_names(top);
    for (size_t i = 0; i < directories.count; i++) {
        const char *directory = path_join(top, directories.items[i]);
        const char *workspace = read_record(directory);
        struct strings names = directory_names(directory);
        for (size_t j = 0; workspace && j < names.count; j++) {
            const char *name = text_after(names.items[j], prefix);
            if (!name || *name == '.')
                continue;
            list.items = grow(list.items, list.count, sizeof(*list.items));
            list.items[list.count++] = describe(directory, workspace, name);
        }
    }
    return list;
}

struct store_list store_list_all(void)
{
    return store_list_named("");
}

bool store_exists(const struct store *store)
{
    return path_is_directory(store->layers);
}

static int open_lock(const struct store *store, int flags)
{
    return open(path_join(store->path, "lock"), O_RDWR | O_CLOEXEC | O_NOFOLLOW | flags, 0600);
}

bool store_is_in_use(const struct store *store)
{
    int descriptor = open_lock(store, 0);
    if (descriptor < 0)
        return false;
    struct flock lock = {.l_type = F_WRLCK};
    bool in_use = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(descriptor);
    return in_use;
}

struct timespec store_last_run(const struct store *store)
{
    struct stat status = {0};
    stat(path_join(store->path, "lock"), &status);
    return status.st_mtim;
}

void store_mark_run(const struct store *store)
{
    futimens(store->lock, NULL);
    moved_remember(store->workspace);
}

/* Returns 0, EAGAIN if another holds it, or ENOENT if the overlay was dropped meanwhile. */
static int try_lock(struct store *store)
{
    int descriptor = open_lock(store, O_CREAT);
    if (descriptor < 0)
        return errno;
    struct flock lock = {.l_type = F_WRLCK};
    struct stat held;
    struct stat named;
    int error = 0;
    if (fcntl(descriptor, F_OFD_SETLK, &lock) < 0 || fstat(descriptor, &held) < 0 ||
        stat(path_join(store->path, "lock"), &named) < 0)
        error = errno;
    else if (held.st_ino != named.st_ino)
        error = ENOENT;
    if (error)
        close(descriptor);
    else
        store->lock = descriptor;
    return error;
}

bool store_try_lock(struct store *store)
{
    return try_lock(store) == 0;
}

void store_unlock(struct store *store)
{
    close(store->lock);
    store->lock = -1;
}

void store_lock(struct store *store)
{
    int error = ENOENT;
    for (int attempt = 0; error == ENOENT && attempt < 8; attempt++)
        error = directory_create(store->path) < 0 ? errno : try_lock(store);
    if (error == EAGAIN)
        fail("the overlay %s of %s is in use; join that sandbox with interpose exec, or pick "
             "another overlay with --name",
             store->name, store->workspace);
    if (error)
        fail("cannot lock %s: %s", store->path, strerror(error));

    if (!read_record(path_parent(store->path)))
        store_write_record(store->workspace);
    if (directory_create(store->layers) < 0)
        fail("cannot create the overlay %s: %m", store->path);
}

static const char *temporary_name(void)
{
    uint64_t number;
    if (getrandom(&number, sizeof(number), 0) != sizeof(number))
        fail("cannot get random bytes: %m");
    return text_format(TEMPORARY_PREFIX "%016lx", number);
}

static void remove_locked(struct store *store, const char *path)
{
    if (tree_remove(AT_FDCWD, path) < 0 && errno != ENOENT)
        notice("cannot remove all of %s: %m", path);
    store_unlock(store);
}

void store_remove_abandoned(const char *directory)
{
    const char *top = directory ? directory : path_join(state_directory(), "overlays");
    struct strings names = directory_names(top);
    for (size_t i = 0; i < names.count; i++) {
        if (!directory) {
            store_remove_abandoned(path_join(top, names.items[i]));
            continue;
        }
        struct store store = describe(directory, "", names.items[i]);
        /* One without layers may be another run's, a moment before that locks it. */
        if (text_after(store.name, TEMPORARY_PREFIX) && store_exists(&store) &&
            try_lock(&store) == 0)
            remove_locked(&store, store.path);
    }
}

struct store store_create_temporary(const struct workspace *workspace)
{
    struct store store = locate(workspace, temporary_name());
    store_remove_abandoned(path_parent(store.path));
    store_lock(&store);
    return store;
}

void store_drop(struct store *store)
{
    const char *path = store->path;
    if (!text_after(store->name, TEMPORARY_PREFIX)) {
        path = path_join(path_parent(store->path), temporary_name());
        if (rename(store->path, path) < 0)
            fail("cannot drop %s: %m", store->path);
        store_remove_abandoned(path_parent(path));
    }
    remove_locked(store, path);
}
