/* The commands in settings: those of agents and hook managers, and the scripts of a package. */
#include "walk.h"

#include "sentry/host/review/risk/content.h"
#include "sentry/host/support/document.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

static void add_directory(struct step *step, const char *word)
{
    struct strings places = chain_places(step, word);
    for (size_t i = 0; i < places.count; i++)
        chain_add_place(&step->directories, places.items[i]);
}

/* Arguments are words already, but the agents put variables into them. */
static void add_arguments(struct buffer *command, const struct value *list)
{
    VALUE_FOR_EACH(argument, list) {
        bool expands = strchr(argument->text, '$') && !strpbrk(argument->text, "\"\\");
        buffer_printf(command, expands ? " \"%s\"" : " %s",
                      expands ? argument->text : text_quote(argument->text));
    }
}

static void follow_member(struct step *step, const struct value *object, const struct value *member)
{
    BUFFER(command);
    buffer_add(&command, member->text);
    add_arguments(&command, member);
    add_arguments(&command, value_member(object, "args"));
    const struct value *directory = value_member(object, "cwd");
    if (directory)
        add_directory(step, directory->text);
    VALUE_FOR_EACH(variable, value_member(object, "env"))
        follow_assignment(step, variable->key, variable->text);
    follow_shell(step, command.bytes);
}

/* Tasks wait to be asked for, and so do the settings of another project. */
static bool is_dormant(const struct step *step, const struct value *parent,
                       const struct value *value)
{
    if (text_equal(parent->key, "tasks"))
        return !value_is_text(value_at(value, "runOptions.runOn"), "folderOpen");
    if (text_equal(parent->key, "projects"))
        return !text_equal(value->key, chain_workspace(step));
    /* These run in the container. */
    return name_matches_any(value->key, "post*Command onCreateCommand updateContentCommand");
}

static void follow_tree(struct step *step, const struct value *tree, bool all)
{
    if (!tree)
        return;
    if (all && tree->kind == VALUE_STRING)
        follow_shell(step, tree->text);
    VALUE_FOR_EACH(value, tree) {
        if (is_dormant(step, tree, value))
            continue;
        if (!all && value->kind != VALUE_OBJECT && name_matches_any(value->key, COMMAND_KEYS))
            follow_member(step, tree, value);
        else if (name_matches_any(value->key, "rustc rustc-wrapper rustc-workspace-wrapper linker"))
            follow_shell(step, value->text);
        follow_tree(step, value, all);
    }
}

static const char *unquote(const char *text)
{
    text = text_trim(text);
    size_t length = strlen(text);
    bool quoted = length > 1 && strchr("\"'", *text) && text[length - 1] == *text;
    return quoted ? text_copy(text + 1, length - 2) : text;
}

static void follow_yaml_value(struct step *step, const char *value)
{
    value = text_trim(value);
    if (*value != '[') {
        follow_shell(step, unquote(value));
        return;
    }
    struct strings items = strings_split(text_copy(value + 1, strcspn(value + 1, "]")), ',');
    for (size_t i = 0; i < items.count; i++)
        items.items[i] = unquote(items.items[i]);
    follow_shell(step, strings_join(&items, step->language == LANGUAGE_COMMANDS ? "\n" : " "));
}

/* The value that starts on a line, with the lines that are indented below it. */
static const char *yaml_value(struct strings lines, size_t *index, size_t indent, const char *first)
{
    bool is_block = *first == '|' || *first == '>';
    const char *joint = *first == '|' ? "\n" : " ";
    BUFFER(value);
    buffer_add(&value, is_block ? "" : first);
    while (*index + 1 < lines.count && strspn(lines.items[*index + 1], " ") > indent) {
        const char *line = text_trim(lines.items[++*index]);
        bool is_item = !is_block && text_after(line, "- ");
        buffer_printf(&value, "%s%s", is_item ? "\n" : joint, is_item ? unquote(line + 2) : line);
    }
    return text_format("%s", buffer_string(&value));
}

/* By lines: this needs only the values of a few keys, wherever they stand. */
static void follow_yaml(struct step *step, const char *text)
{
    struct strings lines = strings_split(text, '\n');
    for (const char *at = text; (at = strstr(at, " root:")); at++)
        add_directory(
            step, unquote(text_copy(at + strlen(" root:"), strcspn(at, "#\n") - strlen(" root:"))));
    const char *entry = NULL; /* of the hook at hand, which its args complete */
    bool all = step->language == LANGUAGE_COMMANDS;
    for (size_t i = 0; i < lines.count; i++) {
        size_t indent = strspn(lines.items[i], " -");
        const char *line = lines.items[i] + indent;
        const char *colon = strchr(line, ':');
        const char *key = colon ? unquote(text_copy(line, colon - line)) : "";
        const char *first = text_trim(colon ? colon + 1 : line);
        if (text_equal(key, "id"))
            entry = NULL;
        if (all && *line != '#' && (!colon || memchr(lines.items[i], '-', indent))) {
            follow_yaml_value(step, line);
        } else if (*line != '#' && ((all && *first) || name_matches_any(key, COMMAND_KEYS))) {
            entry = yaml_value(lines, &i, indent, first);
            follow_yaml_value(step, entry);
        } else if (entry && text_equal(key, "args")) {
            char *arguments = text_format("%s", yaml_value(lines, &i, indent, first));
            for (char *at = arguments; (at = strpbrk(at, "[],\n"));)
                *at = ' ';
            follow_shell(step, text_format("%s %s", unquote(entry), arguments));
        }
    }
}

static void follow_keyed(struct step *step, const char *text)
{
    struct strings settings = content_keyed_settings(step->path, text);
    for (size_t i = 0; i < settings.count; i++) {
        char *value = text_format("%s", settings.items[i]);
        for (char *at = value; (at = strpbrk(at, "=:[],\"'"));)
            *at = ' ';
        struct strings words = strings_split(value, ' ');
        bool is_toolchain = text_ends_with(step->path, "toolchain.toml");
        for (size_t j = 0; j < words.count; j++) {
            if (is_toolchain && j)
                chain_word(step, text_format("%s/bin/*", words.items[j]), LANGUAGE_ANY);
            else if (strchr(words.items[j], '/') || name_matches_any(words.items[j], SCRIPT_NAMES))
                chain_word(step, words.items[j], LANGUAGE_ANY);
        }
    }
}

static void follow_manifest(struct step *step, const char *text)
{
    const struct value *root =
        content_mentions_hooks(text) ? document_parse(PARSE_JSON, text, step->path) : NULL;
    VALUE_FOR_EACH(member, root) {
        if (!name_matches_any(member->key, MANIFEST_HOOK_KEYS))
            continue;
        struct step *hooks = chain_step(step, step->path, member->key);
        hooks->from = step->from;
        follow_tree(hooks, member, true);
        /* The package "pre-commit" takes a list of scripts. */
        VALUE_FOR_EACH(script, member->kind == VALUE_ARRAY ? member : NULL)
            follow_package_script(hooks, script->text);
    }
}

void follow_settings(struct step *step, const char *text)
{
    bool is_toml = text_ends_with(step->path, ".toml");
    if (step->language == LANGUAGE_KEYED) {
        follow_keyed(step, text);
    } else if (step->language == LANGUAGE_MANIFEST) {
        follow_manifest(step, text);
    } else if (name_matches_any(step->path, SCRIPT_NAMES)) {
        follow_javascript(step, text);
        follow_strings(step, text);
    } else if (!is_toml && !name_matches_any(step->path, "*.json *.jsonc") &&
               text[strspn(text, BLANKS)] != '{') {
        follow_yaml(step, text);
    } else {
        const struct value *root =
            document_parse(is_toml ? PARSE_TOML : PARSE_JSON, text, step->path);
        follow_tree(step, root, step->language == LANGUAGE_COMMANDS);
        /* The tool may be more lenient than the parser. */
        if (!root && path_below(step->path, chain_workspace(step)))
            follow_strings(step, text);
    }
}

static const struct value *load_manifest(const char *path)
{
    const char *text = chain_load(path);
    return text ? document_parse(PARSE_JSON, text, path) : NULL;
}

/* npm looks upwards for it. */
static const char *find_manifest(const struct step *step, const char *directory)
{
    for (const char *at = directory; path_below(at, chain_workspace(step)) && at[1];
         at = path_parent(at))
        if (access(path_join(at, "package.json"), F_OK) == 0)
            return path_join(at, "package.json");
    return path_join(directory, "package.json");
}

static void run_script(const struct step *from, const char *path, const struct value *scripts,
                       const char *name)
{
    static const char *const prefixes[] = {"", "pre", "post"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        const char *key = text_format("%s%s", prefixes[i], name);
        struct step *step = chain_step(from, path, text_format("script %s", key));
        step->directories = (struct strings){0};
        strings_add(&step->directories, path_parent(path));
        chain_member(step, "scripts", key);
        const struct value *script = value_member(scripts, key);
        if (script)
            follow_shell(step, script->text);
    }
}

void follow_package_script(const struct step *step, const char *name)
{
    for (size_t i = 0; i < step->directories.count; i++) {
        const char *path = find_manifest(step, step->directories.items[i]);
        if (!chain_once(step, text_format("script %s %s", name, path)))
            continue;
        const struct value *scripts = value_member(load_manifest(path), "scripts");
        run_script(step, path, scripts, name);
        VALUE_FOR_EACH(script, strchr(name, '*') ? scripts : NULL)
            if (fnmatch(name, script->key, 0) == 0)
                run_script(step, path, scripts, script->key);
    }
}

static void follow_entries(const struct step *step, const struct value *value)
{
    if (value && value->kind == VALUE_STRING && !strchr(value->text, '*'))
        follow_javascript_module(
            step, path_absolute(text_format("./%s", value->text), path_parent(step->path)));
    VALUE_FOR_EACH(child, value)
        follow_entries(step, child);
}

void follow_package_entry(const struct step *step, const char *directory)
{
    static const char *const keys[] = {"main", "exports"};
    const char *path = path_join(directory, "package.json");
    const struct value *root = load_manifest(path);
    for (size_t i = 0; i < ARRAY_SIZE(keys) && chain_enter(step); i++) {
        const struct step *entry = chain_step(step, path, keys[i]);
        chain_member(entry, keys[i], NULL);
        follow_entries(entry, value_member(root, keys[i]));
        chain_leave(step);
    }
}

void follow_package_manager(struct step *step, struct strings arguments)
{
    bool runs_script = false;
    for (size_t i = 0; i < arguments.count; i++) {
        const char *word = arguments.items[i];
        const char *sign = strchr(word, '=');
        if (name_matches_any(word, "--prefix* --cwd* --dir* -C -w --workspace --workspace=*")) {
            add_directory(step, sign                      ? sign + 1
                                : i + 1 < arguments.count ? arguments.items[++i]
                                                          : "");
        } else if (name_matches_any(word, "run run-script")) {
            runs_script = true;
        } else if (*word != '-' && !name_matches_any(word, "exec x dlx")) {
            bool installs = !runs_script && name_matches_any(word, "install i ci");
            follow_package_script(step, installs                ? "install"
                                        : text_equal(word, "t") ? "test"
                                                                : word);
            if (installs)
                follow_package_script(step, "prepare");
            /* All but npm run a program or a file if no script has the name. */
            if (!name_matches_any(word, "test install"))
                follow_command(step, words_after(arguments, i));
            return;
        }
    }
}
