/* What follows from the host-call table, for interpose surface and for docs/host-calls.md. */
#include "surface.h"

const char *const surface_process_names[HOST_PROCESSES] = {
    [HOST_GUEST] = "guest",   [HOST_SENTRY] = "sentry",     [HOST_PROXY] = "proxy",
    [HOST_PARSER] = "parser", [HOST_UNWINDER] = "unwinder",
};

const char surface_exemption[] =
    "Recent kernels exempt uprobe and uretprobe from every filter. Both fail outside a probe.";

bool surface_has_row(struct surface surface, const struct host_call *row)
{
    return (surface.sanitizers || !row->sanitizer) && (surface.container || !row->container);
}

enum host_verdict surface_verdict(struct surface surface, const struct host_call *row)
{
    if (row->verdict != HOST_STRICT_APPROVED)
        return row->verdict;
    return surface.strict ? HOST_APPROVED : HOST_DIRECT;
}

const char *surface_verdict_name(struct surface surface, const struct host_call *row)
{
    static const char *const names[] = {
        [HOST_DIRECT] = "direct",
        [HOST_APPROVED] = "approved",
        [HOST_ANSWERED] = "answered",
        [HOST_REFUSED] = "refused",
    };
    return names[surface_verdict(surface, row)];
}

struct strings surface_names(struct surface surface, enum host_process process, bool only_direct)
{
    struct strings names = {0};
    for (const struct host_call *row = host_calls; row < host_calls + host_call_count; row++) {
        enum host_verdict verdict = surface_verdict(surface, row);
        if (row->process == process && surface_has_row(surface, row) &&
            (verdict == HOST_DIRECT || (verdict == HOST_APPROVED && !only_direct)) &&
            !strings_contain(&names, row->name))
            strings_add(&names, row->name);
    }
    return strings_sort(names);
}

size_t surface_total(struct surface surface)
{
    struct strings guest = surface_names(surface, HOST_GUEST, false);
    struct strings sentry = surface_names(surface, HOST_SENTRY, false);
    size_t total = sentry.count;
    for (size_t i = 0; i < guest.count; i++)
        total += !strings_contain(&sentry, guest.items[i]);
    return total;
}
