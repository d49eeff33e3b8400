#include "field.h"

#include <stdlib.h>

void field_fail(struct field field, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *problem = text_format_list(format, arguments);
    va_end(arguments);
    fail("%s%s: %s %s", field.file, field.value ? text_format(":%u", field.value->line) : "",
         field.name, problem);
}

/* Returns NULL if the field is absent. */
static const struct value *expect(struct field field, enum value_kind kind)
{
    static const char *const names[] = {
        [VALUE_BOOLEAN] = "true or false", [VALUE_NUMBER] = "a number",
        [VALUE_STRING] = "a string",       [VALUE_ARRAY] = "a list",
        [VALUE_OBJECT] = "an object",
    };
    if (field.value && field.value->kind != kind)
        field_fail(field, "must be %s", names[kind]);
    return field.value;
}

struct field field_parse(const char *text, const char *file)
{
    const struct value *root = document_parse(PARSE_JSON, text, file);
    if (!root)
        fail("%s", error_message());
    return (struct field){root, file, ""};
}

struct field field_load(const char *path)
{
    const char *text = file_load_text(path, DOCUMENT_BYTES_MAX);
    if (!text)
        fail("%s", error_message());
    return field_parse(text, path);
}

struct field field_at(struct field object, const char *keys)
{
    struct strings steps = strings_split(keys, '.');
    for (size_t i = 0; i < steps.count; i++) {
        const struct value *member = value_member(expect(object, VALUE_OBJECT), steps.items[i]);
        object.value = member && member->kind != VALUE_NULL ? member : NULL;
        object.name = text_format("%s%s%s", object.name, *object.name ? "." : "", steps.items[i]);
    }
    return object;
}

struct field field_first(struct field parent, enum value_kind kind)
{
    return (struct field){value_first(expect(parent, kind)), parent.file,
                          text_format("%s[]", parent.name)};
}

const char *field_text(struct field field, const char *otherwise)
{
    if (expect(field, VALUE_STRING))
        return field.value->text;
    if (!otherwise)
        field_fail(field, "is missing");
    return otherwise;
}

bool field_flag(struct field field)
{
    return value_is_true(expect(field, VALUE_BOOLEAN));
}

struct strings field_texts(struct field array)
{
    struct strings texts = {0};
    FIELD_FOR_EACH(item, array)
        strings_add(&texts, field_text(item, NULL));
    return texts;
}

int64_t field_integer(struct field field, int64_t otherwise, int64_t least, int64_t most)
{
    if (!expect(field, VALUE_NUMBER))
        return otherwise;
    double real = strtod(field.value->text, NULL);
    bool huge = real >= 0x1p62;
    int64_t number = huge ? INT64_MAX : real > -0x1p62 ? (int64_t)real : INT64_MIN;
    if (number < least || number > most || (!huge && (double)number != real))
        field_fail(field, "must be a whole number from %ld to %ld", least, most);
    return number;
}

static bool says_something(const struct value *value)
{
    VALUE_FOR_EACH(child, value) {
        if (value->kind == VALUE_ARRAY || says_something(child))
            return true;
    }
    if (value->kind == VALUE_NUMBER)
        return !text_equal(value->text, "0");
    return value->text[0] && !value_is_false(value);
}

bool field_is_set(struct field field)
{
    return field.value && says_something(field.value);
}
