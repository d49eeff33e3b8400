/*
 * JSON with comments and trailing commas. Jansson does the parsing. A first pass blanks out what it
 * would refuse, applies the limits, and notes the line of each token, which Jansson does not keep.
 * The library is loaded here, so that a run with no policy file does not pay for it.
 */
#include "document.h"

#include <ctype.h>
#include <dlfcn.h>
#include <jansson.h>
#include <string.h>

#define LIBRARY "libjansson.so.4"
/* clang-format off */
#define FUNCTIONS(F) \
    F(json_loads) F(json_delete) F(json_string_value) F(json_string_length) F(json_number_value) \
    F(json_array_get) F(json_object_iter) F(json_object_iter_next) F(json_object_iter_key) \
    F(json_object_iter_value)
/* clang-format on */

static struct {
#define DECLARE(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    FUNCTIONS(DECLARE)
} jansson;

static void *find_function(void *library, const char *name)
{
    void *function = library ? dlsym(library, name) : NULL;
    if (!function)
        fail("cannot load %s, which reads policy files; install the package libjansson4", LIBRARY);
    return function;
}

static void load_library(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
#define FIND(name) jansson.name = find_function(library, #name);
    FUNCTIONS(FIND)
}

struct scan {
    const char *path;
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
        fail("%s:%u: this comment never ends; close it with */", scan->path, scan->line);
    for (end += *end == '*' ? 2 : 0; scan->at < end; scan->at++) {
        scan->line += *scan->at == '\n';
        *scan->at = *scan->at == '\n' ? '\n' : ' ';
    }
}

static void note_token(struct scan *scan)
{
    if (scan->count == 2UL * DOCUMENT_VALUES_MAX)
        fail("%s:%u: more than the limit of %d values", scan->path, scan->line,
             DOCUMENT_VALUES_MAX);
    scan->lines = grow(scan->lines, scan->count, sizeof(*scan->lines));
    scan->lines[scan->count++] = scan->line;
    char first = *scan->at++;
    if (first == '{' || first == '[') {
        if (++scan->depth > DOCUMENT_DEPTH_MAX)
            fail("%s:%u: nested deeper than the limit of %d", scan->path, scan->line,
                 DOCUMENT_DEPTH_MAX);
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
        for (void *member = jansson.json_object_iter(json); member;
             member = jansson.json_object_iter_next(json, member)) {
            unsigned line = next_line(scan);
            const char *name = text_format("%s", jansson.json_object_iter_key(member));
            convert(scan, jansson.json_object_iter_value(member), value, name)->line = line;
        }
    } else if (json_is_array(json)) {
        value->kind = VALUE_ARRAY;
        for (size_t i = 0; jansson.json_array_get(json, i); i++)
            convert(scan, jansson.json_array_get(json, i), value, "");
    } else if (json_is_string(json)) {
        value->kind = VALUE_STRING;
        value->text = text_copy(jansson.json_string_value(json), jansson.json_string_length(json));
    } else if (json_is_number(json)) {
        value->kind = VALUE_NUMBER;
        value->text = text_format("%.15g", jansson.json_number_value(json));
    } else if (json_is_boolean(json)) {
        value->kind = VALUE_BOOLEAN;
        value->text = json_is_true(json) ? "true" : "false";
    }
    return value;
}

/* Jansson quotes the text near the fault. That is kept only for a key: a value may be a secret. */
static _Noreturn void refuse(const json_error_t *error, const char *text, const char *path)
{
    const char *near = strstr(error->text, " near ");
    if (near && json_error_code(error) == json_error_duplicate_key)
        fail("%s:%d: the key %s is repeated; merge the two", path, error->line,
             near + strlen(" near "));
    const char *fault = near ? text_copy(error->text, near - error->text) : error->text;
    const char *hint = "";
    if (strstr(text, "\xe2\x80\x9c") || (near && text_after(near, " near '''")))
        hint = "; strings take straight double quotes";
    else if (near && text_after(near, " near '\"") && strstr(fault, "expected"))
        hint = "; is a comma missing before it?";
    fail("%s:%d: not valid JSON at column %d: %s%s", path, error->line, error->column, fault, hint);
}

const struct value *document_parse_json(const char *text, const char *path)
{
    if (text_after(text, "```"))
        fail("%s:1: this is a Markdown fence; remove it, and the one at the end", path);
    char *plain = text_copy(text, strlen(text));
    struct scan scan = {.path = path, .at = plain, .line = 1};
    prepare(&scan);
    if (!*text_trim(plain))
        return value_add(NULL, "", VALUE_OBJECT, 1);
    load_library();
    json_error_t error;
    json_t *json =
        jansson.json_loads(plain, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);
    if (!json)
        refuse(&error, plain, path);
    const struct value *root = convert(&scan, json, NULL, "");
    jansson.json_delete(json);
    if (root->kind != VALUE_OBJECT)
        fail("%s:%u: expected an object: { \"key\": ... }", path, root->line);
    return root;
}
