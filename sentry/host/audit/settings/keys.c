/* Misspelt, misplaced and mistyped settings. These tools pass over a key that they do not know. */
#include "examine.h"

#include <string.h>

static const struct {
    char mark;
    enum value_kind kind;
    const char *name;
} TYPES[] = {
    {'?', VALUE_BOOLEAN, "true or false, without quotes"},
    {'*', VALUE_ARRAY, "a list"},
    {'.', VALUE_OBJECT, "an object"},
};

/* The text after the key in a shape's list, or NULL if it has no such key. */
static const char *find_key(const char *keys, const char *key)
{
    for (const char *at = keys; at && *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ?*.");
        if (strlen(key) == length && memcmp(at, key, length) == 0)
            return at + length;
        at += strcspn(at, " ");
    }
    return NULL;
}

static struct strings keys_of(const struct shape *shape)
{
    struct strings keys = strings_split(shape->keys, ' ');
    for (size_t i = 0; i < keys.count; i++)
        keys.items[i] = text_copy(keys.items[i], strcspn(keys.items[i], "?*."));
    return keys;
}

static void examine_type(struct examination *file, struct cursor member, char mark)
{
    for (size_t i = 0; i < ARRAY_SIZE(TYPES); i++) {
        if (TYPES[i].mark == mark && TYPES[i].kind != member.value->kind)
            note(file,
                 CHECK(ENFORCES, SERIOUS, "wrong-type", text_format("write %s", TYPES[i].name)),
                 member, "a value of this type is refused or passed over, perhaps with the file");
    }
}

/* A key that is right for another object. Short words such as "allow" could be anything. */
static const char *proper_place(struct cursor top, const struct shape *shapes, const char *key)
{
    for (; shapes->keys && strlen(key) >= strlen("denyRead"); shapes++) {
        if (find_key(shapes->keys, key))
            return cursor_at(cursor_at(top, shapes->at), key).key;
    }
    return NULL;
}

/* Where a tool often adds keys, a longer or shorter name is another setting. */
static const char *near_miss(const char *key, const struct strings *known, bool open)
{
    const char *meant = text_suggest(key, known);
    if (meant && open && (strlen(key) > strlen(meant) + 1 || strlen(meant) > strlen(key) + 1))
        return NULL;
    for (size_t i = 0; !meant && i < known->count; i++) {
        if (strcasecmp(key, known->items[i]) == 0)
            meant = known->items[i];
    }
    return meant;
}

static void examine_object(struct examination *file, struct cursor top, const struct shape *shapes,
                           const struct shape *shape, struct cursor object)
{
    struct strings known = keys_of(shape);
    CURSOR_FOR_EACH(member, object) {
        const char *key = member.value->key;
        const char *mark = find_key(shape->keys, key);
        if (mark)
            examine_type(file, member, *mark);
        if (mark || find_key(shape->others, key) || word_is_among(key, "$* _* //* comment"))
            continue;
        const char *meant = proper_place(top, shapes, key);
        meant = meant ? meant : near_miss(key, &known, shape->others != NULL);
        if (meant)
            note(file,
                 CHECK(ENFORCES, SERIOUS, "misspelt-key", text_format("did you mean %s?", meant)),
                 member, "no such setting here, so it has no effect");
        else
            note(file,
                 CHECK(ENFORCES, UNKNOWN, "unknown-key",
                       "look it up in the documentation of your version"),
                 member, "either newer than this audit, or without effect");
    }
}

/* at is what is left of the shape's place. */
static void examine_below(struct examination *file, struct cursor top, const struct shape *shapes,
                          const struct shape *shape, struct cursor cursor, const char *at)
{
    size_t length = strcspn(at, ".");
    const char *rest = at + length + (at[length] == '.');
    bool is_object = cursor.value && cursor.value->kind == VALUE_OBJECT;
    if (*at && *at != '*') {
        examine_below(file, top, shapes, shape, cursor_at(cursor, text_copy(at, length)), rest);
    } else if (!*at && is_object) {
        examine_object(file, top, shapes, shape, cursor);
    } else {
        CURSOR_FOR_EACH(item, cursor) {
            if (item.value->kind == VALUE_OBJECT)
                examine_below(file, top, shapes, shape, item, rest);
        }
    }
}

void examine_keys(struct examination *file, struct cursor top, const struct shape *shapes)
{
    for (const struct shape *shape = shapes; shape->keys; shape++)
        examine_below(file, top, shapes, shape, top, shape->at);
}

bool examine_choice(struct examination *file, struct cursor cursor, enum severity severity,
                    const char *choices)
{
    struct strings known = strings_split(choices, ' ');
    if (!cursor.value || cursor.value->kind != VALUE_STRING ||
        strings_contain(&known, cursor_text(cursor)))
        return false;
    const char *remedy = text_format("write exactly one of: %s", strings_join(&known, ", "));
    note(file, (struct check){QUESTION_ENFORCES, severity, "unknown-value", remedy}, cursor,
         "no such value is known, so the setting may be refused or passed over");
    return true;
}
