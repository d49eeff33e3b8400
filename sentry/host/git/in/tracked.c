/* See tracked.h. git finds the repository, which may be a submodule or lie above the workspace. */
#include "tracked.h"

#include "sentry/host/git/process.h"
#include "sentry/host/view/masks.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

bool git_names_example(const char *path)
{
    return text_ends_with(path, ".example") || text_ends_with(path, ".sample") ||
           text_ends_with(path, ".template") || text_ends_with(path, ".dist");
}

static bool is_in_repository(const char *path)
{
    struct stat status;
    for (; !text_equal(path, "/"); path = path_parent(path)) {
        if (lstat(path_join(path_parent(path), ".git"), &status) == 0)
            return true;
    }
    return false;
}

static struct git git_beside(const char *path)
{
    struct git git = {.work_tree = path_parent(path)};
    return git_with_setting(&git, "safe.directory", "*");
}

bool git_holds(const char *path)
{
    struct stat status;
    if (strstr(path, "/.git/") || lstat(path, &status) < 0 || !is_in_repository(path))
        return false;
    struct git git = git_beside(path);
    const char *name = text_format("./%s", path_name(path));
    const struct git_output *entry =
        GIT(&git, "--literal-pathspecs", "ls-tree", "HEAD", "--", name);
    struct strings words = strings_split(entry ? entry->bytes : "", ' ');
    if (words.count < 3)
        return false;
    if (S_ISLNK(status.st_mode))
        return text_equal(words.items[0], "120000");
    const struct git_output *id = S_ISREG(status.st_mode) && git_disable_drivers(&git) == 0
                                      ? GIT(&git, "hash-object", "--", name)
                                      : NULL;
    return id && text_after(words.items[2], text_trim(id->bytes));
}

/* A password that is in the last commit is no more secret for an edit elsewhere in the file. */
static bool adds_no_secret(const char *path, const char *text, size_t length,
                           const struct git_output *committed)
{
    /* At least as close a search as the one that led to the question, wherever that began. */
    bool is_suspect = secret_scope_of(path_name(path)) == SCOPE_RANDOM ||
                      strcasestr(path, "secrets/") || strcasestr(path, "credentials/");
    struct secret_search search = {.scope = is_suspect ? SCOPE_RANDOM : SCOPE_SETTINGS};
    bool *marks = allocate(length + 1, sizeof(*marks));
    if (!secrets_mark(&search, text, length, marks))
        return git_names_example(path);
    for (size_t start = 0, size; (size = secrets_next(marks, length, &start)); start += size) {
        if (!memmem(committed->bytes, committed->length, text + start, size))
            return false;
    }
    return true;
}

static const struct git_output *committed_at(const char *path)
{
    struct git git = git_beside(path);
    return GIT(&git, "cat-file", "blob", text_format("HEAD:./%s", path_name(path)));
}

bool git_blob_has_secret(const struct git *git, const struct masks *masks, const char *path,
                         const char *value)
{
    struct secret_search search;
    if (!text_after(value, "100") || !masks_plan_search(masks, path, &search))
        return false;
    const struct git_output *blob =
        GIT(git, "cat-file", "blob", strings_split(value, ' ').items[1]);
    if (!blob || blob->length > MASK_FILTER_BYTES_MAX)
        return false;
    bool *marks = allocate(blob->length + 1, sizeof(*marks));
    enum secret_finding found = secrets_mark(&search, blob->bytes, blob->length, marks);
    const struct git_output *committed = found == FOUND_LIKELY ? committed_at(path) : NULL;
    return found && !(committed && adds_no_secret(path, blob->bytes, blob->length, committed));
}

bool git_shows(const char *path)
{
    if ((masks_name_is_secret(path) && !git_names_example(path)) || strstr(path, "/.git/") ||
        !is_in_repository(path))
        return git_holds(path);
    const struct git_output *committed = committed_at(path);
    if (!committed)
        return false;
    size_t length;
    const char *text = file_load(AT_FDCWD, path, O_NOFOLLOW, MASK_FILTER_BYTES_MAX, &length);
    return (text && adds_no_secret(path, text, length, committed)) || git_holds(path);
}
