/* See git_settings.h. */
#include "git_settings.h"

#include "sentry/host/git/process.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

int git_settings_parse(struct git_settings *file, const char *bytes, size_t length)
{
    *file = (struct git_settings){.source = text_copy(bytes, length)};
    if (!length)
        return 0;
    struct git_call call = {GIT_WORDS("config", "--file", "-", "--no-includes", "--list", "-z"),
                            .input = bytes, .input_length = length};
    struct git_output *output = git_call(&(struct git){0}, &call);
    if (!output)
        return -1;
    struct strings lines = git_output_split(output, '\0');
    if (lines.count > GIT_SETTINGS_ENTRIES_MAX)
        return error_set("it has over %d settings", GIT_SETTINGS_ENTRIES_MAX);
    file->entries = allocate(lines.count, sizeof(*file->entries));
    for (size_t i = 0; i < lines.count; i++) {
        const char *end = strchrnul(lines.items[i], '\n');
        const char *key = text_copy(lines.items[i], end - lines.items[i]);
        /* The guest is always given the files backend. */
        if (!text_equal(key, "extensions.refstorage"))
            file->entries[file->count++] = (struct git_setting){key, *end ? end + 1 : NULL};
    }
    return 0;
}

/* The first entry for key at or after *index, which moves past it. */
static const struct git_setting *next_entry(const struct git_settings *file, const char *key,
                                            size_t *index)
{
    while (*index < file->count)
        if (strcmp(file->entries[(*index)++].key, key) == 0)
            return &file->entries[*index - 1];
    return NULL;
}

static const char *value_of(const struct git_setting *entry)
{
    return entry->value ? entry->value : "true";
}

const char *git_settings_value(const struct git_settings *file, const char *key)
{
    const char *value = NULL;
    size_t index = 0;
    for (const struct git_setting *entry; (entry = next_entry(file, key, &index));)
        value = value_of(entry);
    return value;
}

static bool git_settings_same(const struct git_settings *left, const struct git_settings *right,
                              const char *key)
{
    for (size_t left_index = 0, right_index = 0;;) {
        const struct git_setting *one = next_entry(left, key, &left_index);
        const struct git_setting *other = next_entry(right, key, &right_index);
        if (!one || !other)
            return !one && !other;
        if (strcmp(value_of(one), value_of(other)) != 0)
            return false;
    }
}

void git_settings_compare(const struct git_settings *left, const struct git_settings *right,
                          struct strings *keys)
{
    struct strings all = {0};
    for (size_t i = 0; i < left->count + right->count; i++) {
        const char *key =
            (i < left->count ? left->entries[i] : right->entries[i - left->count]).key;
        strings_add(&all, key);
    }
    paths_sort(&all);
    for (size_t i = 0; i < all.count; i++)
        if (!git_settings_same(left, right, all.items[i]))
            strings_add(keys, all.items[i]);
}

static const char ANY_VALUE_KEYS[] =
    "user.name user.email author.name author.email committer.name committer.email "
    "core.filemode core.logallrefupdates core.ignorecase core.precomposeunicode core.autocrlf "
    "core.eol core.safecrlf core.quotepath core.whitespace core.abbrev core.untrackedcache "
    "branch.*.rebase branch.*.description branch.autosetupmerge branch.autosetuprebase "
    "remote.*.prune init.defaultbranch pull.rebase pull.ff push.default push.autosetupremote "
    "fetch.prune merge.ff merge.conflictstyle rebase.autostash rebase.autosquash rerere.enabled "
    "diff.algorithm diff.renames status.showuntrackedfiles gc.auto color.ui advice.*";

/* Their values reach a command line, where a leading dash would be an option. */
static const char REF_KEYS[] = "branch.*.merge branch.*.vscode-merge-base remote.*.fetch";

/* In place of a remote's name git also takes a URL or a path. */
static bool names_remote(const struct git_settings *wanted, const char *value)
{
    const char *key = text_format("remote.%s.url", value);
    bool plain = isalnum((unsigned char)*value) && !strpbrk(value, ":/\\");
    return strcmp(value, ".") == 0 || (plain && git_settings_value(wanted, key));
}

static bool value_is_harmless(const struct git_settings *wanted, const char *key, const char *value)
{
    if (name_matches_any(key, ANY_VALUE_KEYS))
        return true;
    if (name_matches_any(key, REF_KEYS))
        return name_matches_any(value, "refs/* +refs/* [a-zA-Z0-9]*");
    if (name_matches_any(key, "branch.*.remote branch.*.pushremote remote.pushdefault"))
        return names_remote(wanted, value);
    if (strcmp(key, "core.bare") == 0)
        return strcmp(value, "false") == 0;
    return name_matches_any(key, "core.repositoryformatversion lfs.repositoryformatversion") &&
           strcmp(value, "0") == 0;
}

bool git_settings_is_harmless(const struct git_settings *current, const struct git_settings *wanted,
                              const char *key)
{
    if (bytes_control_terminal(key, strlen(key)))
        return false;
    const struct git_settings *files[] = {current, wanted};
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        size_t index = 0;
        for (const struct git_setting *entry; (entry = next_entry(files[i], key, &index));)
            if (!value_is_harmless(files[i], key, value_of(entry)))
                return false;
    }
    return true;
}

bool git_settings_gives_format(const struct git_settings *file, const char *key)
{
    const char *value = git_settings_value(file, key);
    return value &&
           name_matches_any(text_format("%s=%s", key, value),
                            "core.repositoryformatversion=1 extensions.objectformat=sha256");
}

/* The first value takes the place of the old ones, and the others follow it. */
static int write_key(const char *path, const struct git_settings *wanted, const char *key,
                     bool exists)
{
    const struct git git = {0};
    size_t index = 0;
    const char *action = "--replace-all";
    for (const struct git_setting *entry; (entry = next_entry(wanted, key, &index));
         action = "--add") {
        if (!GIT(&git, "config", "--file", path, action, "--", key, value_of(entry)))
            return -1;
        exists = false;
    }
    return !exists || GIT(&git, "config", "--file", path, "--unset-all", "--", key) ? 0 : -1;
}

int git_settings_merge(const struct git_settings *current, const struct git_settings *wanted,
                       const struct strings *keys, struct buffer *result)
{
    char directory[] = P_tmpdir "/interpose-XXXXXX";
    if (!mkdtemp(directory))
        return error_set_errno("create", directory);
    const char *path = path_join(directory, "config");
    int outcome = file_replace(path, current->source);
    for (size_t i = 0; outcome == 0 && i < keys->count; i++)
        outcome =
            write_key(path, wanted, keys->items[i], git_settings_value(current, keys->items[i]));
    const char *text =
        outcome == 0 ? file_load(AT_FDCWD, path, 0, 2 * GIT_SETTINGS_BYTES_MAX, NULL) : NULL;
    if (text)
        buffer_add(result, text);
    return tree_remove(AT_FDCWD, directory) < 0 || !text ? -1 : 0;
}
