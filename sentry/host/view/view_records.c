/* A view as launch records. */
#include "sentry/host/git/overlay/place.h"
#include "view.h"
#include "wire/git_export.h"

struct description {
    struct launch_builder *builder;
    size_t sources;
    const char *layers;
    const char *home_layers;
    const struct git_place *git;
    bool shows_workspace;
};

static const char *add_source(struct description *description, const char *path, bool writable)
{
    LAUNCH_ADD(description->builder, "source", path, writable ? "rw" : "ro");
    return text_format("%zu", description->sources++);
}

static void add_host(struct description *description, const char *target, const char *path,
                     bool writable)
{
    const char *source = add_source(description, path, writable);
    LAUNCH_ADD(description->builder, "mount", target, "host", source);
}

static void add_overlay(struct description *description, const struct mount *mount)
{
    const struct git_place *git = description->git;
    bool is_git = text_equal(mount->text, STORE_LAYER_GIT);
    bool holds_git = git && is_git == !*git->within;
    if (!description->shows_workspace && !holds_git)
        return;
    const char *lower = is_git                         ? git->base
                        : description->shows_workspace ? mount->target
                                                       : git->lower;
    const char *source = add_source(description, lower, false);
    LAUNCH_ADD(description->builder, "mount", mount->target, "overlay", source, description->layers,
               mount->text);
}

static void add_mount(struct description *description, const struct mount *mount)
{
    struct launch_builder *builder = description->builder;
    const char *target = mount->target;
    switch (mount->kind) {
    case MOUNT_READ_ONLY:
    case MOUNT_WRITE_THROUGH:
        add_host(description, target, target, mount->kind == MOUNT_WRITE_THROUGH);
        break;
    case MOUNT_OVERLAY:
        add_overlay(description, mount);
        break;
    case MOUNT_PRIVATE:
        if (description->shows_workspace)
            LAUNCH_ADD(builder, "mount", target, "overlay", "-",
                       text_equal(mount->text, STORE_LAYER_HOME) ? description->home_layers
                                                                 : description->layers,
                       mount->text);
        break;
    case MOUNT_TMPFS:
        LAUNCH_ADD(builder, "mount", target, "tmpfs", mount->text);
        break;
    case MOUNT_KERNEL:
        LAUNCH_ADD(builder, "mount", target, mount->text);
        break;
    case MOUNT_FILE:
        LAUNCH_ADD(builder, "mount", target, "file", "644", mount->text);
        break;
    case MOUNT_SYMLINK:
        LAUNCH_ADD(builder, "mount", target, "symlink", mount->text);
        break;
    }
}

/* The base is made when the guest first looks for it, so a run that does not pays nothing. */
static void add_git(struct description *description)
{
    const struct git_place *git = description->git;
    if (directory_create(*git->within ? git->lower : git->base) < 0)
        fail("%s", error_message());
    LAUNCH_ADD(description->builder, "follow", git->common);
    if (*git->within) {
        const char *source = add_source(description, git->lower, false);
        LAUNCH_ADD(description->builder, "redirect", git->common, source);
    }
    const char *large = path_join(git->common, "lfs/objects");
    const char *real = path_is_directory(large) ? path_real(large) : NULL;
    if (real && text_equal(real, large)) {
        const char *source = add_source(description, path_parent(large), false);
        LAUNCH_ADD(description->builder, "redirect", large, source);
    }
}

void view_describe(const struct view *view, const struct store *store,
                   const struct store *home_store, struct launch_builder *builder)
{
    struct description description = {builder, .git = git_place_find(view->workspace, store),
                                      .shows_workspace = true};
    description.layers = add_source(&description, store->layers, true);
    description.home_layers = home_store == store
                                  ? description.layers
                                  : add_source(&description, home_store->layers, true);
    const struct mount *mount = description.git ? view_find(view, description.git->common) : NULL;
    if (mount && mount->kind == MOUNT_OVERLAY)
        add_git(&description);
    for (size_t i = 0; i < view->count; i++)
        add_mount(&description, &view->mounts[i]);
}

void view_describe_repository(const struct view *view, const struct store *store,
                              const char *helper, const char *output,
                              struct launch_builder *builder)
{
    struct description description = {builder, .git = git_place_find(view->workspace, store)};
    description.layers = add_source(&description, store->layers, false);
    for (size_t i = 0; i < view->count; i++)
        add_mount(&description, &view->mounts[i]);
    add_host(&description, EXPORT_PROGRAM, helper, false);
    add_host(&description, EXPORT_DIRECTORY, output, true);
}
