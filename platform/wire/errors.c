/* See errors.h. */
#include "errors.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MESSAGE_BYTES (8 * KIB)

/* On a chain, so that none is a leak. */
struct copy {
    struct copy *previous;
    char text[];
};

static _Thread_local char latest[MESSAGE_BYTES];
static _Thread_local struct copy *last_copy;

int error_set(const char *format, ...)
{
    int error = errno;
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    memcpy(latest, message, strlen(message) + 1);
    errno = error;
    return -1;
}

int error_set_errno(const char *action, const char *path)
{
    return error_set("cannot %s %.1000s: %m", action, *path ? path : ".");
}

const char *error_message(void)
{
    int error = errno;
    struct copy *copy = malloc(sizeof(*copy) + strlen(latest) + 1);
    errno = error;
    if (!copy)
        return latest;
    copy->previous = last_copy;
    last_copy = copy;
    return memcpy(copy->text, latest, strlen(latest) + 1);
}
