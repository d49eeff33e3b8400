/* See git_settings.h. The syntax is that of git-config(1). */
#include "git_settings.h"

#include <ctype.h>
#include <string.h>

struct parser {
    const char *bytes; /* ends in a NUL */
    size_t at;
    struct buffer section; /* with its subsection and a closing dot */
};

/* The next character, with CRLF and the end of the file read as a newline. */
static char peek(const struct parser *parser)
{
    const char *next = parser->bytes + parser->at;
    return !*next || text_after(next, "\r\n") ? '\n' : *next;
}

static char take(struct parser *parser)
{
    char character = peek(parser);
    const char *next = parser->bytes + parser->at;
    parser->at += text_after(next, "\r\n") ? 2 : *next != '\0';
    return character;
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\r';
}

static void skip_blanks(struct parser *parser)
{
    while (is_blank(peek(parser)))
        take(parser);
}

static void skip_line(struct parser *parser)
{
    while (take(parser) != '\n')
        continue;
}

static void take_name(struct parser *parser, const char *punctuation, struct buffer *name)
{
    while (isalnum((unsigned char)peek(parser)) || strchr(punctuation, peek(parser))) {
        char lower = (char)tolower((unsigned char)take(parser));
        buffer_append(name, &lower, 1);
    }
}

static bool parse_subsection(struct parser *parser)
{
    skip_blanks(parser);
    if (take(parser) != '"')
        return false;
    buffer_add(&parser->section, ".");
    for (char character; (character = take(parser)) != '"';) {
        if (character == '\\')
            character = take(parser);
        if (character == '\n')
            return false;
        buffer_append(&parser->section, &character, 1);
    }
    return true;
}

static bool parse_section(struct parser *parser)
{
    take(parser);
    parser->section.length = 0;
    take_name(parser, "-.", &parser->section);
    if (parser->section.length == 0 || (is_blank(peek(parser)) && !parse_subsection(parser)))
        return false;
    buffer_add(&parser->section, ".");
    return take(parser) == ']';
}

static bool parse_escape(struct parser *parser, struct buffer *value)
{
    static const char letters[] = "tbn\\\"";
    static const char meanings[] = "\t\b\n\\\"";
    char character = take(parser);
    const char *letter = strchr(letters, character);
    if (letter)
        buffer_append(value, &meanings[letter - letters], 1);
    return letter || character == '\n';
}

static bool parse_value(struct parser *parser, struct buffer *value)
{
    bool quoted = false;
    size_t spaces = 0;
    for (char character; (character = take(parser)) != '\n';) {
        if (!quoted && (character == '#' || character == ';')) {
            skip_line(parser);
            break;
        }
        if (!quoted && is_blank(character)) {
            spaces += value->length > 0;
            continue;
        }
        for (; spaces; spaces--)
            buffer_add(value, " ");
        if (character == '"')
            quoted = !quoted;
        else if (character != '\\')
            buffer_append(value, &character, 1);
        else if (!parse_escape(parser, value))
            return false;
    }
    return !quoted;
}

static bool parse_entry(struct parser *parser, size_t start, struct git_settings *file)
{
    if (!isalpha((unsigned char)peek(parser)) || parser->section.length == 0 ||
        file->count == GIT_SETTINGS_ENTRIES_MAX || parser->section.length > PAGE_BYTES)
        return false;
    BUFFER(key);
    BUFFER(value);
    buffer_add(&key, parser->section.bytes);
    take_name(parser, "-", &key);
    skip_blanks(parser);
    char separator = take(parser);
    if (separator != '\n' && (separator != '=' || !parse_value(parser, &value)))
        return false;
    file->entries = grow(file->entries, file->count, sizeof *file->entries);
    file->entries[file->count++] = (struct git_setting){
        .key = text_copy(key.bytes, key.length),
        .value = separator == '=' ? text_copy(buffer_string(&value), value.length) : NULL,
        .start = start,
        .end = parser->at,
    };
    return true;
}

size_t git_settings_parse(struct git_settings *file, const char *bytes, size_t length)
{
    *file = (struct git_settings){.source = text_copy(bytes, length)};
    struct parser parser = {.bytes = file->source};
    parser.at = text_after(parser.bytes, "\xef\xbb\xbf") ? 3 : 0;
    size_t start = 0;
    bool good = true;
    while (good && parser.bytes[parser.at]) {
        start = parser.at;
        skip_blanks(&parser);
        if (strchr("\n#;", peek(&parser)))
            skip_line(&parser);
        else if (peek(&parser) == '[')
            good = parse_section(&parser);
        else
            good = parse_entry(&parser, start, file);
    }
    buffer_free(&parser.section);
    if (good && parser.at == length)
        return 0;
    size_t line = 1;
    for (size_t i = 0; i < start; i++)
        line += parser.bytes[i] == '\n';
    return line;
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

bool git_settings_same(const struct git_settings *left, const struct git_settings *right,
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
    return strcmp(key, "core.repositoryformatversion") == 0 && strcmp(value, "0") == 0;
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

static void write_quoted(struct buffer *buffer, const char *bytes, size_t length)
{
    buffer_add(buffer, "\"");
    for (size_t i = 0; i < length; i++) {
        if (strchr("\n\"\\", bytes[i]))
            buffer_add(buffer, "\\");
        buffer_append(buffer, bytes[i] == '\n' ? "n" : &bytes[i], 1);
    }
    buffer_add(buffer, "\"");
}

static void write_section(struct buffer *buffer, const char *key)
{
    const char *first = strchr(key, '.');
    const char *last = strrchr(key, '.');
    buffer_printf(buffer, "[%.*s", (int)(first - key), key);
    if (first != last) {
        buffer_add(buffer, " ");
        write_quoted(buffer, first + 1, last - first - 1);
    }
    buffer_add(buffer, "]\n");
}

static void write_entry(struct buffer *buffer, const struct git_setting *entry)
{
    const char *value = value_of(entry);
    buffer_printf(buffer, "\t%s = ", strrchr(entry->key, '.') + 1);
    if (*value && !strpbrk(value, " \t\r\n\"\\#;"))
        buffer_add(buffer, value);
    else
        write_quoted(buffer, value, strlen(value));
    buffer_add(buffer, "\n");
}

static bool same_section(const char *left, const char *right)
{
    size_t length = strrchr(left, '.') - left;
    return (size_t)(strrchr(right, '.') - right) == length && memcmp(left, right, length) == 0;
}

static void end_line(struct buffer *buffer)
{
    if (buffer->length && buffer->bytes[buffer->length - 1] != '\n')
        buffer_add(buffer, "\n");
}

void git_settings_merge(const struct git_settings *current, const struct git_settings *wanted,
                        const struct strings *keys, struct buffer *result)
{
    const char *source = current->source;
    size_t copied = 0;
    for (size_t i = 0; i < current->count; i++) {
        const struct git_setting *entry = &current->entries[i];
        if (!paths_contain(keys, entry->key))
            continue;
        buffer_append(result, source + copied, entry->start - copied);
        end_line(result);
        copied = entry->end;
        /* New values take the place of the last old one. */
        size_t later = i + 1;
        if (next_entry(current, entry->key, &later))
            continue;
        size_t index = 0;
        for (const struct git_setting *new; (new = next_entry(wanted, entry->key, &index));)
            write_entry(result, new);
    }
    buffer_add(result, source + copied);
    const char *previous = NULL;
    for (size_t i = 0; i < wanted->count; i++) {
        const struct git_setting *entry = &wanted->entries[i];
        if (!paths_contain(keys, entry->key) || git_settings_value(current, entry->key))
            continue;
        if (!previous && result->length > 1 && strchr(result->bytes + result->length - 2, '\\'))
            buffer_add(result, "\n\n"); /* or the last line would continue into the new one */
        end_line(result);
        if (!previous || !same_section(previous, entry->key))
            write_section(result, entry->key);
        write_entry(result, entry);
        previous = entry->key;
    }
}
