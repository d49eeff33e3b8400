/* A settings file as a tree whose every value knows its line. JSON and TOML both read into it. */
#pragma once

#include "host/support.h"
#include "wire/parse.h"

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

/* These take NULL for a value that is absent. */
const struct value *value_first(const struct value *parent);
const struct value *value_member(const struct value *object, const char *key);
/* Follows keys that are separated by dots. */
const struct value *value_at(const struct value *object, const char *keys);
bool value_is_true(const struct value *value);
bool value_is_false(const struct value *value);
bool value_is_text(const struct value *value, const char *text);

/* parent may be NULL. */
struct value *value_add(struct value *parent, const char *key, enum value_kind kind, unsigned line);
