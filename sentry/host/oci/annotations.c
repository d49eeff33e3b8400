/* A container's own policy: the annotations interpose.allow and their kin. */
#include "config.h"

#include "sentry/host/policy/policy.h"

#include <string.h>

#define PREFIX "interpose."
#define SEPARATORS ",; \t\r\n"

/* No option that names a host file or variable is among them: images carry annotations too. */
static const enum option_id accepted[] = {OPTION_ALLOW, OPTION_DENY, OPTION_PUBLISH,
                                          OPTION_ADD_HOST, OPTION_STRICT};

/* "a.test,GET,HEAD b.test/x" is two rules: words of capitals belong to the one that follows. */
static struct strings split_rules(const char *text)
{
    struct strings rules = {0};
    struct strings methods = {0};
    while (*(text += strspn(text, SEPARATORS))) {
        size_t length = strcspn(text, SEPARATORS);
        const char *word = text_copy(text, length);
        text += length;
        if (!word[strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")] && text[strspn(text, SEPARATORS)]) {
            strings_add(&methods, word);
            continue;
        }
        strings_add(&rules, text_trim(text_format("%s %s", strings_join(&methods, ","), word)));
        methods = (struct strings){0};
    }
    return rules;
}

static void add(struct settings *settings, const char *name, struct field field)
{
    struct origin origin = {LAYER_COMMAND_LINE, field.file, field.value->line};
    const char *text = field_text(field, NULL);
    size_t which = 0;
    while (which < ARRAY_SIZE(accepted) && !text_equal(option_rows[accepted[which]].name, name))
        which++;
    if (which == ARRAY_SIZE(accepted))
        field_fail(field,
                   "has " PREFIX "%s; there are " PREFIX "allow, deny, publish, add-host "
                   "and strict",
                   name);
    if (accepted[which] != OPTION_STRICT) {
        struct strings values = split_rules(text);
        for (size_t i = 0; i < values.count; i++)
            settings_add(settings, accepted[which], values.items[i], origin);
    } else if (text_equal(text, "true")) {
        settings_add(settings, OPTION_STRICT, "", origin);
    } else if (!text_equal(text, "false")) {
        field_fail(field, "has " PREFIX "strict, which must be true or false");
    }
}

const struct settings *annotations_resolve(struct field annotations)
{
    struct settings asked = {0};
    FIELD_FOR_EACH_MEMBER(member, annotations) {
        const char *name = text_after(member.value->key, PREFIX);
        field_text(member, NULL);
        if (name)
            add(&asked, name, member);
    }
    return &policy_resolve_under_administrator(&asked)->settings;
}
