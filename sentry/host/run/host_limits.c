/* The host's kernel does not say why it kills, nor does a guest's own mmap pass the sentry. */
#include "host_limits.h"

#include <signal.h>
#include <sys/resource.h>

static const struct {
    rlim_t low, unit;
    int resource;
    char letter;
    bool fails_unseen; /* it may make a guest fail without the sentry's knowledge */
    int signals[2];    /* of which a guest dies at it */
} limits[] = {
    {1024, 1, RLIMIT_NOFILE, 'n', false, {0}},
    {256, 1, RLIMIT_NPROC, 'u', false, {0}},
    {RLIM_INFINITY, KIB, RLIMIT_FSIZE, 'f', false, {0}},
    {RLIM_INFINITY, KIB, RLIMIT_AS, 'v', true, {0}},
    {RLIM_INFINITY, KIB, RLIMIT_DATA, 'd', true, {0}},
    {MIB, KIB, RLIMIT_STACK, 's', false, {SIGSEGV}},
    {RLIM_INFINITY, 1, RLIMIT_CPU, 't', false, {SIGXCPU, SIGKILL}},
};

void host_limits_summarize(const struct outcome *outcome)
{
    if (outcome->status == 0 || outcome->status == EXIT_TIMED_OUT)
        return;
    bool sandbox_failed = outcome->status == EXIT_REFUSED && outcome->failures.count > 0;
    struct strings suspects = {0};
    for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
        bool killed = outcome->signal && (outcome->signal == limits[i].signals[0] ||
                                          outcome->signal == limits[i].signals[1]);
        struct rlimit limit;
        if ((sandbox_failed || killed || limits[i].fails_unseen) &&
            getrlimit(limits[i].resource, &limit) == 0 && limit.rlim_cur < limits[i].low)
            strings_add(&suspects, text_format("ulimit -%c %lu", limits[i].letter,
                                               limit.rlim_cur / limits[i].unit));
    }
    if (suspects.count > 0)
        notice("the host's limits may be the cause: %s", strings_join(&suspects, ", "));
}
