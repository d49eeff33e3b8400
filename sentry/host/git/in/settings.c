/* See settings.h. The file "watched" lists what they were made from: files, and directories. */
#include "settings.h"

#include "copy.h"
#include "sentry/host/git/describe.h"
#include "sentry/host/git/layout.h"
#include "sentry/host/review/files/paths.h"

#include <fcntl.h>
#include <string.h>

#define WATCHED_HEADER "interpose git watched 1"
#define IGNORE_BYTES_MAX (16 * MIB)

struct making {
    const struct git_place *place;
    const struct masks *masks;
    const char *directory;
    const char *ignored; /* the text of the user's own list */
    struct strings lines;
    struct strings watched;
};

static void watch(struct making *making, const char *path)
{
    const char *real = path_real(path);
    strings_add(&making->watched, path);
    if (real && !text_equal(real, path))
        strings_add(&making->watched, real);
}

static int add_identity(struct making *making)
{
    const struct workspace *workspace = making->place->workspace;
    const struct git git = {.directory = workspace_git_directory(workspace->path)};
    struct git_output *output = GIT(&git, "config", "--list", "-z", "--show-origin");
    if (!output)
        return -1;
    struct strings fields = git_output_split(output, '\0');
    for (size_t i = 0; i + 1 < fields.count; i += 2) {
        const char *file = text_after(fields.items[i], "file:");
        const char *end = strchrnul(fields.items[i + 1], '\n');
        const char *key = text_copy(fields.items[i + 1], end - fields.items[i + 1]);
        if (!file)
            continue;
        if (i == 0 || !text_equal(fields.items[i - 2], fields.items[i]))
            watch(making, file);
        if (*end && name_matches_any(key, "include.path includeif.*.path") && path_home())
            watch(making, path_absolute(end + 1, path_parent(file)));
        /* The guest reads these itself, and may take a key out of them. */
        if (!path_is_within(file, making->place->common))
            strings_add(&making->lines, view_git_carry(key, *end ? end + 1 : "true"));
    }
    return 0;
}

static const char *escape_pattern(const char *path)
{
    char *escaped = allocate(strlen(path) + 1, 2);
    for (char *end = escaped; *path; path++) {
        if (strchr("*?[\\ ", *path))
            *end++ = '\\';
        *end++ = *path == '\n' ? '?' : *path;
    }
    return escaped;
}

static void watch_directories(struct making *making, const char *work_tree, const char *path,
                              const char *previous)
{
    size_t shared = 0;
    while (path[shared] && path[shared] == previous[shared])
        shared++;
    for (const char *slash = path + shared; (slash = strchr(slash, '/')); slash++)
        strings_add(&making->watched, path_join(work_tree, text_copy(path, slash - path)));
}

static int add_ignore_list(struct making *making, const struct git_repository *repository,
                           const struct git_checkout *checkout)
{
    const struct git git = git_in(making->place->common, repository, checkout);
    struct git_output *output =
        GIT(&git, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard");
    if (!output)
        return -1;
    struct strings lines = git_output_split(output, '\0');
    struct strings patterns = {0};
    strings_add(&making->watched, checkout->work_tree);
    for (size_t i = 0; i < lines.count; i++) {
        const char *name = lines.items[i] + 2;
        bool may_be_new = *lines.items[i] == '?' || masks_may_be_secret(name);
        watch_directories(making, checkout->work_tree, name, i ? lines.items[i - 1] + 2 : "");
        if (may_be_new && masks_may_hide(making->masks, name) &&
            masks_hide(making->masks, path_join(checkout->work_tree, name)))
            strings_add(&patterns, text_format("/%s\n", escape_pattern(name)));
    }
    if (!patterns.count)
        return 0;
    const char *name = text_format("%016lx", text_hash(checkout->directory));
    const char *inside = text_format("%s/interpose/%s", making->place->common, name);
    strings_add(&making->lines, view_git_setting(text_format("includeIf.gitdir:%s.path",
                                                             escape_pattern(git.directory)),
                                                 text_format("%s.config", inside)));
    if (write_text(text_format("%s/%s.config", making->directory, name),
                   view_git_setting("core.excludesFile", inside)) < 0)
        return -1;
    return write_text(path_join(making->directory, name),
                      text_format("%s\n%s", making->ignored, strings_join(&patterns, "")));
}

static int make(struct making *making)
{
    struct git_state host = git_survey(making->place);
    if (tree_remove(AT_FDCWD, making->directory) < 0)
        return -1;
    if (!host.count)
        return 0;
    if (add_identity(making) < 0)
        return -1;
    for (size_t i = 0; i < host.count; i++) {
        const struct git_repository *repository = &host.repositories[i];
        for (size_t j = 0; j < repository->checkout_count; j++) {
            if (repository->checkouts[j].is_inside &&
                add_ignore_list(making, repository, &repository->checkouts[j]) < 0)
                return -1;
        }
    }
    return write_text(path_join(making->directory, "config"), strings_join(&making->lines, ""));
}

static const char *stamp_of(const struct strings *watched, const char *ignored)
{
    struct stamp stamp = {0};
    stamp_add_text(&stamp, ignored);
    struct strings files = view_git_files();
    strings_extend(&files, watched);
    for (size_t i = 0; i < files.count; i++)
        stamp_add_file(&stamp, files.items[i]);
    return stamp_text(&stamp);
}

const char *mirror_update_settings(const struct mirror *mirror, const struct git_place *place,
                                   const struct masks *masks, const char *ignore_file)
{
    const char *real = ignore_file ? path_real(ignore_file) : NULL;
    const char *ignored = real && !masks_hide(masks, real)
                              ? file_load(AT_FDCWD, real, 0, IGNORE_BYTES_MAX, NULL)
                              : NULL;
    struct making making = {place, masks, path_join(mirror->path, "interpose"),
                            .ignored = ignored ? ignored : ""};
    const char *list = path_join(mirror->path, "watched");
    const char *stored = path_join(mirror->path, "watched-stamp");
    if (list_file_load(list, WATCHED_HEADER, &making.watched) == 0) {
        const char *stamp = stamp_of(&making.watched, making.ignored);
        if (stamp_is_stored(stored, stamp))
            return stamp;
    }
    making.watched = (struct strings){0};
    strings_add(&making.watched, path_join(place->common, "config"));
    if (tree_remove(AT_FDCWD, list) < 0 || make(&making) < 0)
        return NULL;
    const char *stamp = stamp_of(&making.watched, making.ignored);
    return file_replace(stored, stamp) < 0 ||
                   list_file_write(list, WATCHED_HEADER, &making.watched) < 0
               ? NULL
               : stamp;
}
