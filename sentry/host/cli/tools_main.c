/* interpose-tools: the commands that need libraries. interpose passes its own arguments on. */
#include "command.h"

static command_function *const functions[COMMAND_TOTAL] = {
#define COMMAND(...) NULL,
#define TOOL(name, ...) command_##name,
#include "commands.inc"
};

int main(UNUSED int count, char **arguments)
{
    struct settings settings = {0};
    command_function *function = functions[command_line_parse(arguments, &settings)];
    if (!function)
        fail("this program is a part of interpose; run interpose itself");
    return command_finish(function(&settings));
}
