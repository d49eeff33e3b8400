/*
 * JSON with comments and trailing commas. Jansson does the parsing. A first pass blanks out what it
 * would refuse, applies the limits, and notes the line of each token, which Jansson does not keep.
 */
#include "parse.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

struct scan {
    char *at;
    unsigned line;
    int depth;
    unsigned *lines; /* of each key and each value, in order */
    size_t count;
    size_t used;
};

static void blank_comment(struct scan *scan)
{
    char *end = scan->at[1] == '/' ? strchrnul(scan->at, '\n') : strstr(scan->at + 2, "*/");
    if (!end)
        parse_refuse(scan->line, "this comment never ends; close it with */");
    for (end += *end == '*' ? 2 : 0; scan->at < end; scan->at++) {
        scan->line += *scan->at == '\n';
        *scan->at = *scan->at == '\n' ? '\n' : ' ';
    }
}

static void note_token(struct scan *scan)
{
    if (scan->count == 2UL * DOCUMENT_VALUES_MAX)
        parse_refuse(scan->line, "more than the limit of %d values", DOCUMENT_VALUES_MAX);
    scan->lines = grow(scan->lines, scan->count, sizeof(*scan->lines));
    scan->lines[scan->count++] = scan->line;
    char first = *scan->at++;
    if (first == '{' || first == '[') {
        if (++scan->depth > DOCUMENT_DEPTH_MAX)
            parse_refuse(scan->line, "nested deeper than the limit of %d", DOCUMENT_DEPTH_MAX);
    } else if (first == '"') {
        while (*scan->at && *scan->at != '"' && *scan->at != '\n')
            scan->at += scan->at[0] == '\\' && scan->at[1] ? 2 : 1;
        scan->at += *scan->at == '"';
    } else {
        scan->at += strcspn(scan->at, " \t\r\n,:]}/");
    }
}

static void prepare(struct scan *scan)
{
    char *comma = NULL; /* the last token, if that is a comma after a value */
    bool after_value = false;
    while (*scan->at) {
        char letter = *scan->at;
        if (isspace((unsigned char)letter)) {
            scan->line += *scan->at++ == '\n';
            continue;
        }
        if (letter == '/' && (scan->at[1] == '/' || scan->at[1] == '*')) {
            blank_comment(scan);
            continue;
        }
        bool closes = letter == ']' || letter == '}';
        if (closes && comma)
            *comma = ' ';
        comma = letter == ',' && after_value ? scan->at : NULL;
        after_value = !strchr(",:[{", letter);
        scan->depth -= closes;
        if (closes || letter == ',' || letter == ':')
            scan->at++;
        else
            note_token(scan);
    }
}

static unsigned next_line(struct scan *scan)
{
    return scan->used < scan->count ? scan->lines[scan->used++] : scan->line;
}

static struct value *convert(struct scan *scan, json_t *json, struct value *parent, const char *key)
{
    struct value *value = value_add(parent, key, VALUE_NULL, next_line(scan));
    if (json_is_object(json)) {
        value->kind = VALUE_OBJECT;
        for (void *member = json_object_iter(json); member;
             member = json_object_iter_next(json, member)) {
            unsigned line = next_line(scan);
            const char *name = text_format("%s", json_object_iter_key(member));
            convert(scan, json_object_iter_value(member), value, name)->line = line;
        }
    } else if (json_is_array(json)) {
        value->kind = VALUE_ARRAY;
        for (size_t i = 0; json_array_get(json, i); i++)
            convert(scan, json_array_get(json, i), value, "");
    } else if (json_is_string(json)) {
        value->kind = VALUE_STRING;
        value->text = text_copy(json_string_value(json), json_string_length(json));
    } else if (json_is_number(json)) {
        value->kind = VALUE_NUMBER;
        value->text = text_format("%.15g", json_number_value(json));
    } else if (json_is_boolean(json)) {
        value->kind = VALUE_BOOLEAN;
        value->text = json_is_true(json) ? "true" : "false";
    }
    return value;
}

/* Jansson quotes the text near the fault. That is kept only for a key: a value may be a secret. */
static _Noreturn void refuse(const json_error_t *error, const char *text)
{
    const char *near = strstr(error->text, " near ");
    if (near && json_error_code(error) == json_error_duplicate_key)
        parse_refuse(MAX(error->line, 1), "the key %s is repeated; merge the two",
                     near + strlen(" near "));
    if (json_error_code(error) == json_error_null_character)
        parse_refuse(MAX(error->line, 1), "a string holds a NUL, as \\u0000; remove it");
    const char *fault = near ? text_copy(error->text, near - error->text) : error->text;
    const char *hint = "";
    if (strstr(text, "\xe2\x80\x9c") || (near && text_after(near, " near '''")))
        hint = "; strings take straight double quotes";
    else if (near && text_after(near, " near '\"") && strstr(fault, "expected"))
        hint = "; is a comma missing before it?";
    parse_refuse(MAX(error->line, 1), "not valid JSON at column %d: %s%s", error->column, fault,
                 hint);
}

const struct value *parse_json(const char *text)
{
    char *plain = text_copy(text, strlen(text));
    struct scan scan = {.at = plain, .line = 1};
    prepare(&scan);
    if (!*text_trim(plain))
        return value_add(NULL, "", VALUE_OBJECT, 1);
    json_error_t error;
    json_t *json = json_loads(plain, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);
    if (!json)
        refuse(&error, plain);
    const struct value *root = convert(&scan, json, NULL, "");
    json_delete(json);
    if (root->kind != VALUE_OBJECT)
        parse_refuse(root->line, "expected an object: { \"key\": ... }");
    return root;
}
