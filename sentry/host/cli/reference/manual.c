/* interpose(1). The options of run are listed once, and the other commands refer to them. */
#include "reference.h"

#include "sentry/host/policy/policy.h"

static const char opening[] =
    ".TH INTERPOSE 1 \"\" \"interpose " INTERPOSE_VERSION "\"\n"
    ".nh\n.ad l\n"
    ".SH NAME\ninterpose \\- a sandbox for coding agents\n"
    ".SH SYNOPSIS\n.B interpose\n.I COMMAND\n.RI [ OPTIONS ]\n"
    ".SH DESCRIPTION\n"
    "interpose runs a command on a kernel of its own, in user space, which answers every system\n"
    "call. The command sees the workspace, the system's programs and the toolchains on PATH.\n"
    "Its writes go to an overlay until you apply them, files that hold secrets read as empty,\n"
    "and it has no network unless you allow some. The workspace is the enclosing git work tree,\n"
    "or else the current directory.\n"
    ".SH COMMANDS\n";

static const char closing[] =
    ".SH NETWORK RULES\n"
    ".TP\n.B example.com\nThat name, on ports 80 and 443.\n"
    ".TP\n.B db.example.com:5432\nAny TCP to that name and port.\n"
    ".TP\n.B *.example.com\nThe names below it, but not the name itself.\n"
    ".TP\n.B GET,HEAD example.com/pkg/*\nThose methods and paths.\n"
    ".TP\n.B localhost:8000\nThe host's own port.\n"
    ".TP\n.BR @npm \", \" @github:OWNER/REPO \", \" @anthropic \", \" @openai\n"
    "Installing from your npm registry; work on one repository; a model's API.\n"
    ".SH EXIT STATUS\n"
    "run exits with the command's status, or 128 plus its signal; 124 after a timeout; 125 if\n"
    "interpose itself fails or refuses; 126 if the command cannot be run; 127 if it is not found.\n"
    "apply, audit, doctor and why exit with 1 when the answer is not a plain yes.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B NO_COLOR\nIf set, nothing is coloured.\n"
    ".TP\n.BR HTTPS_PROXY \", \" NO_PROXY\nThe default for \\-\\-upstream\\-proxy.\n"
    ".SH FILES\n"
    "Policy files are JSON, with comments and trailing commas. Their keys are the long options.\n"
    ".TP\n.I " POLICY_ADMINISTRATOR_FILE "\nThe administrator's policy, which nothing exceeds.\n"
    ".TP\n.I $XDG_CONFIG_HOME/interpose/policy.json\nThe user's policy.\n"
    ".TP\n.I " POLICY_REPOSITORY_NAME "\n"
    "The repository's policy. It can only tighten the sandbox until it is trusted.\n"
    ".TP\n.I $XDG_STATE_HOME/interpose\nOverlays, and the record of what is trusted.\n"
    ".SH SEE ALSO\nThe full manual is installed in\n.IR share/doc/interpose .\n";

static const char *roff(const char *text)
{
    return backslashed(text, "-\\");
}

static void print_options(unsigned groups, unsigned left_out)
{
    for (enum option_id option = 0; option < OPTION_TOTAL; option++) {
        const struct option_row *row = &option_rows[option];
        if (!(row->groups & groups) || (row->groups & left_out))
            continue;
        printf(".TP\n%s\\fB\\-\\-%s\\fR \\fI%s\\fR\n\\&%s.\n",
               row->letter ? text_format("\\fB\\-%c\\fR, ", row->letter) : "", roff(row->name),
               row->argument, roff(row->help));
    }
}

static void print_command(const struct command *command)
{
    printf(".SS interpose %s [OPTIONS] %s\n%s.\n", command->name, roff(command->synopsis),
           roff(command->summary));
    bool as_run = command != &commands[COMMAND_run] && (command->groups & FOR_SANDBOX);
    if (as_run)
        puts("It also takes the options of run.");
    print_options(command->groups, FOR_ALL | (as_run ? FOR_RUNNING : 0));
    printf(".PP\n.RS 4\n.EX\n%s.EE\n.RE\n", roff(command->examples));
}

void manual_print(void)
{
    fputs(opening, stdout);
    for (enum command_id id = 0; id < COMMAND_TOTAL; id++)
        print_command(&commands[id]);
    fputs(closing, stdout);
}
