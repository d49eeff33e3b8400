/* Lines for the user. Each is escaped and leaves in one write, so it cannot drive a terminal. */
#include "host/support.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static void (*diversion)(const char *message, bool fatal);

void messages_divert(void (*function)(const char *message, bool fatal))
{
    diversion = function;
}

PRINTF_LIKE(2, 0) static void print_line(bool fatal, const char *format, va_list arguments)
{
    const char *message = text_format_list(format, arguments);
    struct rlimit files;
    if (fatal && errno == EMFILE && getrlimit(RLIMIT_NOFILE, &files) == 0)
        message = text_format("%s; raise ulimit -n, which is %lu", message, files.rlim_cur);
    if (diversion) {
        diversion(message, fatal);
        return;
    }
    const char *line = text_escape(message);
    fflush(stdout);
    fputs(text_format("interpose: %s\n", line), stderr);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(true, format, arguments);
    va_end(arguments);
    exit(EXIT_REFUSED);
}

void notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(false, format, arguments);
    va_end(arguments);
}

bool colour_wanted(int descriptor)
{
    const char *refused = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    if ((refused && *refused) || (terminal && text_equal(terminal, "dumb")))
        return false;
    return isatty(descriptor);
}
