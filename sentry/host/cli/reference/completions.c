/* Completion for bash and zsh: commands, their options, and then the sandboxed command's own. */
#include "reference.h"

#include "sentry/host/policy/profile.h"

/* The values that an option takes, separated by spaces; "" if they cannot be listed. */
static const char *choices(enum option_id option)
{
    struct strings profiles = profile_names();
    if (option == OPTION_PROFILE)
        return strings_join(&profiles, " ");
    if (option == OPTION_ALLOW || option == OPTION_DENY)
        return "@npm @anthropic @openai";
    return option == OPTION_DIAGNOSTIC ? SETTINGS_DIAGNOSTICS : "";
}

static void print_bash_command(const struct command *command)
{
    printf("    %s) nested=%d options='", command->name, command->operands == OPERANDS_COMMAND);
    for (enum option_id option = 0; option < OPTION_TOTAL; option++) {
        if (option_rows[option].groups & command->groups)
            printf(" --%s", option_rows[option].name);
    }
    puts("' ;;");
}

void bash_completion_print(void)
{
    puts("# shellcheck shell=bash disable=SC2207\n"
         "_interpose() {\n"
         "    local word=${COMP_WORDS[COMP_CWORD]} options='' nested=0 i\n"
         "    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then");
    fputs("        COMPREPLY=($(compgen -W '--help --version", stdout);
    for (enum command_id id = 0; id < COMMAND_TOTAL; id++)
        printf(" %s", commands[id].name);
    puts("' -- \"$word\"))\n        return\n    fi\n    case ${COMP_WORDS[1]} in");
    for (enum command_id id = 0; id < COMMAND_TOTAL; id++)
        print_bash_command(&commands[id]);
    puts("    esac\n"
         "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
         "        [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
         "        if ((nested)) && declare -F _command_offset >/dev/null; then\n"
         "            _command_offset $((i + 1))\n"
         "        elif ((nested && i + 1 == COMP_CWORD)); then\n"
         "            COMPREPLY=($(compgen -c -- \"$word\"))\n"
         "        fi\n"
         "        return\n"
         "    done\n"
         "    [[ $word == -* ]] || options=''\n"
         "    case ${COMP_WORDS[COMP_CWORD - 1]} in");
    for (enum option_id option = 0; option < OPTION_TOTAL; option++) {
        if (*choices(option))
            printf("    --%s) options='%s' ;;\n", option_rows[option].name, choices(option));
    }
    puts("    esac\n"
         "    COMPREPLY=($(compgen -W \"$options\" -- \"$word\"))\n"
         "}\n"
         "complete -o default -F _interpose interpose");
}

static void print_zsh_option(enum option_id option)
{
    const struct option_row *row = &option_rows[option];
    const char *value = "";
    if (row->kind != KIND_FLAG) {
        bool is_path = row->kind == KIND_PATH || row->kind == KIND_PATHS;
        const char *action = *choices(option) ? text_format("(%s)", choices(option)) : " ";
        value = text_format(":%s:%s", backslashed(row->argument, ":"), is_path ? "_files" : action);
    }
    printf(" \\\n        %s",
           text_quote(text_format("%s--%s%s[%s]%s", option_repeats(option) ? "*" : "", row->name,
                                  *value ? "=" : "", backslashed(row->help, "[]"), value)));
}

void zsh_completion_print(void)
{
    static const char *const operands[] = {
        [OPERANDS_NONE] = "",
        [OPERANDS_ANY] = " '*:path:_files'",
        [OPERANDS_COMMAND] = " '*:::command:_normal'",
    };
    puts("#compdef interpose\n\nlocal -a known=(");
    for (enum command_id id = 0; id < COMMAND_TOTAL; id++)
        printf("    %s\n",
               text_quote(text_format("%s:%s", commands[id].name, commands[id].summary)));
    puts(")\nif ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
         "    _describe command known\n    return\nfi\n"
         "shift words\n((CURRENT--))\ncase $words[1] in");
    for (enum command_id id = 0; id < COMMAND_TOTAL; id++) {
        printf("%s)\n    _arguments -S", commands[id].name);
        for (enum option_id option = 0; option < OPTION_TOTAL; option++) {
            if (option_rows[option].groups & commands[id].groups)
                print_zsh_option(option);
        }
        printf("%s\n    ;;\n", operands[commands[id].operands]);
    }
    puts("esac");
}
