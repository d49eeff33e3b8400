/*
 * Typed access to config.json and its kind. A field that is absent or null reads as the default;
 * one of the wrong type fails with its file, line and name.
 */
#pragma once

#include "sentry/host/support/document.h"

struct field {
    const struct value *value; /* NULL if it is absent */
    const char *file;
    const char *name; /* "linux.resources" */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare a variable. */
#define FIELD_FOR_EACH(item, array) \
    for (struct field item = field_first(array, VALUE_ARRAY); item.value; \
         item.value = item.value->next)
#define FIELD_FOR_EACH_MEMBER(item, object) \
    for (struct field item = field_first(object, VALUE_OBJECT); item.value; \
         item.value = item.value->next)
/* NOLINTEND(bugprone-macro-parentheses) */

struct field field_parse(const char *text, const char *file);
struct field field_load(const char *path);
/* Follows keys that are separated by dots. */
struct field field_at(struct field object, const char *keys);
struct field field_first(struct field parent, enum value_kind kind);

/* With no default (NULL), the field is required. */
const char *field_text(struct field field, const char *otherwise);
bool field_flag(struct field field);
struct strings field_texts(struct field array);
/* What is beyond the type reads as INT64_MAX. */
int64_t field_integer(struct field field, int64_t otherwise, int64_t least, int64_t most);
/* Whether it says anything: engines send zeros, and empty lists and objects, for "unset". */
bool field_is_set(struct field field);

PRINTF_LIKE(2, 3) _Noreturn void field_fail(struct field field, const char *format, ...);
