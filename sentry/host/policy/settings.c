/* The option table, and the one gate that every value passes on its way into the settings. */
#include "settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define NUMBER_MAX 1e18

const struct option_row option_rows[OPTION_TOTAL] = {
#define OPTION(id, ...) {__VA_ARGS__},
#include "options.inc"
#undef OPTION
};

enum option_id option_named(const char *name, unsigned groups)
{
    enum option_id option = 0;
    while (option < OPTION_TOTAL &&
           !((option_rows[option].groups & groups) && text_equal(option_rows[option].name, name)))
        option++;
    return option;
}

const char *option_hint(const char *name, unsigned groups, const char *prefix)
{
    struct strings names = {0};
    for (enum option_id option = 0; option < OPTION_TOTAL; option++) {
        if (option_rows[option].groups & groups)
            strings_add(&names, option_rows[option].name);
    }
    const char *likely = text_suggest(name, &names);
    return likely ? text_format("; did you mean %s%s?", prefix, likely) : "";
}

bool option_repeats(enum option_id option)
{
    return option_rows[option].kind == KIND_TEXTS || option_rows[option].kind == KIND_PATHS;
}

const char *origin_text(struct origin origin)
{
    if (!origin.file)
        return "the command line";
    return origin.line ? text_format("%s:%u", origin.file, origin.line) : origin.file;
}

const char *setting_label(enum option_id option, const struct setting *setting)
{
    const struct origin origin = setting->origin;
    const char *start = origin.file ? text_format("%s: ", origin_text(origin)) : "--";
    const char *name = option_rows[option].name;
    if (option_rows[option].kind == KIND_FLAG)
        return text_format("%s%s", start, name);
    /* These two can hold a credential. */
    const char *shown = setting->text;
    if (option == OPTION_ENV && strchr(shown, '='))
        shown = text_format("%.*s=...", (int)strcspn(shown, "="), shown);
    else if (option == OPTION_UPSTREAM_PROXY && strchr(shown, '@'))
        shown = text_format("...%s", strrchr(shown, '@'));
    return text_format("%s%s %s", start, name, text_quote(shown));
}

/* What one of the unit is worth, or 0 if this kind has no such unit. */
static double unit_worth(enum option_kind kind, const char *unit)
{
    if (kind == KIND_COUNT)
        return *unit ? 0 : 1;
    if (kind == KIND_SECONDS) {
        if (!*unit || text_equal(unit, "s"))
            return 1e3;
        return text_equal(unit, "m") ? 60e3 : text_equal(unit, "h") ? 3600e3 : 0;
    }
    if (!*unit || strcasecmp(unit, "b") == 0)
        return 1;
    static const char prefixes[] = "kmgt";
    const char *prefix = strchr(prefixes, tolower((unsigned char)*unit++));
    if (!prefix || (*unit && strcasecmp(unit, "b") != 0 && strcasecmp(unit, "ib") != 0))
        return 0;
    return (double)(KIB << 10 * (prefix - prefixes));
}

static uint64_t parse_number(enum option_id option, const struct setting *setting)
{
    enum option_kind kind = option_rows[option].kind;
    const char *text = text_trim(setting->text);
    size_t digits = strspn(text, kind == KIND_COUNT ? "0123456789" : "0123456789.");
    char *end;
    double number = strtod(text_copy(text, digits), &end);
    number *= *end ? 0 : unit_worth(kind, text_trim(text + digits));
    if (number >= 1 && number <= NUMBER_MAX)
        return (uint64_t)number;
    const char *expected = kind == KIND_COUNT  ? "a whole number above zero"
                           : kind == KIND_SIZE ? "a size above zero, such as 512M or 2G"
                                               : "a time above zero, such as 30, 1.5 or 10m";
    fail("%s: expected %s", setting_label(option, setting), expected);
}

static void check_variable(const struct setting *setting)
{
    size_t length = strcspn(setting->text, "=");
    if (length == 0 || strcspn(setting->text, " \t\n") < length)
        fail("%s: expected NAME or NAME=VALUE", setting_label(OPTION_ENV, setting));
}

static void check_glob(enum option_id option, const struct setting *setting)
{
    const char *glob = setting->text;
    const char *fault = NULL;
    if (glob[0] == '!')
        fault = "a pattern cannot be negated; use unmask, or write \\! for a name that starts so";
    else if (text_ends_with(glob, "\\") && !text_ends_with(glob, "\\\\"))
        fault = "a pattern that ends in a backslash never matches";
    else if (strchr(glob, '{') && strchr(strchr(glob, '{'), ','))
        fault = "braces are not expanded, so this never matches; give each pattern on its own";
    else if (text_after(glob, "$HOME") || text_after(glob, "${"))
        fault = "variables are not expanded; write ~ for the home directory";
    if (fault)
        fail("%s: %s", setting_label(option, setting), fault);
}

static void check_diagnostic(const struct setting *setting)
{
    struct strings known = strings_split(SETTINGS_DIAGNOSTICS, ' ');
    if (!strings_contain(&known, setting->text))
        fail("%s: expected one of %s", setting_label(OPTION_DIAGNOSTIC, setting),
             strings_join(&known, ", "));
}

void settings_append(struct setting **list, const struct setting *setting)
{
    while (*list)
        list = &(*list)->next;
    *list = allocate(1, sizeof(**list));
    **list = *setting;
    (*list)->next = NULL;
}

void settings_add(struct settings *settings, enum option_id option, const char *text,
                  struct origin origin)
{
    const struct option_row *row = &option_rows[option];
    struct setting setting = {.text = text, .origin = origin};
    if (row->kind != KIND_FLAG && !*text)
        fail("%s: expected %s", setting_label(option, &setting), row->argument);
    if (row->kind == KIND_PATH || row->kind == KIND_PATHS)
        setting.text = path_absolute(text, origin.file ? path_parent(origin.file) : NULL);
    if (row->kind == KIND_COUNT || row->kind == KIND_SIZE || row->kind == KIND_SECONDS)
        setting.number = parse_number(option, &setting);
    if (option == OPTION_ENV)
        check_variable(&setting);
    if (option == OPTION_MASK || option == OPTION_UNMASK)
        check_glob(option, &setting);
    if (option == OPTION_DIAGNOSTIC)
        check_diagnostic(&setting);
    settings_append(&settings->values[option], &setting);
}

const struct setting *settings_last(const struct settings *settings, enum option_id option)
{
    const struct setting *last = settings->values[option];
    while (last && last->next)
        last = last->next;
    return last;
}

bool settings_has(const struct settings *settings, enum option_id option)
{
    return settings->values[option] != NULL;
}

const char *settings_text(const struct settings *settings, enum option_id option,
                          const char *otherwise)
{
    const struct setting *last = settings_last(settings, option);
    return last ? last->text : otherwise;
}

uint64_t settings_number(const struct settings *settings, enum option_id option)
{
    const struct setting *last = settings_last(settings, option);
    return last ? last->number : 0;
}

struct strings settings_texts(const struct settings *settings, enum option_id option)
{
    struct strings texts = {0};
    SETTINGS_FOR_EACH(setting, settings, option) {
        strings_add(&texts, setting->text);
    }
    return texts;
}
