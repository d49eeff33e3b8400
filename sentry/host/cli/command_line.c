/* From the words of the command line to a command and its settings. Options are never abbreviated.
 */
#include "command.h"

#include <stdlib.h>
#include <string.h>

const struct command commands[COMMAND_TOTAL] = {
#define COMMAND(name, groups, ...) {#name, (groups) | FOR_ALL, __VA_ARGS__},
#define TOOL COMMAND
#include "commands.inc"
};

enum command_id command_find(const char *name)
{
    struct strings names = {0};
    for (enum command_id id = 0; id < COMMAND_TOTAL; id++) {
        if (text_equal(commands[id].name, name))
            return id;
        strings_add(&names, commands[id].name);
    }
    const char *likely = text_suggest(name, &names);
    if (likely)
        fail("unknown command %s; did you mean %s?", text_quote(name), likely);
    fail("unknown command %s; see interpose --help", text_quote(name));
}

static enum option_id find_option(const struct command *command, const char *word)
{
    for (enum option_id option = 0; option < OPTION_TOTAL; option++) {
        const struct option_row *row = &option_rows[option];
        if ((row->groups & command->groups) && row->letter && row->letter == word[1] && !word[2])
            return option;
    }
    const char *name = word + strspn(word, "-");
    enum option_id option = option_named(name, command->groups);
    if (option != OPTION_TOTAL && name == word + 2)
        return option;
    const char *hint = option_hint(name, command->groups, "--");
    if (!*hint)
        hint = text_format("; see interpose %s --help", command->name);
    fail("%s has no option %s%s", command->name, text_quote(word), hint);
}

/* Returns the last word that it used. */
static char **parse_option(const struct command *command, char **words, struct settings *settings)
{
    const char *equals = strchrnul(*words, '=');
    enum option_id option = find_option(command, text_copy(*words, equals - *words));
    const struct option_row *row = &option_rows[option];
    const char *value = *equals ? equals + 1 : "";
    if (row->kind == KIND_FLAG && *equals)
        fail("--%s takes no value", row->name);
    if (row->kind != KIND_FLAG && !*equals) {
        value = *++words;
        if (!value || text_equal(value, "--"))
            fail("--%s needs a value: --%s %s", row->name, row->name, row->argument);
    }
    settings_add(settings, option, value, (struct origin){.layer = LAYER_COMMAND_LINE});
    return words;
}

static void parse_words(const struct command *command, char **words, struct settings *settings)
{
    bool options_ended = false;
    for (; *words; words++) {
        if (options_ended || (*words)[0] != '-' || !(*words)[1]) {
            strings_add(&settings->operands, *words);
            options_ended |= command->operands == OPERANDS_COMMAND;
        } else if (text_equal(*words, "--")) {
            options_ended = true;
        } else {
            words = parse_option(command, words, settings);
        }
    }
}

int command_finish(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("cannot write to standard output: %m");
    return status;
}

enum command_id command_line_parse(char **arguments, struct settings *settings)
{
    const char *first = arguments[0] ? arguments[1] : NULL;
    if (!first) {
        help_print_overview(stderr);
        exit(EXIT_REFUSED);
    }
    if (text_equal(first, "--version") || text_equal(first, "-V")) {
        puts("interpose " INTERPOSE_VERSION);
        exit(command_finish(0));
    }
    if (text_equal(first, "--help") || text_equal(first, "-h"))
        first = "help";
    if (first[0] == '-')
        fail("%s is not a command, and options follow the command; see interpose --help",
             text_quote(first));

    enum command_id id = command_find(first);
    const struct command *command = &commands[id];
    parse_words(command, arguments + 2, settings);
    if (settings_has(settings, OPTION_HELP)) {
        help_print_command(command);
        exit(command_finish(0));
    }
    if (command->operands == OPERANDS_NONE && settings->operands.count > 0)
        fail("%s takes no operand, but got %s", first, text_quote(settings->operands.items[0]));
    return id;
}
