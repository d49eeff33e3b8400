/* Walking a settings file, and the checks that suit any of them. See examine.h. */
#include "examine.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

static struct spot spot_named(struct spot parent, const struct value *value, const char *key)
{
    return (struct spot){
        .value = value && value->kind != VALUE_NULL ? value : NULL,
        .key = text_format("%s%s%.100s", parent.key, *parent.key && *key ? "." : "", key),
    };
}

struct spot spot_at(struct spot parent, const char *dotted_keys)
{
    return spot_named(parent, value_at(parent.value, dotted_keys), dotted_keys);
}

struct spot spot_child(struct spot parent, const struct value *child)
{
    return spot_named(parent, child, child ? child->key : "");
}

const char *spot_text(struct spot spot)
{
    return spot.value ? spot.value->text : "";
}

bool spot_is_set(struct spot spot)
{
    return spot.value && (spot.value->first || *spot.value->text) && !value_is_false(spot.value);
}

void spots_add(struct spots *spots, struct spot spot)
{
    spots->items = grow(spots->items, spots->count, sizeof *spots->items);
    spots->items[spots->count++] = spot;
}

struct spots spot_items(struct spot spot)
{
    struct spots items = {0};
    if (spot.value && spot.value->kind == VALUE_STRING)
        spots_add(&items, spot);
    VALUE_FOR_EACH(child, spot.value) {
        if (child->kind != VALUE_NULL)
            spots_add(&items, spot_child(spot, child));
    }
    return items;
}

void note(struct examination *file, struct check check, struct spot spot, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct finding *finding = audit_add(&file->audit, check.question, check.severity, check.id,
                                        check.remedy, "%s", text_format_list(format, arguments));
    va_end(arguments);
    finding->key = spot.key && *spot.key ? spot.key : NULL;
    finding->line = spot.value && finding->key ? spot.value->line : 0;
}

void examine_weakenings(struct examination *file, struct spot parent, const struct weakening *rows)
{
    for (; rows->key; rows++) {
        struct spot spot = spot_at(parent, rows->key);
        if (spot_is_set(spot))
            note(file, rows->check, spot, "%s", rows->text);
    }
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

void examine_variables(struct examination *file, struct spot variables)
{
    SPOT_FOR_EACH(variable, variables) {
        const char *text = spot_text(variable);
        if (name_suggests_secret(variable.value->key) && *text && *text != '$')
            note(file,
                 CHECK(INSIDE, WARNING, "secret-in-file",
                       "take it out of the file, and replace it if the file was ever shared"),
                 variable, "this looks like a secret, and whatever can read the file has it");
    }
}

void examine_installation(struct examination *file, const char *directories, const char *remedy)
{
    const struct spot nowhere = {0};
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
