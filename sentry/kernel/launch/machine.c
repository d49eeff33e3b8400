/* What the sentry learns of the host before it is confined. */
#include "control.h"
#include "kernel/report.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* What the kernel implements is that of this release, whatever the host runs. */
#define RELEASE "6.12.0-interpose"

struct machine machine;

/* The total size of the lines of maps that hold this text. */
static uint64_t mapped_bytes(const char *maps, const char *name)
{
    uint64_t total = 0;
    for (const char *at = strstr(maps, name); at; at = strstr(at + 1, name)) {
        const char *line = memrchr(maps, '\n', at - maps);
        char *rest;
        uint64_t start = strtoull(line ? line + 1 : maps, &rest, 16);
        total += strtoull(rest + 1, NULL, 16) - start;
    }
    return total;
}

/* A guest's vDSO has the same size as ours. */
static void measure_vdso(void)
{
    char maps[32 * KIB];
    size_t length = 0;
    int descriptor = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    for (ssize_t count; descriptor >= 0 &&
                        (count = read(descriptor, maps + length, sizeof(maps) - 1 - length)) > 0;)
        length += count;
    if (descriptor >= 0)
        close(descriptor);
    maps[length] = 0;
    machine.vdso_bytes = mapped_bytes(maps, " [vdso]");
    machine.vvar_bytes = mapped_bytes(maps, " [vvar");
    if (!machine.vdso_bytes) {
        machine.vdso_bytes = 2 * PAGE_BYTES;
        machine.vvar_bytes = 8 * PAGE_BYTES;
    }
}

void machine_learn(void)
{
    const struct launch_record *hostname = launch_next("hostname", NULL);
    snprintf(machine.hostname, sizeof(machine.hostname), "%s", hostname ? hostname->fields[0] : "");
    snprintf(machine.domain_name, sizeof(machine.domain_name), "%s",
             hostname && hostname->fields[1][0] ? hostname->fields[1] : "(none)");
    snprintf(machine.release, sizeof(machine.release), RELEASE);
    snprintf(machine.version, sizeof(machine.version), "#1 SMP interpose " INTERPOSE_VERSION);

    struct sysinfo host;
    if (sched_getaffinity(0, sizeof(machine.cpus), (cpu_set_t *)(void *)machine.cpus) < 0 ||
        sysinfo(&host) < 0)
        report_fatal("cannot count this machine's CPUs and memory (%m); %d CPUs is the most",
                     CPUS_MAX);
    for (size_t i = 0; i < ARRAY_SIZE(machine.cpus); i++)
        machine.cpu_count += __builtin_popcountl(machine.cpus[i]);
    uint64_t limit = launch_limit("memory", UINT64_MAX);
    machine.memory_bytes = MIN(limit, (uint64_t)host.totalram * host.mem_unit);
    machine.free_memory_bytes = MIN(limit, (uint64_t)host.freeram * host.mem_unit);
    measure_vdso();
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        getrlimit(resource, &machine.limits[resource]);
    /* The host may send core files elsewhere; ours would land in the workspace unasked. */
    machine.limits[RLIMIT_CORE].rlim_cur = 0;
    struct rlimit *files = &machine.limits[RLIMIT_NOFILE];
    files->rlim_cur = MIN(files->rlim_cur, DESCRIPTORS_MAX);
    files->rlim_max = MIN(files->rlim_max, DESCRIPTORS_MAX);
}
