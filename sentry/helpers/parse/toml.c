/*
 * TOML 1.0, for audit alone: Debian's libraries for it are all C++. Numbers and dates are kept as
 * written and not checked, since nothing that is audited depends on them.
 */
#include "parse.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BARE_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

struct member {
    const struct value *table;
    struct value *value;
};

struct parser {
    const char *at;
    unsigned line;
    int values;
    char *scratch;          /* as long as the text, which no string outgrows */
    struct member *members; /* a hash table, or a long table would take seconds */
    size_t slots;           /* more than the text can have values */
};

static _Noreturn void refuse(const struct parser *parser, const char *fault)
{
    if (text_after(parser->at, "\xc2\xa0"))
        fault = "a no-break space, as pasted from a web page; type a plain one";
    parse_refuse(parser->line, "not valid TOML: %s", fault);
}

static bool take(struct parser *parser, const char *token)
{
    const char *rest = text_after(parser->at, token);
    parser->at = rest ? rest : parser->at;
    return rest != NULL;
}

static void skip_blank(struct parser *parser, bool lines_too)
{
    for (;;) {
        parser->at += strspn(parser->at, " \t\r");
        if (*parser->at == '#')
            parser->at = strchrnul(parser->at, '\n');
        if (!lines_too || !take(parser, "\n"))
            return;
        parser->line++;
    }
}

static char *put_character(struct parser *parser, char *end, size_t digits)
{
    if (strspn(parser->at, "0123456789abcdefABCDEF") < digits)
        refuse(parser, "a \\u escape needs hexadecimal digits");
    unsigned long character = strtoul(text_copy(parser->at, digits), NULL, 16);
    parser->at += digits;
    if (character == 0 || character > 0x10ffff)
        refuse(parser, "this escape is no usable character");
    static const unsigned char marks[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *end++ = (char)(marks[more] | character >> 6 * more);
    while (more-- > 0)
        *end++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return end;
}

static char *put_escape(struct parser *parser, char *end, bool multiline)
{
    static const char names[] = "btnfre\"\\";
    static const char letters[] = "\b\t\n\f\r\x1b\"\\";
    if (multiline && isspace((unsigned char)*parser->at)) {
        while (isspace((unsigned char)*parser->at))
            parser->line += *parser->at++ == '\n';
        return end;
    }
    if (take(parser, "u") || take(parser, "U"))
        return put_character(parser, end, parser->at[-1] == 'u' ? 4 : 8);
    const char *name = *parser->at ? strchr(names, *parser->at++) : NULL;
    if (!name)
        refuse(parser, "unknown escape; write a backslash twice, or use single quotes");
    *end = letters[name - names];
    return end + 1;
}

static const char *read_string(struct parser *parser)
{
    const char *quotes = *parser->at == '"' ? "\"\"\"" : "'''";
    bool multiline = take(parser, quotes);
    const char *closing = multiline ? quotes : quotes + 2;
    if (!multiline)
        parser->at++;
    else if (take(parser, "\n") || take(parser, "\r\n"))
        parser->line++;
    char *end = parser->scratch;
    /* Up to two quotes may stand just inside the closing three. */
    while ((multiline && text_after(parser->at, quotes) && parser->at[3] == *quotes) ||
           !take(parser, closing)) {
        if (!*parser->at || (*parser->at == '\n' && !multiline))
            refuse(parser, "this string never ends");
        parser->line += *parser->at == '\n';
        if (*quotes == '"' && take(parser, "\\"))
            end = put_escape(parser, end, multiline);
        else
            *end++ = *parser->at++;
    }
    return text_copy(parser->scratch, end - parser->scratch);
}

static struct strings read_key(struct parser *parser)
{
    struct strings names = {0};
    do {
        skip_blank(parser, false);
        size_t length = strspn(parser->at, BARE_LETTERS);
        if (length == 0 && *parser->at != '"' && *parser->at != '\'')
            refuse(parser, "expected a key");
        strings_add(&names, length ? text_copy(parser->at, length) : read_string(parser));
        parser->at += length;
        skip_blank(parser, false);
    } while (names.count <= DOCUMENT_DEPTH_MAX && take(parser, "."));
    return names;
}

/* The slot of that member, or the free one that it would take. */
static struct member *slot_of(const struct parser *parser, const struct value *table,
                              const char *key)
{
    for (uint64_t index = text_hash(key) + (uintptr_t)table / sizeof(*table);; index++) {
        struct member *slot = &parser->members[index % parser->slots];
        if (!slot->value || (slot->table == table && text_equal(slot->value->key, key)))
            return slot;
    }
}

static struct value *add(struct parser *parser, struct value *parent, const char *key,
                         enum value_kind kind, size_t depth)
{
    if (depth > DOCUMENT_DEPTH_MAX)
        parse_refuse(parser->line, "nested deeper than the limit of %d", DOCUMENT_DEPTH_MAX);
    if (++parser->values > DOCUMENT_VALUES_MAX)
        parse_refuse(parser->line, "more than the limit of %d values", DOCUMENT_VALUES_MAX);
    struct value *value = value_add(parent, key, kind, parser->line);
    if (parent->kind == VALUE_OBJECT)
        *slot_of(parser, parent, key) = (struct member){parent, value};
    return value;
}

/* The table that the first count names lead to. A name for an array of tables means its last. */
static struct value *descend(struct parser *parser, struct value *table,
                             const struct strings *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct value *next = slot_of(parser, table, names->items[i])->value;
        if (next && next->kind == VALUE_ARRAY && next->last)
            next = next->last;
        if (next && next->kind != VALUE_OBJECT)
            refuse(parser, text_format("%s is already set, and is no table", names->items[i]));
        table = next ? next : add(parser, table, names->items[i], VALUE_OBJECT, i + 1);
    }
    return table;
}

static void read_pair(struct parser *parser, struct value *table, size_t depth);
static void read_value(struct parser *parser, struct value *parent, const char *key, size_t depth);

static void read_items(struct parser *parser, struct value *list, const char *closing, size_t depth)
{
    for (bool more = true; skip_blank(parser, true), !take(parser, closing);) {
        if (!more)
            refuse(parser, text_format("expected a comma or %s", closing));
        if (list->kind == VALUE_ARRAY)
            read_value(parser, list, "", depth + 1);
        else
            read_pair(parser, list, depth);
        skip_blank(parser, true);
        more = take(parser, ",");
    }
}

static void read_value(struct parser *parser, struct value *parent, const char *key, size_t depth)
{
    struct value *value = add(parser, parent, key, VALUE_STRING, depth);
    if (*parser->at == '"' || *parser->at == '\'') {
        value->text = read_string(parser);
    } else if (take(parser, "[") || take(parser, "{")) {
        value->kind = parser->at[-1] == '[' ? VALUE_ARRAY : VALUE_OBJECT;
        read_items(parser, value, value->kind == VALUE_ARRAY ? "]" : "}", depth);
    } else {
        size_t length = strcspn(parser->at, ",]}#\n");
        const char *word = value->text = text_trim(text_copy(parser->at, length));
        bool boolean = text_equal(word, "true") || text_equal(word, "false");
        if (!boolean && !(*word && strchr("0123456789+-", *word)) && !text_equal(word, "inf") &&
            !text_equal(word, "nan"))
            refuse(parser, "expected a value; a string needs quotes");
        value->kind = boolean ? VALUE_BOOLEAN : VALUE_NUMBER;
        parser->at += length;
    }
}

static void read_pair(struct parser *parser, struct value *table, size_t depth)
{
    struct strings names = read_key(parser);
    const char *key = names.items[names.count - 1];
    table = descend(parser, table, &names, names.count - 1);
    if (slot_of(parser, table, key)->value)
        refuse(parser, text_format("the key %s is repeated", key));
    if (!take(parser, "="))
        refuse(parser, "expected = after the key");
    skip_blank(parser, false);
    read_value(parser, table, key, depth + names.count);
}

static struct value *read_header(struct parser *parser, struct value *root)
{
    bool is_array = take(parser, "[");
    struct strings names = read_key(parser);
    if (!take(parser, is_array ? "]]" : "]"))
        refuse(parser, "expected ] after the table's name");
    if (!is_array)
        return descend(parser, root, &names, names.count);
    struct value *parent = descend(parser, root, &names, names.count - 1);
    const char *key = names.items[names.count - 1];
    struct value *array = slot_of(parser, parent, key)->value;
    if (array && array->kind != VALUE_ARRAY)
        refuse(parser, text_format("%s is already set, and is no array", key));
    array = array ? array : add(parser, parent, key, VALUE_ARRAY, names.count);
    return add(parser, array, "", VALUE_OBJECT, names.count);
}

const struct value *parse_toml(const char *text)
{
    struct parser parser = {.at = text, .line = 1, .scratch = allocate(strlen(text) + 1, 1)};
    parser.slots = 2 * MIN(strlen(text), DOCUMENT_VALUES_MAX) + 1;
    parser.members = allocate(parser.slots, sizeof(*parser.members));
    struct value *root = value_add(NULL, "", VALUE_OBJECT, 1);
    for (struct value *table = root; skip_blank(&parser, true), *parser.at;) {
        if (take(&parser, "["))
            table = read_header(&parser, root);
        else
            read_pair(&parser, table, 0);
        skip_blank(&parser, false);
        if (*parser.at && *parser.at != '\n')
            refuse(&parser, "expected the end of the line");
    }
    return root;
}
