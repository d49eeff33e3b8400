/* The message that goes with the latest failure. support.h has the convention. */
#include "host/support.h"

#include <errno.h>

static const char *latest = "";

int error_set(const char *format, ...)
{
    int error = errno;
    va_list arguments;
    va_start(arguments, format);
    latest = text_format_list(format, arguments);
    va_end(arguments);
    errno = error;
    return -1;
}

int error_set_errno(const char *action, const char *path)
{
    return error_set("cannot %s %.1000s: %m", action, *path ? path : ".");
}

const char *error_message(void)
{
    return latest;
}
