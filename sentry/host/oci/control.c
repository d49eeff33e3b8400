/* interpose-oci kill, delete, pause, resume and update. */
#include "cgroups.h"
#include "config.h"
#include "sentry/host/run/join.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LAST_SIGNAL 64
#define STATUS_ALIVE (STATUS_CREATED | STATUS_RUNNING | STATUS_PAUSED)

static int parse_signal(const char *text)
{
    char *rest;
    long number = strtol(text, &rest, 10);
    if (rest != text && !*rest && number >= 0 && number <= LAST_SIGNAL)
        return (int)number;
    const char *name = strncasecmp(text, "SIG", strlen("SIG")) == 0 ? text + strlen("SIG") : text;
    for (int known = 1; known <= SIGSYS; known++) {
        if (strcasecmp(sigabbrev_np(known), name) == 0)
            return known;
    }
    fail("unknown signal %s; give a name, as TERM, or a number up to %d", text_quote(text),
         LAST_SIGNAL);
}

int oci_kill(const struct invocation *invocation)
{
    int signal = parse_signal(invocation->operands.count ? invocation->operands.items[0] : "TERM");
    bool all = flag_is_set(invocation, FLAG_ALL);
    /* containerd kills all that is left of a container once its first process has gone. */
    struct container container = container_open(
        invocation, "signal", STATUS_ALIVE | STATUS_CREATING | (all ? STATUS_STOPPED : 0));
    if (signal == SIGKILL) {
        container_kill(&container);
        return 0;
    }
    int control_socket = control_socket_connect(container.directory);
    /* Nobody empties a paused container's queue. */
    if (control_socket >= 0 && container_status(&container) == STATUS_PAUSED)
        fcntl(control_socket, F_SETFL, O_NONBLOCK);
    if (control_socket >= 0 &&
        control_socket_send(control_socket, CONTROL_SIGNAL, signal,
                            all ? SIGNAL_EVERYONE : SIGNAL_THE_COMMAND) < 0 &&
        errno == EAGAIN)
        fail("too many signals wait for %s; resume it first", container.id);
    return 0;
}

int oci_delete(const struct invocation *invocation)
{
    struct container container;
    if (!flag_is_set(invocation, FLAG_FORCE))
        container =
            container_open(invocation, "delete (without --force)", STATUS_STOPPED | STATUS_CREATED);
    else if (!container_find(container_root(invocation), invocation->id, &container))
        return 0;
    container_destroy(&container);
    return 0;
}

int oci_pause(const struct invocation *invocation)
{
    struct container container =
        container_open(invocation, "pause", STATUS_CREATED | STATUS_RUNNING);
    cgroups_freeze(&container.cgroups, true);
    return 0;
}

int oci_resume(const struct invocation *invocation)
{
    struct container container = container_open(invocation, "resume", STATUS_PAUSED);
    cgroups_freeze(&container.cgroups, false);
    return 0;
}

/* "64m" as a JSON number; null if the flag is not there. */
static const char *flag_number(const struct invocation *invocation, enum flag flag)
{
    static const char units[] = "bkmgt";
    const char *text = flag_text(invocation, flag, NULL);
    if (!text)
        return "null";
    char *rest;
    long number = strtol(text, &rest, 10);
    const char *unit = *rest ? strchr(units, tolower((unsigned char)*rest)) : units;
    if (rest == text || !unit || (*rest && rest[1 + strspn(rest + 1, "iIbB")]) ||
        __builtin_mul_overflow(number, 1L << 10 * (unit - units), &number))
        fail("--%s takes a whole number, perhaps with k, m or g after it", flag_name(flag));
    return text_format("%ld", number);
}

static struct field requested_resources(const struct invocation *invocation)
{
    const char *path = flag_text(invocation, FLAG_RESOURCES, NULL);
    if (path && text_equal(path, "-")) {
        char *text = allocate(DOCUMENT_BYTES_MAX + 1, 1);
        if (fread(text, 1, DOCUMENT_BYTES_MAX, stdin) == 0)
            fail("--resources -: there is nothing on standard input");
        return field_parse(text, "standard input");
    }
    if (path)
        return field_load(path);
    return field_parse(
        text_format(
            "{\"memory\":{\"limit\":%s,\"swap\":%s,\"reservation\":%s},\"pids\":{\"limit\":%s},"
            "\"cpu\":{\"quota\":%s,\"period\":%s,\"shares\":%s,\"cpus\":%s,\"mems\":%s}}",
            flag_number(invocation, FLAG_MEMORY), flag_number(invocation, FLAG_MEMORY_SWAP),
            flag_number(invocation, FLAG_MEMORY_RESERVATION),
            flag_number(invocation, FLAG_PIDS_LIMIT), flag_number(invocation, FLAG_CPU_QUOTA),
            flag_number(invocation, FLAG_CPU_PERIOD), flag_number(invocation, FLAG_CPU_SHARE),
            text_json(flag_text(invocation, FLAG_CPUSET_CPUS, "")),
            text_json(flag_text(invocation, FLAG_CPUSET_MEMS, ""))),
        "the command line");
}

int oci_update(const struct invocation *invocation)
{
    struct container container = container_open(invocation, "update", STATUS_ALIVE);
    struct field resources = requested_resources(invocation);
    config_note_resources(resources);
    resources_apply(&container.cgroups, resources);
    return 0;
}
