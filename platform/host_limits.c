/*
 * Naming the limit of the host's that made a call fail. The guest sees only an errno, often another
 * one, or is killed. Any thread may come here, with or without the kernel lock.
 */
#include "host_call.h"

#include "kernel/report.h"

#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>

static struct rlimit files, file_size, address_space, data, cpu;

void host_limits_learn(void)
{
    getrlimit(RLIMIT_NOFILE, &files);
    getrlimit(RLIMIT_FSIZE, &file_size);
    getrlimit(RLIMIT_AS, &address_space);
    getrlimit(RLIMIT_DATA, &data);
    getrlimit(RLIMIT_CPU, &cpu);
}

/* Leaves the text empty if no limit explains the error. */
static void describe(int error, char *text, size_t size)
{
    if (error == EMFILE)
        snprintf(text, size, "files open at once (the host's ulimit -Hn %lu)", files.rlim_cur);
    else if (error == ENFILE)
        snprintf(text, size, "files open at once (the host's fs.file-max)");
    else if (error == EFBIG && file_size.rlim_cur != RLIM_INFINITY)
        snprintf(text, size, "file size (the host's ulimit -f, %lu KiB)", file_size.rlim_cur / KIB);
    else if (error == ENOMEM && address_space.rlim_cur != RLIM_INFINITY)
        snprintf(text, size, "address space (the host's ulimit -v %lu)",
                 address_space.rlim_cur / KIB);
    else if (error == ENOMEM && data.rlim_cur != RLIM_INFINITY)
        snprintf(text, size, "private memory (the host's ulimit -d %lu)", data.rlim_cur / KIB);
    else if (error == ENOSPC)
        snprintf(text, size, "disk (a file system of the host's is full)");
    else if (error == EDQUOT)
        snprintf(text, size, "disk (your quota on the host)");
}

long host_name_limit(long result)
{
    static bool named[EDQUOT + 1];
    if (result >= 0 || result < -EDQUOT || __atomic_load_n(&named[-result], __ATOMIC_RELAXED))
        return result;
    __atomic_store_n(&named[-result], true, __ATOMIC_RELAXED);
    struct control_message message = {.kind = CONTROL_LIMIT};
    describe((int)-result, message.text, sizeof(message.text));
    if (*message.text)
        report_send(&message);
    return result;
}

void host_name_cpu_limit(int status, const struct rusage *usage)
{
    /* The host counts by ticks, so the exact time may fall short. */
    struct timeval used;
    timeradd(&usage->ru_utime, &usage->ru_stime, &used);
    rlim_t seconds = used.tv_sec + (used.tv_usec >= 500000);
    if (WIFSIGNALED(status) && seconds >= cpu.rlim_cur)
        report_limit("CPU time of one process (ulimit -t)");
}
