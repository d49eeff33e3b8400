/* A settings file as a tree whose every value knows its line. JSON and TOML both read into it. */
#pragma once

#include "host/support.h"

#define DOCUMENT_BYTES_MAX MIB
#define DOCUMENT_DEPTH_MAX 32
#define DOCUMENT_VALUES_MAX 20000

enum value_kind {
    VALUE_NULL,
    VALUE_BOOLEAN,
    VALUE_NUMBER,
    VALUE_STRING,
    VALUE_ARRAY,
    VALUE_OBJECT,
};

struct value {
    enum value_kind kind;
    const char *key;  /* within an object; otherwise "" */
    const char *text; /* of a boolean, a number or a string; otherwise "" */
    unsigned line;
    struct value *first; /* of an array or an object */
    struct value *last;
    struct value *next;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): this declares a variable. The parent may be NULL. */
#define VALUE_FOR_EACH(child, parent) \
    for (const struct value *child = value_first(parent); child; child = child->next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Allows comments and trailing commas. A file with nothing in it is an empty object. */
const struct value *document_parse_json(const char *text, const char *path);
const struct value *document_parse_toml(const char *text, const char *path);

/* These take NULL for a value that is absent. */
const struct value *value_first(const struct value *parent);
const struct value *value_member(const struct value *object, const char *key);
/* Follows keys that are separated by dots. */
const struct value *value_at(const struct value *object, const char *keys);
bool value_is_true(const struct value *value);
bool value_is_false(const struct value *value);
bool value_is_text(const struct value *value, const char *text);

/* For the parsers. parent may be NULL. */
struct value *value_add(struct value *parent, const char *key, enum value_kind kind, unsigned line);
