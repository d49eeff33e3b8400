/* Which words of a command name something that runs. */
#include "walk.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

/* After these and their options comes another command. */
#define PREFIXES \
    "if then else elif do while until ! { time exec env command builtin nohup nice sudo xargs " \
    "timeout stdbuf setsid export local readonly declare npx pnpx bunx uvx cross-env corepack"
/* The same, after "run" or "exec". */
#define RUNNERS "uv poetry pipenv pdm hatch rye pipx bundle conda mise pixi"
#define SOURCING ". source source_env source_env_if_exists"
#define PACKAGE_MANAGERS "npm pnpm yarn bun"
/* Whatever these are given, it is text to them. */
#define INERT "echo printf which type hash test [[] [[][[] grep git die log* warn* error info"
#define PRELOAD_OPTIONS "-r --require --import --loader --experimental-loader --preload"

enum language language_of_program(const char *name)
{
    if (name_matches_any(name, "sh bash dash zsh ksh ash fish"))
        return LANGUAGE_SHELL;
    if (name_matches_any(name, "python python[0-9]* pypy pypy3"))
        return LANGUAGE_PYTHON;
    if (name_matches_any(name, "node nodejs tsx ts-node deno bun zx jiti"))
        return LANGUAGE_JAVASCRIPT;
    return name_matches_any(name, "ruby perl php lua Rscript pwsh") ? LANGUAGE_OTHER : LANGUAGE_ANY;
}

static void add_places(struct step *step, struct strings *list, const char *word)
{
    struct strings places = chain_places(step, word);
    for (size_t i = 0; i < places.count; i++)
        chain_add_place(list, places.items[i]);
}

static void change_directory(struct step *step, const char *word)
{
    add_places(step, &step->directories, word);
    for (size_t i = 0; i < step->homes.count && text_equal(word, UNKNOWN); i++)
        chain_add_place(&step->directories, step->homes.items[i]);
    if (text_equal(word, UNKNOWN))
        chain_add_place(&step->directories, chain_workspace(step));
}

void follow_assignment(struct step *step, const char *name, const char *value)
{
    if (text_equal(name, "PATH")) {
        chain_search_path(step, value);
        return;
    }
    variable_set(&step->variables, name, value);
    if (text_equal(name, "PYTHONPATH")) {
        struct strings words = strings_split(value, ':');
        for (size_t i = 0; i < words.count; i++)
            add_places(step, &step->modules, words.items[i]);
    } else if (text_equal(name, "NODE_OPTIONS")) {
        follow_shell(step, text_format("node %s", value));
    } else if (name_matches_any(name, "BASH_ENV PYTHONSTARTUP LD_PRELOAD")) {
        chain_word(step, value, LANGUAGE_ANY);
    }
}

static bool take_assignment(struct step *step, const char *word)
{
    size_t length = 0;
    while (isalnum((unsigned char)word[length]) || word[length] == '_')
        length++;
    if (!length || word[length] != '=')
        return false;
    follow_assignment(step, text_copy(word, length), word + length + 1);
    return true;
}

/* If the word is one of the options, its value, which may be the next word. */
static const char *take_option(struct strings words, size_t *index, const char *options)
{
    const char *word = words.items[*index];
    size_t length = strcspn(word, "=");
    if (*word != '-' || !name_matches_any(text_copy(word, length), options))
        return NULL;
    if (word[length])
        return word + length + 1;
    return *index + 1 < words.count ? words.items[++*index] : "";
}

static void follow_script(struct step *step, const char *word, enum language language)
{
    struct strings places = chain_places(step, word);
    for (size_t i = 0; i < places.count; i++) {
        const char *path = places.items[i];
        if (language == LANGUAGE_JAVASCRIPT)
            follow_javascript_module(step, path);
        else if (path_is_directory(path))
            chain_file(step,
                       path_join(path, language == LANGUAGE_PYTHON ? "__main__.py" : ".envrc"),
                       language);
        else
            chain_file(step, path, language);
    }
}

/* What a program loads by itself, and the code that its options name. */
static void follow_tool(struct step *step, const char *name, struct strings arguments)
{
    for (const struct tool *tool = TOOLS; tool->names; tool++) {
        struct strings files = name_matches_any(name, tool->names) ? strings_split(tool->files, ' ')
                                                                   : (struct strings){0};
        for (size_t i = 0; i < files.count; i++)
            chain_word(step, files.items[i], tool->language);
    }
    for (size_t i = 0; i < arguments.count; i++) {
        const char *file = take_option(arguments, &i, "-c --config --plugin --require --import");
        if (file && name_matches_any(file, SCRIPT_NAMES))
            chain_word(step, file, LANGUAGE_ANY);
    }
}

/* A function, or a script of the workspace's, may well run a program that it is given. */
static void follow_programs_among(struct step *step, struct strings arguments)
{
    for (size_t i = 0; i < arguments.count; i++) {
        struct strings places = chain_places(step, arguments.items[i]);
        for (size_t j = 0; j < places.count; j++)
            if (access(places.items[j], X_OK) == 0 && !path_is_directory(places.items[j]))
                chain_file(step, places.items[j], LANGUAGE_ANY);
    }
}

static void run_python_module(struct step *step, const char *name, struct strings arguments)
{
    for (size_t i = 0; i < step->directories.count; i++)
        chain_add_place(&step->modules, step->directories.items[i]);
    follow_python_module(step, text_format("%s.__main__", name));
    follow_tool(step, name, arguments);
}

static void follow_interpreter(struct step *step, enum language language, struct strings arguments)
{
    static const char *const code_options[] = {[LANGUAGE_SHELL] = "-c -[a-z]*c",
                                               [LANGUAGE_PYTHON] = "-c",
                                               [LANGUAGE_JAVASCRIPT] = "-e -p --eval --print",
                                               [LANGUAGE_OTHER] = "-e"};
    bool is_node = language == LANGUAGE_JAVASCRIPT;
    for (size_t i = 0; i < arguments.count; i++) {
        const char *word = arguments.items[i];
        const char *value = take_option(arguments, &i, code_options[language]);
        if (value) {
            for (size_t j = 0; j < step->directories.count; j++)
                chain_add_place(&step->homes, step->directories.items[j]);
            follow_text(step, language, value);
            return;
        }
        if (language == LANGUAGE_PYTHON && text_after(word, "-m")) {
            value = word[2] ? word + 2 : take_option(arguments, &i, "-m");
            run_python_module(step, value, words_after(arguments, i + 1));
            return;
        }
        if (text_equal(word, "-") ||
            (is_node && name_matches_any(word, "--test --check test lint fmt check")) ||
            (language == LANGUAGE_SHELL && text_equal(word, "-n")))
            return;
        if (is_node && (value = take_option(arguments, &i, PRELOAD_OPTIONS))) {
            follow_script(step, value, language);
        } else if (!take_option(arguments, &i, "-o -[a-z]*o -W -X -I --env-file --tsconfig") &&
                   *word != '-' && !(is_node && name_matches_any(word, "run watch"))) {
            follow_script(step, word, language);
            follow_programs_among(step, words_after(arguments, i + 1));
            return;
        }
    }
}

/* The options of a wrapper, and the numbers and placeholders that they take. */
static struct strings skip_options(struct step *step, struct strings words)
{
    size_t i = 0;
    for (; i < words.count &&
           (*words.items[i] == '-' || name_matches_any(words.items[i], "[0-9] [0-9]*[0-9smh] {}"));
         i++) {
        const char *directory = take_option(words, &i, "-C --chdir --directory --project");
        if (directory)
            change_directory(step, directory);
        else
            take_option(words, &i, "--with --package --python --from --group --extra");
    }
    return words_after(words, i);
}

static bool follow_builtin(struct step *step, const char *name, struct strings arguments)
{
    struct strings operands = arguments.count && text_equal(arguments.items[0], "--")
                                  ? words_after(arguments, 1)
                                  : arguments;
    const char *first = operands.count ? operands.items[0] : "";
    if (name_matches_any(name, SOURCING)) {
        follow_script(step, first, LANGUAGE_SHELL);
    } else if (name_matches_any(name, "cd pushd")) {
        change_directory(step, first);
    } else if (name_matches_any(name, "eval trap")) {
        follow_shell(step, strings_join(&operands, " "));
    } else if (text_equal(name, "for")) {
        struct strings values = words_after(operands, 2);
        variable_set(&step->variables, first,
                     values.count ? strings_join(&values, EITHER) : UNKNOWN);
    } else if (text_equal(name, "PATH_add")) {
        chain_search_path(step, strings_join(&operands, ":"));
    } else if (text_equal(name, "run-parts")) {
        for (size_t i = 0; i < operands.count; i++)
            chain_word(step, text_format("%s/*", operands.items[i]), LANGUAGE_ANY);
    } else if (name_matches_any(name, "dotenv dotenv_if_exists") && operands.count == 1) {
        chain_word(step, first, LANGUAGE_DATA);
    } else {
        return false;
    }
    return true;
}

static bool is_launcher(const char *word)
{
    return language_of_program(word) || name_matches_any(word, PACKAGE_MANAGERS " npx make");
}

/* A wrapper that is not known here still shows itself by the interpreter that it is given. */
static void follow_wrapped(struct step *step, struct strings arguments)
{
    for (size_t i = 0; i < arguments.count; i++) {
        bool is_option = name_matches_any(arguments.items[i], "-exec -execdir");
        if (is_option || is_launcher(arguments.items[i])) {
            follow_command(step, words_after(arguments, i + is_option));
            return;
        }
    }
}

static void follow_program(struct step *step, const char *program, struct strings arguments)
{
    const char *name = path_name(program);
    const char *first = arguments.count ? arguments.items[0] : "";
    if (name_matches_any(name, PREFIXES)) {
        if (!text_equal(name, "command") || !text_equal(first, "-v"))
            follow_command(step, skip_options(step, arguments));
    } else if (name_matches_any(name, RUNNERS)) {
        struct strings rest = skip_options(step, arguments);
        if (rest.count && name_matches_any(rest.items[0], "run exec"))
            follow_command(step, skip_options(step, words_after(rest, 1)));
    } else if (text_equal(name, "flock")) {
        follow_command(step, words_after(skip_options(step, arguments), 1));
    } else if (name_matches_any(name, PACKAGE_MANAGERS)) {
        follow_package_manager(step, arguments);
    } else if (name_matches_any(name, "npm-run-all run-s run-p concurrently")) {
        for (size_t i = 0; i < arguments.count; i++) {
            const char *script = text_after(arguments.items[i], "npm:");
            follow_package_script(step, script ? script : arguments.items[i]);
            follow_shell(step, arguments.items[i]);
        }
    } else if (name_matches_any(name, "make gmake")) {
        follow_make(step, arguments);
    } else if (language_of_program(name)) {
        follow_interpreter(step, language_of_program(name), arguments);
    } else if (name_matches_any(name, "awk gawk sed jq") && text_equal(first, "-f") &&
               arguments.count > 1) {
        chain_word(step, arguments.items[1], LANGUAGE_DATA);
    } else if (text_equal(name, "go") && text_equal(first, "run") && arguments.count > 1) {
        const char *source = arguments.items[1];
        chain_word(step, text_ends_with(source, ".go") ? source : text_format("%s/*.go", source),
                   LANGUAGE_DATA);
    } else if (text_equal(program, UNKNOWN) && name_matches_any(first, SCRIPT_NAMES)) {
        chain_word(step, first, LANGUAGE_ANY);
    } else if (!name_matches_any(name, INERT)) {
        follow_tool(step, name, arguments);
        follow_wrapped(step, arguments);
        bool is_function = variable_find(step->variables, text_format("%s()", name)) ||
                           name_matches_any(name, "run run_* try retry"); /* from a sourced file */
        if (is_function || (name != program && !strstr(program, "bin/")))
            follow_programs_among(step, arguments);
    }
}

void follow_command(struct step *step, struct strings words)
{
    while (words.count && take_assignment(step, words.items[0]))
        words = words_after(words, 1);
    if (!words.count || !chain_enter(step))
        return;
    const char *program = words.items[0];
    struct strings arguments = words_after(words, 1);
    if (strchr(program, '/') || name_matches_any(program, SCRIPT_NAMES))
        chain_word(step, program, LANGUAGE_ANY);
    else
        chain_program(step, program);
    /* A variable can hold a command with its first arguments. */
    struct strings parts = strings_split(program, strchr(program, *EITHER) ? *EITHER : ' ');
    if (parts.count > 1) {
        strings_extend(&parts, &arguments);
        follow_command(step, parts);
    } else if (!follow_builtin(step, program, arguments)) {
        follow_program(step, program, arguments);
    }
    chain_leave(step);
}
