/*
 * Every command, once: (name, option groups, operands, synopsis, summary, examples). NAME.c defines
 * command_NAME. A COMMAND runs in interpose and may use only libc; a TOOL runs in interpose-tools.
 */
/* clang-format off */
COMMAND(help, 0, OPERANDS_ANY, "[COMMAND]",
        "Print the list of commands, or the help of one",
        "interpose help run\n")
/* clang-format on */
