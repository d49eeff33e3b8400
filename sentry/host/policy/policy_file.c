/* One policy file. Whatever is not understood is an error, since a slip must not open anything. */
#include "policy.h"
#include "sentry/host/support/document.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT_VERSION "1"
#define LIST_LENGTH_MAX 1000
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

struct reader {
    struct policy_file *file;
    enum layer layer;
};

static struct origin origin_of(const struct reader *reader, const struct value *value)
{
    return (struct origin){reader->layer, reader->file->path, value->line};
}

static const char *place(const struct reader *reader, const struct value *value)
{
    return origin_text(origin_of(reader, value));
}

/* The first item of a list, which may also be null or one bare item. */
static const struct value *first_item(const struct reader *reader, const struct value *member)
{
    if (member->kind == VALUE_NULL)
        return NULL;
    if (member->kind != VALUE_ARRAY) {
        struct value *item = value_add(NULL, "", member->kind, member->line);
        item->text = member->text;
        return item;
    }
    size_t count = 0;
    VALUE_FOR_EACH(item, member) {
        if (++count > LIST_LENGTH_MAX)
            fail("%s: \"%s\" has more than the limit of %d entries", place(reader, item),
                 member->key, LIST_LENGTH_MAX);
    }
    return member->first;
}

static void read_option(const struct reader *reader, enum option_id option,
                        const struct value *member)
{
    struct settings *settings = &reader->file->settings;
    const struct option_row *row = &option_rows[option];
    if (row->kind == KIND_FLAG) {
        if (member->kind != VALUE_BOOLEAN && member->kind != VALUE_NULL)
            fail("%s: \"%s\" takes true or false, without quotes", place(reader, member),
                 row->name);
        if (value_is_true(member))
            settings_add(settings, option, "", origin_of(reader, member));
        return;
    }
    if (member->kind == VALUE_ARRAY && !option_repeats(option))
        fail("%s: \"%s\" takes one value, not a list", place(reader, member), row->name);
    for (const struct value *item = first_item(reader, member); item; item = item->next) {
        if (item->kind != VALUE_STRING && item->kind != VALUE_NUMBER)
            fail("%s: \"%s\" takes %s of the form %s", place(reader, item), row->name,
                 option_repeats(option) ? "a list of strings" : "a string", row->argument);
        const char *text = option == OPTION_ENV ? item->text : text_trim(item->text);
        settings_add(settings, option, text, origin_of(reader, item));
    }
}

static void read_locks(const struct reader *reader, const struct value *member)
{
    if (reader->layer != LAYER_ADMINISTRATOR)
        fail("%s: \"lock\" counts only in %s", place(reader, member), POLICY_ADMINISTRATOR_FILE);
    for (const struct value *item = first_item(reader, member); item; item = item->next) {
        const char *name = text_after(item->text, "--") ? item->text + 2 : item->text;
        enum option_id option = option_named(name, FOR_RUNNING);
        if (option == OPTION_TOTAL)
            fail("%s: there is no option \"%s\" to lock%s", place(reader, item), name,
                 option_hint(name, FOR_RUNNING, ""));
        struct setting lock = {.text = name, .origin = origin_of(reader, item)};
        settings_append(&reader->file->settings.locks[option], &lock);
    }
}

static void read_member(const struct reader *reader, const struct value *member)
{
    const char *key = member->key;
    enum option_id option = option_named(key, FOR_POLICY);
    if (option != OPTION_TOTAL) {
        read_option(reader, option, member);
    } else if (text_equal(key, "lock")) {
        read_locks(reader, member);
    } else if (text_equal(key, "version")) {
        if (!text_equal(member->text, FORMAT_VERSION))
            fail("%s: this interpose reads version " FORMAT_VERSION " only; upgrade it",
                 place(reader, member));
    } else if (option_named(key, FOR_RUNNING) != OPTION_TOTAL) {
        fail("%s: \"%s\" belongs on the command line, as --%s", place(reader, member), key, key);
    } else if (!text_equal(key, "$schema")) {
        struct strings own_keys = strings_split("lock version $schema", ' ');
        const char *likely = text_suggest(key, &own_keys);
        const char *hint = option_hint(key, FOR_POLICY, "");
        if (likely && (!*hint || text_after(key, "lock")))
            hint = text_format("; did you mean %s?", likely);
        fail("%s: unknown key \"%s\"%s", place(reader, member), key,
             *hint ? hint : "; the keys are the long options of interpose run");
    }
}

static struct policy_file parse(const char *path, const char *text, enum layer layer)
{
    struct policy_file file = {.path = path, .text = text};
    const struct reader reader = {&file, layer};
    const struct value *root = document_parse(PARSE_JSON, text, path);
    if (!root)
        fail("%s", error_message());
    VALUE_FOR_EACH(member, root) {
        read_member(&reader, member);
    }
    if (layer == LAYER_ADMINISTRATOR) {
        file.settings.has_ceiling = value_member(root, "allow") != NULL;
        file.settings.ceiling = file.settings.values[OPTION_ALLOW];
        file.settings.values[OPTION_ALLOW] = NULL;
    }
    return file;
}

/* Returns -1 only if there is certainly no such file. A dangling symlink is not that. */
static int open_if_present(const char *path, int flags)
{
    struct stat status;
    if (lstat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR))
        return -1;
    int descriptor = open(path, OPEN_FLAGS | flags);
    if (descriptor < 0 && errno == ELOOP && (flags & O_NOFOLLOW))
        fail("%s is a symlink; make it a regular file", path);
    if (descriptor < 0)
        fail("cannot read the policy %s: %m", path);
    return descriptor;
}

static const char *read_and_close(int descriptor, const char *path)
{
    const char *text = file_load_text_descriptor(descriptor, path, DOCUMENT_BYTES_MAX);
    if (!text)
        fail("%s", error_message());
    close(descriptor);
    return text;
}

/* Whoever can write a directory above the file can replace the file. */
static void require_root_alone(const char *path)
{
    for (const char *at = path; !text_equal(at, "/"); at = path_parent(at)) {
        struct stat status;
        if (stat(at, &status) < 0)
            fail("cannot check the policy %s: %m", at);
        bool sticky = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX) &&
                      !text_equal(at, path_parent(POLICY_ADMINISTRATOR_FILE));
        if (status.st_uid != 0)
            fail("%s is not owned by root, so nothing runs; fix it: chown root %s", at, at);
        if ((status.st_mode & (S_IWGRP | S_IWOTH)) && !sticky)
            fail("%s is writable by others than root, so nothing runs; fix it: chmod go-w %s", at,
                 at);
    }
}

struct policy_file policy_read_administrator(void)
{
    const char *path = POLICY_ADMINISTRATOR_FILE;
    int descriptor = open_if_present(path, 0);
    if (descriptor < 0)
        return (struct policy_file){0};
    const char *real = path_real(path);
    require_root_alone(path);
    if (real && !text_equal(real, path))
        require_root_alone(real);
    const char *text = read_and_close(descriptor, path);
    /* A deployment that failed half-way must not lift every limit. */
    if (!strchr(text, '{'))
        fail("%s holds no policy, so nothing runs; write {} to set no limits", path);
    return parse(path, text, LAYER_ADMINISTRATOR);
}

static struct policy_file read_optional(const char *path, int flags, enum layer layer)
{
    int descriptor = path ? open_if_present(path, flags) : -1;
    if (descriptor < 0)
        return (struct policy_file){0};
    return parse(path, read_and_close(descriptor, path), layer);
}

struct policy_file policy_read_repository(const char *workspace)
{
    return read_optional(path_join(workspace, POLICY_REPOSITORY_NAME), O_NOFOLLOW,
                         LAYER_REPOSITORY);
}

const char *policy_user_path(void)
{
    const char *base = path_base_directory("XDG_CONFIG_HOME", ".config");
    return base ? path_join(base, "interpose/policy.json") : NULL;
}

struct policy_file policy_read_user(void)
{
    return read_optional(policy_user_path(), 0, LAYER_USER);
}

struct policy_file policy_read_named(const char *path)
{
    const char *text = file_load_text(path, DOCUMENT_BYTES_MAX);
    if (!text)
        fail("%s", error_message());
    return parse(path, text, LAYER_USER);
}
