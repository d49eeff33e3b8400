/* The recipes that a make command reaches. Both sides of a condition are taken. */
#include "walk.h"

#include <string.h>

struct make_rule {
    const char *file;
    struct strings targets;
    struct strings prerequisites;
    struct strings recipe;
    bool is_reached;
};

struct makefile {
    struct step *step;
    const struct variable *variables;
    struct strings files; /* those read so far */
    struct make_rule *rules;
    size_t count;
};

static void expand_into(struct makefile *make, const char *text, struct buffer *result);

static void expand_reference(struct makefile *make, const char *name, struct buffer *result)
{
    const char *command = text_after(name, "shell ");
    const char *value = text_equal(name, "MAKE") ? "make" : variable_find(make->variables, name);
    if (!value)
        value = text_after(name, "wildcard ");
    if (command) {
        BUFFER(expanded);
        expand_into(make, command, &expanded);
        follow_shell(make->step, buffer_string(&expanded));
    }
    expand_into(make, value ? value : UNKNOWN, result);
}

static void expand_into(struct makefile *make, const char *text, struct buffer *result)
{
    if (!chain_enter(make->step))
        return;
    for (const char *at = text; *at && result->length < WORD_BYTES_MAX;) {
        if (*at != '$' || !at[1] || at[1] == '$') {
            buffer_append(result, at, 1);
            at += 1 + (*at == '$' && at[1]);
        } else if (at[1] == '(' || at[1] == '{') {
            const char *name = at += 2;
            for (int open = 1; *at && (open += !!strchr("({", *at) - !!strchr(")}", *at));)
                at++;
            expand_reference(make, text_copy(name, at - name), result);
            at += *at != '\0';
        } else {
            expand_reference(make, text_copy(at + 1, 1), result);
            at += 2;
        }
    }
    chain_leave(make->step);
}

static const char *expand(struct makefile *make, const char *text)
{
    BUFFER(result);
    expand_into(make, text, &result);
    return text_format("%s", buffer_string(&result));
}

static struct strings expand_words(struct makefile *make, const char *text, size_t length)
{
    return strings_split(expand(make, text_trim(text_copy(text, length))), ' ');
}

static void read_makefile(struct makefile *make, const char *word);

static void read_assignment(struct makefile *make, const char *line, const char *sign)
{
    struct strings names = strings_split(text_trim(text_copy(line, strcspn(line, ":?+!="))), ' ');
    if (!names.count)
        return;
    const char *name = names.items[names.count - 1];
    const char *value = text_trim(sign + 1);
    const char *earlier = sign[-1] == '+' ? variable_find(make->variables, name) : NULL;
    if (sign[-1] == '!')
        follow_shell(make->step, expand(make, value));
    else if (sign[-1] == ':')
        value = expand(make, value);
    variable_set(&make->variables, name, earlier ? text_format("%s %s", earlier, value) : value);
}

static void read_line(struct makefile *make, const char *file, const char *line)
{
    if (*line == '\t') {
        if (make->count)
            strings_add(&make->rules[make->count - 1].recipe, line);
        return;
    }
    line = text_trim(text_copy(line, strcspn(line, "#")));
    const char *sign = line + strcspn(line, ":=");
    if (name_matches_any(text_copy(line, strcspn(line, " ")), "include -include sinclude")) {
        struct strings files = expand_words(make, line, strlen(line));
        for (size_t i = 1; i < files.count; i++)
            read_makefile(make, files.items[i]);
    } else if (sign[strspn(sign, ":")] == '=') {
        read_assignment(make, line, sign + strspn(sign, ":"));
    } else if (*sign) {
        const char *rest = sign + strspn(sign, ":");
        size_t length = strcspn(rest, ";");
        struct make_rule rule = {.file = file,
                                 .targets = expand_words(make, line, sign - line),
                                 .prerequisites = expand_words(make, rest, length)};
        if (rest[length])
            strings_add(&rule.recipe, rest + length + 1);
        make->rules = grow(make->rules, make->count, sizeof *make->rules);
        make->rules[make->count++] = rule;
    } else {
        expand(make, line);
    }
}

static void read_makefile(struct makefile *make, const char *word)
{
    struct strings places = chain_places(make->step, word);
    for (size_t i = 0, count = places.count; i < count; i++) {
        struct strings matches = chain_expand(make->step, places.items[i]);
        strings_extend(&places, &matches);
    }
    for (size_t i = 0; i < places.count; i++) {
        struct step *outer = make->step;
        if (strings_contain(&make->files, places.items[i]) || !chain_enter(outer))
            continue;
        strings_add(&make->files, places.items[i]);
        chain_file(outer, places.items[i], LANGUAGE_DATA);
        const char *loaded = chain_load(places.items[i]);
        char *text = text_format("%s", loaded ? loaded : "");
        for (char *joint = text; (joint = strstr(joint, "\\\n"));)
            memset(joint, ' ', 2 + (joint[2] == '\t'));
        struct strings lines = strings_split(text, '\n');
        make->step = chain_step(outer, places.items[i], NULL);
        for (size_t j = 0; j < lines.count; j++)
            read_line(make, places.items[i], lines.items[j]);
        make->step = outer;
        chain_leave(outer);
    }
}

static bool makes(const struct make_rule *rule, const char *target)
{
    for (size_t i = 0; i < rule->targets.count; i++) {
        const char *name = rule->targets.items[i];
        const char *stem = strchr(name, '%');
        if (stem ? strncmp(name, target, stem - name) == 0 && text_ends_with(target, stem + 1)
                 : text_equal(name, target))
            return true;
    }
    return false;
}

static void reach(struct makefile *make, const char *target)
{
    if (!chain_enter(make->step))
        return;
    for (struct make_rule *rule = make->rules; rule != make->rules + make->count; rule++) {
        if (rule->is_reached || !makes(rule, target))
            continue;
        rule->is_reached = true;
        variable_set(&make->variables, "<",
                     rule->prerequisites.count ? rule->prerequisites.items[0] : "");
        variable_set(&make->variables, "@", target);
        for (size_t i = 0; i < rule->recipe.count; i++) {
            const char *line = expand(make, rule->recipe.items[i]);
            follow_shell(chain_step(make->step, rule->file, target), line + strspn(line, "@+- \t"));
        }
        for (size_t i = 0; i < rule->prerequisites.count; i++)
            reach(make, rule->prerequisites.items[i]);
    }
    chain_leave(make->step);
}

static const char *default_goal(const struct makefile *make)
{
    const char *goal = variable_find(make->variables, ".DEFAULT_GOAL");
    for (size_t i = 0; i < make->count && !goal; i++) {
        const struct strings *targets = &make->rules[i].targets;
        if (targets->count && *targets->items[0] != '.' && !strchr(targets->items[0], '%'))
            goal = targets->items[0];
    }
    return goal ? goal : "";
}

void follow_make(struct step *step, struct strings arguments)
{
    if (!chain_once(step, text_format("make %s in %s", strings_join(&arguments, " "),
                                      strings_join(&step->directories, " "))))
        return;
    struct step *within = allocate(1, sizeof *within);
    *within = *step;
    struct makefile make = {.step = within};
    struct strings files = {0};
    struct strings goals = {0};
    for (size_t i = 0; i < arguments.count; i++) {
        const char *word = arguments.items[i];
        const char *next = i + 1 < arguments.count ? arguments.items[i + 1] : "";
        if (text_after(word, "-C") || text_after(word, "--directory=")) {
            const char *directory = word[1] == '-' ? strchr(word, '=') + 1
                                    : word[2]      ? word + 2
                                                   : next;
            struct strings places = chain_places(within, directory);
            within->directories = places.count ? places : within->directories;
            i += directory == next;
        } else if (name_matches_any(word, "-f --file")) {
            strings_add(&files, next);
            i++;
        } else if (*word != '-' && !strchr(word, '=') && word[strspn(word, "0123456789")]) {
            strings_add(&goals, word);
        }
    }
    if (!files.count)
        files = strings_split("GNUmakefile makefile Makefile", ' ');
    for (size_t i = 0; i < files.count; i++)
        read_makefile(&make, files.items[i]);
    if (!goals.count)
        strings_add(&goals, default_goal(&make));
    for (size_t i = 0; i < goals.count && make.count; i++)
        reach(&make, goals.items[i]);
}
