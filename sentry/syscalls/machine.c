/* What a guest can ask about the machine as a whole. */
#include "syscall.h"

#include "kernel/host.h"
#include "kernel/streams.h"
#include "sentry/kernel/task/credentials.h"
#include "sentry/proc/machine.h"

#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#define PERSONALITY_QUERY UINT32_MAX

long sys_uname(const struct syscall *call)
{
    unsigned personality = task_current()->personality;
    struct utsname names = {.sysname = "Linux"};
    memcpy(names.nodename, machine.hostname, sizeof names.nodename);
    memcpy(names.release, machine.release, sizeof names.release);
    memcpy(names.version, machine.version, sizeof names.version);
    memcpy(names.domainname, machine.domain_name, sizeof names.domainname);
    snprintf(names.machine, sizeof names.machine, "%s",
             cpu_architecture((personality & PER_MASK) == PER_LINUX32));
    if (personality & UNAME26) {
        const char *minor = strchr(machine.release, '.');
        snprintf(names.release, sizeof names.release, "2.6.%ld%s",
                 60 + (minor ? strtol(minor + 1, NULL, 10) : 0),
                 machine.release + strspn(machine.release, "0123456789."));
    }
    return guest_write(call->arguments[0], &names, sizeof names);
}

static long set_name(char name[HOST_NAME_MAX + 1], const struct syscall *call)
{
    char text[HOST_NAME_MAX + 1] = "";
    unsigned length = call->arguments[1];
    if (!caller_is_capable(CAP_SYS_ADMIN))
        return -EPERM;
    if (length > HOST_NAME_MAX)
        return -EINVAL;
    if (length && guest_read(text, call->arguments[0], length) < 0)
        return -EFAULT;
    memcpy(name, text, sizeof text);
    return 0;
}

long sys_sethostname(const struct syscall *call)
{
    return set_name(machine.hostname, call);
}

long sys_setdomainname(const struct syscall *call)
{
    return set_name(machine.domain_name, call);
}

long sys_sysinfo(const struct syscall *call)
{
    struct sysinfo facts;
    memset(&facts, 0, sizeof facts);
    facts.uptime = (host_clock(CLOCK_BOOTTIME) - 1) / NANOSECONDS_PER_SECOND + 1;
    const double *loads = machine_load_averages();
    for (int i = 0; i < LOAD_AVERAGES; i++)
        facts.loads[i] = loads[i] * (1 << SI_LOAD_SHIFT);
    facts.totalram = machine.memory_bytes;
    facts.freeram = MIN(machine.free_memory_bytes, machine_available_bytes());
    facts.procs = task_count();
    facts.mem_unit = 1;
    return guest_write(call->arguments[0], &facts, sizeof facts);
}

long sys_getrandom(const struct syscall *call)
{
    unsigned flags = call->arguments[2];
    if ((flags & ~(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE)) ||
        ((flags & GRND_RANDOM) && (flags & GRND_INSECURE)))
        return -EINVAL;
    struct io io;
    int error = io_from_guest(&io, call->arguments[0], MIN(call->arguments[1], IO_BYTES_MAX));
    return error ? error : device_fill_randomly(&io);
}

/* The host ignores the guest's affinity, but the answer keeps within it. */
long sys_getcpu(const struct syscall *call)
{
    const uint64_t *allowed = task_current()->affinity;
    unsigned cpu = cpu_number() % CPUS_MAX;
    for (int tries = 0; tries < CPUS_MAX && !(allowed[cpu / 64] >> cpu % 64 & 1); tries++)
        cpu = (cpu + 1) % CPUS_MAX;
    const unsigned node = 0;
    if (call->arguments[0] && guest_write(call->arguments[0], &cpu, sizeof cpu) < 0)
        return -EFAULT;
    return call->arguments[1] ? guest_write(call->arguments[1], &node, sizeof node) : 0;
}

long sys_personality(const struct syscall *call)
{
    struct task *task = task_current();
    unsigned old = task->personality;
    if ((unsigned)call->arguments[0] != PERSONALITY_QUERY)
        task->personality = call->arguments[0];
    return old;
}
