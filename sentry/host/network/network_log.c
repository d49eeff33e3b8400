/* A line is one write to a file opened for appending, so that several runs can share a log. */
#include "network_log.h"

#include "host/support.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define LOG_VERSION 1

static int log_descriptor = -1;

void network_log_open(const char *path)
{
    log_descriptor = file_open_log(path, O_APPEND);
    if (log_descriptor < 0 && errno == ELOOP)
        fail("the log %s; give --log the file itself", error_message());
    if (log_descriptor < 0)
        fail("%s; give --log a file that you can write", error_message());
}

bool network_log_is_open(void)
{
    return log_descriptor >= 0;
}

void network_log_write(const char *event, const char *members)
{
    if (!network_log_is_open())
        return;
    struct timespec now;
    struct tm calendar;
    char seconds[32];
    char start[128];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&now.tv_sec, &calendar));
    snprintf(start, sizeof(start), "{\"version\":%d,\"time\":\"%s.%03ldZ\",\"event\":\"%s\",",
             LOG_VERSION, seconds, now.tv_nsec / 1000000, event);
    struct iovec parts[] = {{start, strlen(start)}, {(char *)members, strlen(members)}, {"}\n", 2}};
    if (writev(log_descriptor, parts, ARRAY_SIZE(parts)) >= 0)
        return;
    notice("cannot write the log, which ends here: %m");
    close(log_descriptor);
    log_descriptor = -1;
}

void network_log_text(const char *event, const char *key, const char *text)
{
    if (network_log_is_open())
        network_log_write(event, text_format("\"%s\":%s", key, text_json(text)));
}
