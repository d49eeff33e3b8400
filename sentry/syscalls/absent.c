/* The handlers of table/absent.inc, each of which gives the one error that its row names. */
#include "kernel/report.h"
#include "syscall.h"

#include <sys/syscall.h>

/* Programs do without the others in silence, but one that wanted ptrace has just failed. */
static long refuse(const struct syscall *call, int error)
{
    if (call->number == SYS_ptrace)
        report_unsupported("ptrace (debuggers, strace, LeakSanitizer)");
    return -error;
}

#define ABSENT(name, error, reason) \
    long sys_##name(const struct syscall *call) \
    { \
        return refuse(call, error); \
    }
#include "sentry/syscalls/table/absent.inc"
