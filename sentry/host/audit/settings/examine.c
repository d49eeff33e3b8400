/* Walking a settings file, and the checks that suit any of them. See examine.h. */
#include "examine.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

static struct cursor cursor_named(struct cursor parent, const struct value *value, const char *key)
{
    return (struct cursor){
        .value = value && value->kind != VALUE_NULL ? value : NULL,
        .key = text_format("%s%s%.100s", parent.key, *parent.key && *key ? "." : "", key),
    };
}

struct cursor cursor_at(struct cursor parent, const char *dotted_keys)
{
    return cursor_named(parent, value_at(parent.value, dotted_keys), dotted_keys);
}

struct cursor cursor_child(struct cursor parent, const struct value *child)
{
    return cursor_named(parent, child, child ? child->key : "");
}

const char *cursor_text(struct cursor cursor)
{
    return cursor.value ? cursor.value->text : "";
}

bool cursor_is_set(struct cursor cursor)
{
    return cursor.value && (cursor.value->first || *cursor.value->text) &&
           !value_is_false(cursor.value);
}

static void cursors_add(struct cursors *cursors, struct cursor cursor)
{
    cursors->items = grow(cursors->items, cursors->count, sizeof *cursors->items);
    cursors->items[cursors->count++] = cursor;
}

struct cursors cursor_items(struct cursor cursor)
{
    struct cursors items = {0};
    if (cursor.value && cursor.value->kind == VALUE_STRING)
        cursors_add(&items, cursor);
    VALUE_FOR_EACH(child, cursor.value) {
        if (child->kind != VALUE_NULL)
            cursors_add(&items, cursor_child(cursor, child));
    }
    return items;
}

void note(struct examination *file, struct check check, struct cursor cursor, const char *format,
          ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct finding *finding = audit_add(&file->audit, check.question, check.severity, check.id,
                                        check.remedy, "%s", text_format_list(format, arguments));
    va_end(arguments);
    finding->key = cursor.key && *cursor.key ? cursor.key : NULL;
    finding->line = cursor.value && finding->key ? cursor.value->line : 0;
}

void examine_weakenings(struct examination *file, struct cursor parent,
                        const struct weakening *rows)
{
    for (; rows->key; rows++) {
        struct cursor cursor = cursor_at(parent, rows->key);
        if (cursor_is_set(cursor))
            note(file, rows->check, cursor, "%s", rows->text);
    }
}

void examine_each(struct examination *file, struct cursor parent, const char *keys,
                  struct check check, const char *text)
{
    struct strings list = strings_split(keys, ' ');
    for (size_t i = 0; i < list.count; i++)
        examine_weakenings(file, parent, (struct weakening[]){{list.items[i], check, text}, {0}});
}

bool word_is_among(const char *word, const char *patterns)
{
    while (*patterns) {
        char pattern[128];
        size_t length = strcspn(patterns, " ");
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, patterns);
        if (fnmatch(pattern, word, FNM_CASEFOLD) == 0)
            return true;
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

bool name_suggests_secret(const char *name)
{
    return word_is_among(name, "*token *token_* *secret* *password* *passwd* *credential* *_key "
                               "*_key_id *apikey *_pat *_auth authorization database_url");
}

void examine_secret(struct examination *file, struct cursor cursor, const char *text)
{
    if (*text && *text != '$')
        note(file,
             CHECK(INSIDE, WARNING, "secret-in-file",
                   "take it out of the file, and replace it if the file was ever shared"),
             cursor, "this looks like a secret, and whatever can read the file has it");
}

void examine_variables(struct examination *file, struct cursor variables)
{
    CURSOR_FOR_EACH(variable, variables) {
        if (name_suggests_secret(variable.value->key))
            examine_secret(file, variable, cursor_text(variable));
    }
}

void examine_installation(struct examination *file, const char *directories, const char *remedy)
{
    const struct cursor nowhere = {0};
    struct stat status;
    if (!word_is_among(file->path, directories) || stat(file->path, &status) < 0)
        note(file, CHECK(CHANGES, UNKNOWN, "not-installed", remedy), nowhere,
             "this copy is not where the tool looks for an administrator's file");
    else if (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)))
        note(file, CHECK(CHANGES, SERIOUS, "policy-writable", "give it to root, with mode 644"),
             nowhere, "users other than root can rewrite this file");
    else
        note(file, CHECK(CHANGES, OK, "managed", NULL), nowhere, "only root can rewrite this file");
}
