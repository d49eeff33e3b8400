/* interpose help, and --help: printed from the command and option tables. */
#include "command.h"

#include <string.h>

#define OPTION_COLUMN 28

void help_print_overview(FILE *output)
{
    fputs("Usage: interpose COMMAND [OPTIONS]\n\n"
          "A sandbox for coding agents. Writes go to an overlay until you apply them, secrets\n"
          "are hidden, and there is no network unless you allow it.\n\nCommands:\n",
          output);
    for (enum command_id id = 0; id < COMMAND_TOTAL; id++)
        fprintf(output, "  %-9s %s\n", commands[id].name, commands[id].summary);
    fputs("\ninterpose COMMAND --help gives a command's options and examples.\n"
          "interpose --version prints the version.\n",
          output);
}

static void print_option(const struct option_row *row)
{
    const char *letter = row->letter ? text_format("-%c, ", row->letter) : "";
    const char *usage = text_trim(text_format("%s--%s %s", letter, row->name, row->argument));
    printf("  %-*s %s\n", OPTION_COLUMN, usage, row->help);
}

void help_print_command(const struct command *command)
{
    const char *usage = text_format("%s [OPTIONS] %s", command->name, command->synopsis);
    printf("Usage: interpose %s\n\n%s.\n\nOptions:\n", text_trim(usage), command->summary);
    for (enum option_id option = 0; option < OPTION_TOTAL; option++) {
        if (option_rows[option].groups & command->groups)
            print_option(&option_rows[option]);
    }
    struct strings examples = strings_split(command->examples, '\n');
    printf("\nExamples:\n  %s\n", strings_join(&examples, "\n  "));
}

int command_help(struct settings *settings)
{
    if (settings->operands.count == 0)
        help_print_overview(stdout);
    else
        help_print_command(&commands[command_find(settings->operands.items[0])]);
    return 0;
}
