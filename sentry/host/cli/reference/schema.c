/* The JSON Schema of policy files. It checks their shape; interpose itself checks the rules. */
#include "reference.h"

#include "sentry/host/policy/profile.h"

#define TEXT "\"type\": \"string\", \"minLength\": 1"

static const char *quoted_list(struct strings names)
{
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = text_json(names.items[i]);
    return strings_join(&names, ", ");
}

static const char *number_or(const char *type, const char *pattern)
{
    return text_format("\"type\": [\"%s\", \"string\", \"null\"], \"exclusiveMinimum\": 0, "
                       "\"pattern\": \"%s\"",
                       type, pattern);
}

static const char *shape(enum option_id option)
{
    if (option == OPTION_PROFILE)
        return text_format("\"enum\": [%s, null]", quoted_list(profile_names()));
    if (option == OPTION_PUBLISH)
        return "\"type\": [\"array\", \"string\", \"integer\", \"null\"], "
               "\"items\": {\"type\": [\"string\", \"integer\"]}";
    switch (option_rows[option].kind) {
    case KIND_FLAG:
        return "\"type\": [\"boolean\", \"null\"]";
    case KIND_TEXTS:
    case KIND_PATHS:
        return "\"$ref\": \"#/$defs/list\"";
    case KIND_COUNT:
        return number_or("integer", "^[0-9]+$");
    case KIND_SIZE:
        return number_or("number", "^[0-9.]+ ?([kKmMgGtT]([iI]?[bB])?|[bB])?$");
    case KIND_SECONDS:
        return number_or("number", "^[0-9.]+ ?[smh]?$");
    default:
        return "\"type\": [\"string\", \"null\"], \"minLength\": 1";
    }
}

void schema_print(void)
{
    puts("{\n  \"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n"
         "  \"title\": \"interpose policy\",\n"
         "  \"type\": \"object\",\n  \"additionalProperties\": false,\n  \"properties\": {\n"
         "    \"$schema\": {\"type\": \"string\"},\n"
         "    \"version\": {\"enum\": [1, \"1\"]},");
    struct strings lockable = {0};
    for (enum option_id option = 0; option < OPTION_TOTAL; option++) {
        const struct option_row *row = &option_rows[option];
        if (row->groups & FOR_RUNNING)
            strings_add(&lockable, row->name);
        if (row->groups & FOR_POLICY)
            printf("    \"%s\": {\n      \"description\": %s,\n      %s\n    },\n", row->name,
                   text_json(row->help), shape(option));
    }
    printf(
        "    \"lock\": {\n"
        "      \"description\": \"Options that users may not set; for the administrator only\",\n"
        "      \"$ref\": \"#/$defs/list\",\n      \"items\": {\"enum\": [%s]}\n    }\n  },\n",
        quoted_list(lockable));
    puts("  \"$defs\": {\n"
         "    \"list\": {\"type\": [\"array\", \"string\", \"null\"], \"maxItems\": 1000, "
         "\"items\": {" TEXT "}}\n  }\n}");
}
