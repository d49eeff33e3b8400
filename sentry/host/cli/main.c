/* interpose. It links only libc; commands that need more continue in interpose-tools. */
#include "command.h"

#include <fcntl.h>
#include <unistd.h>

static command_function *const functions[COMMAND_TOTAL] = {
#define COMMAND(name, ...) command_##name,
#define TOOL(...) NULL,
#include "commands.inc"
};

/* Otherwise a file that we open would take the number, and be handed to the guest as a stream. */
static void fill_standard_descriptors(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) != descriptor)
            fail("cannot open /dev/null: %m");
    }
}

int main(UNUSED int count, char **arguments)
{
    fill_standard_descriptors();
    struct settings settings = {0};
    command_function *function = functions[command_line_parse(arguments, &settings)];
    if (function)
        return command_finish(function(&settings));
    const char *tools = path_of_program("interpose-tools");
    execv(tools, arguments);
    fail("cannot start %s: %m", tools);
}
