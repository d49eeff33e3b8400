/* See content.h. */
#include "content.h"

#include "rules.h"
#include "sentry/host/support/document.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t\r\n"
#define KEY_BYTES_MAX 32
/* PEP 552: the word after the magic number. */
#define BYTECODE_FLAGS_AT 4
#define BYTECODE_HASHED 1
#define BYTECODE_CHECKED 2
#define PYTHON_START_NAMES "*.pth sitecustomize.py usercustomize.py"
#define PYTHON_START_REASON "Python runs it at every start"

static bool is_named(const char *path, const char *names)
{
    const char *name = path_name(path);
    char folded[FOLDED_NAME_MAX];
    classify_fold(name, strlen(name), folded);
    return name_matches_any(folded, names);
}

static const struct keyed_file *find_keyed_file(const char *path)
{
    const char *name = path_name(path);
    char folded[FOLDED_NAME_MAX];
    classify_fold(name, strlen(name), folded);
    for (const struct keyed_file *file = KEYED_FILES; file->names; file++)
        if (name_matches_any(folded, file->names))
            return file;
    return NULL;
}

/* Anywhere in the line, for the sake of inline tables and dotted keys. */
static const char *find_key(const char *line, const char *keys)
{
    for (const char *at = line; *at;) {
        const char *start = at;
        char key[KEY_BYTES_MAX];
        size_t length = 0;
        for (; isalnum((unsigned char)*at) || *at == '-' || *at == '_'; at++)
            if (isalnum((unsigned char)*at) && length < sizeof key - 1)
                key[length++] = (char)tolower((unsigned char)*at);
        key[length] = '\0';
        if (length && strchr("=:[;#\"' \t", *at) && name_matches_any(key, keys))
            return start;
        at += at == start;
    }
    return NULL;
}

/* An escape or a variable can spell any key. */
static bool hides_key(const char *line)
{
    return strstr(line, "\\u") || strstr(line, "\\U") || strstr(line, "\\x") ||
           (*line != '/' && line[strcspn(line, "$=:")] == '$');
}

struct strings content_keyed_settings(const char *path, const char *text)
{
    const struct keyed_file *file = find_keyed_file(path);
    struct strings found = {0};
    bool goes_on = false;
    for (const char *at = text_skip_mark(text); file && *at; at += strspn(at, "\r\n")) {
        size_t length = strcspn(at, "\r\n");
        const char *line = text_trim(text_copy(at, length));
        bool is_continued = goes_on && strchr(" \t-\"'", *at);
        at += length;
        if (!*line || *line == '#' || *line == ';')
            continue;
        const char *key = find_key(line, file->keys);
        /* The older form of rustup's file is a toolchain's name or path alone. */
        bool is_path = *line == '/' && is_named(path, "rust-toolchain");
        goes_on = key || is_continued || is_path || hides_key(line);
        if (goes_on)
            strings_add(&found, key ? key : line);
    }
    return found;
}

/* What follows a NUL is read too, as the tools do. */
static const char *text_of(const struct buffer *content)
{
    char *text = allocate(content->length + 1, 1);
    for (size_t i = 0; i < content->length; i++)
        text[i] = (char)(content->bytes[i] ? content->bytes[i] : ' ');
    return text;
}

static const char *keyed_danger(const char *path, const struct buffer *before,
                                const struct buffer *after)
{
    struct strings old = content_keyed_settings(path, text_of(before));
    struct strings new = content_keyed_settings(path, text_of(after));
    paths_sort(&old);
    for (size_t i = 0; i < new.count; i++)
        if (!paths_contain(&old, new.items[i]))
            return find_keyed_file(path)->reason;
    return NULL;
}

bool content_mentions_hooks(const char *text)
{
    struct strings keys = strings_split(MANIFEST_HOOK_KEYS, ' ');
    for (size_t i = 0; i < keys.count; i++) {
        const char *quoted = text_format("\"%s\"", keys.items[i]);
        for (const char *at = text; (at = strstr(at, quoted));) {
            at += strlen(quoted);
            if (!text_after(at + strspn(at, ":" BLANKS), "{}"))
                return true;
        }
    }
    return strstr(text, "\\u00") != NULL;
}

static void add_commands(struct buffer *commands, const struct value *value)
{
    if (value && value->kind == VALUE_STRING)
        buffer_printf(commands, "%s:%s,", text_json(value->key), text_json(value->text));
    size_t length = commands->length;
    VALUE_FOR_EACH(child, value)
        add_commands(commands, child);
    if (value && commands->length > length)
        buffer_printf(commands, "%s;", text_json(value->key));
}

static bool commands_differ(const struct value *one, const struct value *other)
{
    BUFFER(left);
    BUFFER(right);
    add_commands(&left, one);
    add_commands(&right, other);
    return !text_equal(buffer_string(&left), buffer_string(&right));
}

static const struct value *member_of(const struct value *root, const struct chain_member *member)
{
    const struct value *section = value_member(root, member->section);
    return member->name ? value_member(section, member->name) : section;
}

static const char *manifest_danger(const struct chains *chains, const char *path,
                                   const char *before, const char *after)
{
    const struct chain_member *members = chains_members(chains, path);
    if (!members && !content_mentions_hooks(before) && !content_mentions_hooks(after))
        return NULL;
    const struct value *old = document_parse(PARSE_JSON, text_skip_mark(before), path);
    const struct value *new = document_parse(PARSE_JSON, text_skip_mark(after), path);
    if (!new)
        return "a hook may take commands from it, and it cannot be parsed";
    struct strings keys = strings_split(MANIFEST_HOOK_KEYS, ' ');
    for (size_t i = 0; i < keys.count; i++)
        if (commands_differ(value_member(old, keys.items[i]), value_member(new, keys.items[i])))
            return text_format("a hook manager takes commands from its %s key", keys.items[i]);
    for (const struct chain_member *member = members; member; member = member->next)
        if (commands_differ(member_of(old, member), member_of(new, member)))
            return chains_member_reason(member);
    return NULL;
}

static const char *bytecode_danger(const char *path, const struct buffer *content)
{
    if (content->length <= BYTECODE_FLAGS_AT)
        return NULL;
    if ((content->bytes[BYTECODE_FLAGS_AT] & (BYTECODE_HASHED | BYTECODE_CHECKED)) ==
        BYTECODE_HASHED)
        return "unchecked bytecode: Python runs it in place of the source";
    return is_named(path_directory(path), "__pycache__")
               ? NULL
               : "bytecode that Python imports with no source";
}

/* Elsewhere the suffix is more often that of a model's weights. */
static const char *python_start_danger(const char *path, const struct buffer *content)
{
    const char *text = text_skip_mark(buffer_string(content));
    /* setuptools keeps the directories of editable packages there, and lists it nowhere. */
    bool adds_paths =
        is_named(path_directory(path), "*-packages") && !is_named(path, "easy-install.pth");
    bool runs = !is_named(path, "*.pth") || adds_paths || text_after(text, "import") ||
                strstr(text, "\nimport") || strstr(text, "\rimport");
    /* virtualenv and uv write this one, and list it nowhere. */
    return content->length && runs &&
                   !(buffer_is_text(content) && text_equal(text_trim(text), "import _virtualenv"))
               ? PYTHON_START_REASON
               : NULL;
}

static bool matters(const char *path, bool in_dependencies)
{
    if (in_dependencies)
        return strstr(path, "-packages/") && is_named(path, PYTHON_START_NAMES) &&
               is_named(path_directory(path), "*-packages");
    return is_named(path, "package.json *.pyc " PYTHON_START_NAMES) || find_keyed_file(path);
}

bool content_matters(const char *path)
{
    return matters(path, false) && matters(path, classify_names(path).in_dependencies);
}

const char *content_danger(const struct chains *chains, const char *path,
                           const struct buffer *before, const struct buffer *after)
{
    if (is_named(path, "package.json"))
        return manifest_danger(chains, path, buffer_string(before), buffer_string(after));
    if (is_named(path, "*.pyc"))
        return bytecode_danger(path, after);
    if (is_named(path, PYTHON_START_NAMES))
        return python_start_danger(path, after);
    return keyed_danger(path, before, after);
}

/* Whether a package that came with these changes lists the file as its own. */
static bool was_installed(struct changes *set, const struct change *change)
{
    const struct change *folder = change->parent;
    const char *line = text_format("\n%s,", path_name(change->path));
    for (size_t i = folder->index + 1; i < folder->end; i = set->items[i]->end) {
        const struct change *record =
            text_ends_with(set->items[i]->path, ".dist-info")
                ? changes_find(set, path_child(set->items[i]->path, "RECORD"))
                : NULL;
        BUFFER(files);
        buffer_add(&files, "\n");
        if (record && record->kind != CHANGE_NONE &&
            changes_read(set, SIDE_GUEST, record->path, CONTENT_BYTES_MAX, &files) == 0 &&
            strstr(files.bytes, line))
            return true;
    }
    return false;
}

static int read_start(struct changes *set, const char *path, struct buffer *content)
{
    char bytes[PAGE_BYTES];
    CLOSED int file = tree_open_file(&set->upper, path);
    ssize_t length = file < 0 ? -1 : read(file, bytes, sizeof bytes);
    if (length > 0)
        buffer_append(content, bytes, length);
    return length < 0 ? -1 : 0;
}

const char *content_danger_of_change(struct changes *set, const struct change *change,
                                     const struct chains *chains)
{
    const char *path = change->path;
    if (!matters(path, change->names.in_dependencies) ||
        (is_named(path, PYTHON_START_NAMES) && was_installed(set, change)))
        return NULL;
    if (S_ISLNK(change->mode))
        return CONTENT_UNREAD_REASON;
    BUFFER(before);
    BUFFER(after);
    bool is_bulk = is_named(path, "*.pyc *.pth");
    if (S_ISREG(change->mode) &&
        (is_bulk ? read_start(set, path, &after)
                 : changes_read(set, SIDE_GUEST, path, CONTENT_BYTES_MAX, &after)) < 0)
        return CONTENT_UNREAD_REASON;
    if (S_ISREG(change->host.mode) && !is_bulk)
        changes_read(set, SIDE_HOST, path, CONTENT_BYTES_MAX, &before);
    return content_danger(chains, path, &before, &after);
}
