/* See value.h. */
#include "host/value.h"

struct value *value_add(struct value *parent, const char *key, enum value_kind kind, unsigned line)
{
    struct value *value = allocate(1, sizeof(*value));
    *value = (struct value){.kind = kind, .key = key, .text = "", .line = line};
    if (parent) {
        *(parent->last ? &parent->last->next : &parent->first) = value;
        parent->last = value;
    }
    return value;
}

const struct value *value_first(const struct value *parent)
{
    return parent ? parent->first : NULL;
}

const struct value *value_member(const struct value *object, const char *key)
{
    VALUE_FOR_EACH(member, object) {
        if (object->kind == VALUE_OBJECT && text_equal(member->key, key))
            return member;
    }
    return NULL;
}

const struct value *value_at(const struct value *object, const char *keys)
{
    struct strings names = strings_split(keys, '.');
    for (size_t i = 0; i < names.count; i++)
        object = value_member(object, names.items[i]);
    return object;
}

bool value_is_true(const struct value *value)
{
    return value && value->kind == VALUE_BOOLEAN && text_equal(value->text, "true");
}

bool value_is_false(const struct value *value)
{
    return value && value->kind == VALUE_BOOLEAN && !value_is_true(value);
}

bool value_is_text(const struct value *value, const char *text)
{
    return value && value->kind == VALUE_STRING && text_equal(value->text, text);
}
