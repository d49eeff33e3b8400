/* Ids, limits, scheduling, and the machine. */
#define KEPT_ONLY "checked and kept; the host schedules as before"

SYSCALL(getuid, SUPPORT_FULL, "", ARG_NONE)
SYSCALL(geteuid, SUPPORT_FULL, "", ARG_NONE)
SYSCALL(getgid, SUPPORT_FULL, "", ARG_NONE)
SYSCALL(getegid, SUPPORT_FULL, "", ARG_NONE)
SYSCALL(getresuid, SUPPORT_FULL, "", ARG_ADDRESS, ARG_ADDRESS, ARG_ADDRESS)
SYSCALL(getresgid, SUPPORT_FULL, "", ARG_ADDRESS, ARG_ADDRESS, ARG_ADDRESS)
SYSCALL(setuid, SUPPORT_FULL, "", ARG_INT)
SYSCALL(setgid, SUPPORT_FULL, "", ARG_INT)
SYSCALL(setreuid, SUPPORT_FULL, "", ARG_INT, ARG_INT)
SYSCALL(setregid, SUPPORT_FULL, "", ARG_INT, ARG_INT)
SYSCALL(setresuid, SUPPORT_FULL, "", ARG_INT, ARG_INT, ARG_INT)
SYSCALL(setresgid, SUPPORT_FULL, "", ARG_INT, ARG_INT, ARG_INT)
SYSCALL(setfsuid, SUPPORT_FULL, "", ARG_INT)
SYSCALL(setfsgid, SUPPORT_FULL, "", ARG_INT)
SYSCALL(getgroups, SUPPORT_FULL, "", ARG_INT, ARG_ADDRESS)
SYSCALL(setgroups, SUPPORT_FULL, "", ARG_INT, ARG_ADDRESS)
SYSCALL(capget, SUPPORT_FULL, "", ARG_IN(8), ARG_ADDRESS)
SYSCALL(capset, SUPPORT_FULL, "", ARG_IN(8), ARG_ADDRESS)
SYSCALL(prctl, SUPPORT_PARTIAL,
        "no seccomp, speculation control or names for mappings; timer slack and the huge-page "
        "switch are only kept",
        ARG_INT, ARG_HEX, ARG_HEX, ARG_HEX, ARG_HEX)
SYSCALL(personality, SUPPORT_PARTIAL, "it changes only what uname gives", ARG_HEX)

SYSCALL(getrlimit, SUPPORT_FULL, "", ARG_INT, ARG_ADDRESS)
SYSCALL(setrlimit, SUPPORT_FULL, "", ARG_INT, ARG_IN(16))
SYSCALL(prlimit64, SUPPORT_FULL, "", ARG_INT, ARG_INT, ARG_IN(16), ARG_ADDRESS)
SYSCALL(getrusage, SUPPORT_PARTIAL, "context switches and blocks are counted only for children",
        ARG_INT, ARG_ADDRESS)
SYSCALL(times, SUPPORT_FULL, "", ARG_ADDRESS)

SYSCALL(getpriority, SUPPORT_FULL, "", ARG_INT, ARG_INT)
SYSCALL(setpriority, SUPPORT_PARTIAL, KEPT_ONLY, ARG_INT, ARG_INT, ARG_INT)
SYSCALL(ioprio_get, SUPPORT_FULL, "", ARG_INT, ARG_INT)
SYSCALL(ioprio_set, SUPPORT_PARTIAL, KEPT_ONLY, ARG_INT, ARG_INT, ARG_HEX)
SYSCALL(sched_yield, SUPPORT_FULL, "", ARG_NONE)
SYSCALL(sched_getaffinity, SUPPORT_FULL, "", ARG_INT, ARG_SIZE, ARG_ADDRESS)
SYSCALL(sched_setaffinity, SUPPORT_PARTIAL, KEPT_ONLY, ARG_INT, ARG_SIZE, ARG_ADDRESS)
SYSCALL(sched_getscheduler, SUPPORT_FULL, "", ARG_INT)
SYSCALL(sched_setscheduler, SUPPORT_PARTIAL, KEPT_ONLY, ARG_INT, ARG_INT, ARG_IN(4))
SYSCALL(sched_getparam, SUPPORT_FULL, "", ARG_INT, ARG_ADDRESS)
SYSCALL(sched_setparam, SUPPORT_PARTIAL, KEPT_ONLY, ARG_INT, ARG_IN(4))
SYSCALL(sched_getattr, SUPPORT_FULL, "", ARG_INT, ARG_ADDRESS, ARG_SIZE, ARG_HEX)
SYSCALL(sched_setattr, SUPPORT_PARTIAL, KEPT_ONLY "; no deadlines", ARG_INT, ARG_ADDRESS, ARG_HEX)
SYSCALL(sched_get_priority_max, SUPPORT_FULL, "", ARG_INT)
SYSCALL(sched_get_priority_min, SUPPORT_FULL, "", ARG_INT)
SYSCALL(sched_rr_get_interval, SUPPORT_PARTIAL, "nominal slices, not the host's", ARG_INT,
        ARG_ADDRESS)

SYSCALL(uname, SUPPORT_FULL, "", ARG_ADDRESS)
SYSCALL(sethostname, SUPPORT_FULL, "", ARG_IN_BYTES, ARG_INT)
SYSCALL(setdomainname, SUPPORT_FULL, "", ARG_IN_BYTES, ARG_INT)
SYSCALL(sysinfo, SUPPORT_PARTIAL, "free memory is as it was when the sandbox started", ARG_ADDRESS)
SYSCALL(getrandom, SUPPORT_FULL, "", ARG_OUT_BYTES, ARG_SIZE, ARG_HEX)
SYSCALL(getcpu, SUPPORT_PARTIAL, "the vDSO gives the host's CPU, whatever the affinity",
        ARG_ADDRESS, ARG_ADDRESS)

#undef KEPT_ONLY
