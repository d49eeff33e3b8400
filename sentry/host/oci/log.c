#include "log.h"

#include "host/support.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char *log_path;
static bool as_json;
static void (*on_failure)(const char *message);

/* Opened for each line, so that it is no descriptor for a long-lived process to look after. */
static void append(const char *level, const char *message)
{
    char stamp[32];
    time_t now = time(NULL);
    strftime(stamp, sizeof(stamp), "%FT%TZ", gmtime_r(&now, &(struct tm){0}));
    int file = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0644);
    if (file < 0)
        return;
    if (as_json)
        dprintf(file, "{\"level\":\"%s\",\"msg\":%s,\"time\":\"%s\"}\n", level, text_json(message),
                stamp);
    else
        dprintf(file, "time=\"%s\" level=%s msg=%s\n", stamp, level, text_json(message));
    close(file);
}

static void report(const char *message, bool fatal)
{
    void (*undo)(const char *) = fatal ? on_failure : NULL;
    if (undo) {
        on_failure = NULL;
        undo(message);
    }
    if (log_path)
        append(fatal ? "error" : "warning", message);
    if (fatal || !log_path)
        fprintf(stderr, "interpose-oci: %s\n", text_escape(message));
    if (fatal)
        exit(EXIT_FAILURE);
}

void log_start(void)
{
    messages_divert(report);
}

void log_choose(const char *path, const char *format)
{
    as_json = text_equal(format, "json");
    if (!as_json && !text_equal(format, "text"))
        fail("--log-format is text or json, not %s", text_quote(format));
    if (!path || !path[0])
        return;
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0644);
    if (file < 0)
        fail("cannot open the log %s: %m", path);
    close(file);
    log_path = path_absolute(path, NULL);
}

void log_default_to(const char *path)
{
    if (!log_path)
        log_path = path;
}

void log_on_failure(void (*function)(const char *message))
{
    on_failure = function;
}
