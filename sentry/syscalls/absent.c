/* The handlers of table/absent.inc, each of which gives the one error that its row names. */
#include "syscall.h"

#define ABSENT(name, error, reason) \
    long sys_##name(UNUSED const struct syscall *call) \
    { \
        return -(error); \
    }
#include "table/absent.inc"
