/* The command table and the command line. */
#pragma once

#include "sentry/host/policy/settings.h"

enum operand_style {
    OPERANDS_NONE,
    OPERANDS_ANY,     /* among the options, in any order */
    OPERANDS_COMMAND, /* the first one ends the options */
};

struct command {
    const char *name;
    unsigned groups;
    enum operand_style operands;
    const char *synopsis;
    const char *summary;
    const char *examples; /* one a line */
};

enum command_id {
#define COMMAND(name, ...) COMMAND_##name,
#define TOOL COMMAND
#include "commands.inc"
#undef COMMAND
    COMMAND_TOTAL,
};
extern const struct command commands[COMMAND_TOTAL];

/* Each gets the command line as parsed, and returns the exit status. */
typedef int command_function(struct settings *settings);
#define COMMAND(name, ...) command_function command_##name;
#include "commands.inc"
#undef COMMAND
#undef TOOL

/* Fails with a suggestion if there is no such command. */
enum command_id command_find(const char *name);
/* Parses the arguments of main. Answers --help and --version itself, and exits. */
enum command_id command_line_parse(char **arguments, struct settings *settings);
/* Returns the status, unless standard output could not be written. */
int command_finish(int status);

void help_print_overview(FILE *output);
void help_print_command(const struct command *command);
